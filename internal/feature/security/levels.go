package security

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/feature/security/constraint"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// Levels returns the Pod Security level of the widest constraint that a namespace's service accounts may use, and the level to enforce.
// The second is at least baseline, which builds and an administrator's own pods need, unless the cluster's default is restricted.
func (c *Constraints) Levels(ctx context.Context, ns *corev1.Namespace, accounts []string) (sufficient, enforce psa.Level, err error) {
	all, err := c.stored(ctx)
	if err != nil {
		return "", "", err
	}

	// A new namespace has no ranges yet. All that matters here is whether root is among its UIDs.
	ranges, err := constraint.RangesOf(ns.Annotations)
	if err != nil {
		ranges = constraint.Ranges{UIDs: securityv1.IDRange{Min: 1, Max: 1}, Groups: []securityv1.IDRange{{Min: 1, Max: 1}}}
	}

	subjects := make([]user.Info, len(accounts))
	for i, name := range accounts {
		subjects[i] = authz.ServiceAccount(ns.Name, name)
	}
	usable := c.usableBy(ns.Name, subjects)

	sufficient = psa.LevelRestricted
	if legacy := psa.Level(ns.Labels[project.LegacyLabel]); legacy == psa.LevelPrivileged {
		sufficient = legacy
	} else if legacy != "" {
		sufficient = psa.LevelBaseline
	}
	for _, scc := range all {
		if usable(scc) {
			sufficient = wider(sufficient, constraint.Level(scc, ranges))
		}
	}

	least, err := c.ClusterLevel(ctx)
	return sufficient, wider(sufficient, least), err
}

func wider(a, b psa.Level) psa.Level {
	if psa.CompareLevels(a, b) < 0 {
		return a
	}
	return b
}

// LevelProbe learns whether a cluster's default level is restricted. No API tells that,
// so it has the cluster rehearse an ordinary pod in a namespace without labels.
type LevelProbe struct {
	Client client.Client

	mu    sync.Mutex
	level psa.Level
	asked time.Time
}

// Level returns restricted if that is the cluster's default, and otherwise baseline.
func (p *LevelProbe) Level(ctx context.Context) (psa.Level, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.asked) < time.Minute {
		return p.level, nil
	}

	const name = "pod-security-probe"
	err := p.Client.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "openshift-infra", Name: name},
		Spec:       corev1.PodSpec{ServiceAccountName: name, Containers: []corev1.Container{{Name: name, Image: "localhost/" + name}}},
	}, client.DryRunAll)

	// Pod Security comes before quotas and the cluster's own policies, so their refusals mean that it had none.
	says := func(words string) bool { return err != nil && strings.Contains(err.Error(), words) }
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	tooEarly := !backoff.Refused(err) || says("cannot create resource") || says("error looking up service account") || says("is being terminated")
	switch {
	case says(`violates PodSecurity "restricted`):
		p.level = psa.LevelRestricted
	case err == nil || refused && !tooEarly:
		p.level = psa.LevelBaseline
	default:
		return "", apierrors.NewServiceUnavailable(fmt.Sprintf("the cluster's default Pod Security level is not known; try again: %v", err))
	}

	p.asked = time.Now()
	return p.level, nil
}
