// Package bundle is the broker that runs Ansible Playbook Bundles.
//
// Any replica answers requests, by writing them into the instance's record. Only the leader makes
// sandboxes, from those records, so no number of requests can make more than one for an instance.
package bundle

import (
	"context"
	"embed"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/offer"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/rbac"
)

const (
	// Name is the name of the broker in the catalog.
	Name = "ansible-service-broker"
	// Namespace holds its settings and records.
	Namespace = "openshift-ansible-service-broker"
)

// Manifests are the broker's namespace, first settings and rights.
//
//go:embed manifests
var Manifests embed.FS

// Options connect a broker to its cluster.
type Options struct {
	Namespace string
	Config    *rest.Config
	Kube      kubernetes.Interface
	// Client reads live.
	Client client.Client
	Policy *rbac.Policy
}

// A Broker is an [osb.Broker].
type Broker struct {
	Options
	settings  config.Store
	bundles   offer.Store
	records   record.Store
	sandboxes sandbox.Sandboxes
}

// New returns a broker. It takes requests, and acts on them while its controllers run somewhere.
func New(opts Options) *Broker {
	settings := config.Store{Client: opts.Client, Namespace: opts.Namespace}
	return &Broker{
		Options: opts, settings: settings,
		bundles:   offer.Store{Client: opts.Client, Namespace: opts.Namespace},
		records:   record.Store{Client: opts.Client, Namespace: opts.Namespace},
		sandboxes: sandbox.Sandboxes{Client: opts.Client, Kube: opts.Kube, Config: opts.Config, Settings: settings},
	}
}

// Version changes whenever the catalog does.
func (b *Broker) Version(ctx context.Context) (string, error) { return b.bundles.Version(ctx) }

// Health says what an administrator has to mend.
func (b *Broker) Health(ctx context.Context) error { return offer.Health(ctx, b.settings) }

// A Platform is who sends the broker its requests.
type Platform interface {
	// Changed says that the broker's catalog may have changed.
	Changed()
	// HasInstances reports whether a project still has instances to deprovision.
	HasInstances(ctx context.Context, project string) (bool, error)
}

// Setup adds the broker's controllers to the leader's manager.
func (b *Broker) Setup(mgr manager.Manager, platform Platform, recorder *events.Recorder) error {
	made := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{sandbox.BrokerLabel: b.Namespace})}
	home := map[string]cache.Config{b.Namespace: {}}
	own, err := cache.New(b.Config, cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Namespace{}: made, &corev1.Pod{}: made, &rbacv1.RoleBinding{}: made,
			&corev1.Secret{}:    {Namespaces: home, Label: labels.SelectorFromSet(labels.Set{record.BusyLabel: "true"})},
			&corev1.ConfigMap{}: {Namespaces: home},
		},
	})
	if err != nil {
		return fmt.Errorf("making the broker's cache: %w", err)
	}
	if err := mgr.Add(manager.RunnableFunc(own.Start)); err != nil {
		return err
	}
	scans := &offer.Controller{Scanner: offer.Scanner{Settings: b.settings, Bundles: b.bundles}, Events: recorder, Changed: platform.Changed}
	if err := scans.Setup(mgr, own); err != nil {
		return err
	}
	if err := (&sweeper{b, platform}).setup(mgr, own); err != nil {
		return err
	}
	return (&runner{Broker: b}).setup(mgr, own)
}
