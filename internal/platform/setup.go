package platform

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/platform/certificate"
	"github.com/slipway-project/slipway/internal/platform/install"
)

const (
	repairPeriod      = 5 * time.Minute
	certificatePeriod = 20 * time.Second
)

// setup keeps the cluster in step with the platform's manifests. Beside the
// cluster it applies all of them, as an administrator. In a pod it has only the
// rights that `slipway install` gave it, which leave out roles.
type setup struct {
	env *Env
	// cluster is nil if someone else looks after the manifests.
	cluster *install.Cluster
	// keeper is nil if someone else looks after the certificate.
	keeper  *certificate.Keeper
	started time.Time
}

func newSetup(env *Env) (s *setup, err error) {
	s = &setup{env: env, started: time.Now().UTC()}
	switch {
	case env.opts.SetupKubeconfig != "":
		config, err := clientcmd.BuildConfigFromFlags("", env.opts.SetupKubeconfig)
		if err != nil {
			return nil, fmt.Errorf("reading the setup kubeconfig: %w", err)
		}
		s.cluster, err = install.Connect(config, install.Installer)
		return s, err
	case env.InPod:
		s.cluster, err = install.Connect(env.Config, install.Upkeeper)
	}
	return s, err
}

func (s *setup) render() ([]install.Object, error) {
	if s.cluster == nil {
		return nil, nil
	}
	at, err := s.env.endpoint()
	if err != nil {
		return nil, err
	}
	objects, err := install.Render(s.env.contents, at)
	if s.env.InPod {
		return install.Upkeep(objects), err
	}
	for _, obj := range objects {
		if obj.GetKind() == "APIService" {
			// A change makes kube-apiserver try the platform now, and not after its back-off.
			obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{"slipway.internal/started": s.started.Format(time.RFC3339Nano)}))
		}
	}
	return objects, err
}

func (s *setup) apply(ctx context.Context, objects []install.Object, stages ...install.Stage) error {
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Apply(ctx, install.Only(objects, stages...))
}

// prune removes what an earlier version left. In pods that is the work of `slipway install`.
func (s *setup) prune(ctx context.Context, keep []install.Object) error {
	if s.cluster == nil || s.env.InPod {
		return nil
	}
	return s.cluster.Prune(ctx, keep)
}

func (s *setup) repair(ctx context.Context, stages ...install.Stage) error {
	objects, err := s.render()
	if err != nil {
		return err
	}
	return s.apply(ctx, objects, stages...)
}

// keepRepaired undoes drift until ctx ends.
func (s *setup) keepRepaired(ctx context.Context) error {
	first := repairPeriod
	if s.env.InPod {
		first = 0 // The last leader may have been an older version.
	}
	repeat(ctx, "Repairing the platform's objects", first, repairPeriod, func() error {
		return s.repair(ctx, install.Definitions, install.Roles, install.Support, install.Registration, install.Content)
	})
	return nil
}

// ownCertificate gives env a CertDir that follows the replicas' Secret.
func (s *setup) ownCertificate(ctx context.Context) error {
	objects, err := install.Render(s.env.contents, install.Endpoint{})
	if err != nil {
		return err
	}
	s.env.CertDir = filepath.Join(os.TempDir(), "slipway-tls")
	s.keeper = &certificate.Keeper{
		Secrets: s.env.Kube.CoreV1().Secrets(s.env.Namespace), Dir: s.env.CertDir,
		Hosts: install.FrontHosts(objects), RouterHosts: []string{"*." + s.env.AppsDomain},
	}
	_, err = s.keeper.Ensure(ctx, time.Now())
	return err
}

// keepCertificate renews the platform's own certificate until ctx ends, and tells kube-apiserver of a new authority.
// It also does so while starting: a CA bundle that another replica left stale would keep this one from ever leading.
func (s *setup) keepCertificate(ctx context.Context, starting func() bool) error {
	if s.keeper == nil {
		return nil
	}
	untold := false
	repeat(ctx, "Renewing the certificate", certificatePeriod, certificatePeriod, func() error {
		newAuthority, err := s.keeper.Ensure(ctx, time.Now())
		if untold = untold || newAuthority || starting(); err == nil && untold {
			err = s.repair(ctx, install.Registration)
			untold = err != nil
		}
		return err
	})
	return nil
}

// repeat calls do after first and then every period, until ctx ends. A failure waits for the next turn.
func repeat(ctx context.Context, doing string, first, period time.Duration, do func() error) {
	for pause := first; ; pause = period {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if err := do(); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, doing+" failed")
		}
	}
}
