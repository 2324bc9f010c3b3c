package security

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// answering is a cluster that gives every create one answer.
type answering struct {
	client.Client

	answer error
}

func (a answering) Create(context.Context, client.Object, ...client.CreateOption) error {
	return a.answer
}

func TestTheClustersDefaultLevelIsNeverGuessed(t *testing.T) {
	refused := func(reason string) error {
		return apierrors.NewForbidden(corev1.Resource("pods"), "probe", errors.New(reason))
	}
	for _, c := range []struct {
		answer error
		want   psa.Level
	}{
		{nil, psa.LevelBaseline},
		{refused(`violates PodSecurity "restricted:latest": allowPrivilegeEscalation != false`), psa.LevelRestricted},
		{refused("failed quota: must specify limits.cpu"), psa.LevelBaseline},
		{refused("error looking up service account openshift-infra/pod-security-probe"), ""},
		{refused(`User "system:serviceaccount:slipway-system:slipway" cannot create resource "pods"`), ""},
		{refused("not yet ready to handle request"), ""},
		{refused("context deadline exceeded"), ""},
		{apierrors.NewServiceUnavailable("busy"), ""},
	} {
		got, err := (&LevelProbe{Client: answering{answer: c.answer}}).Level(t.Context())
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%v gives %q, %v", c.answer, got, err)
		}
	}
}
