// Package registration connects a built-in broker to the service catalog: it keeps the broker's token
// and its ClusterServiceBroker, and has the catalog fetched when it changes.
package registration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

const (
	// versionAnnotation is the version of the catalog for which a relist was last requested.
	versionAnnotation = "slipway.internal/catalog-version"
	repairInterval    = 30 * time.Second
)

// A Registration keeps one broker registered while it runs.
type Registration struct {
	// Client reads live.
	Client client.Client
	// Name is the ClusterServiceBroker's, and Namespace holds the token.
	Name, Namespace string
	URL             string
	CABundle        func() ([]byte, error)
	// Version returns something that changes whenever the broker's catalog does.
	Version func(context.Context) (string, error)

	once    sync.Once
	changed chan struct{}
}

func (r *Registration) signal() chan struct{} {
	r.once.Do(func() { r.changed = make(chan struct{}, 1) })
	return r.changed
}

// Changed says that the broker's catalog may have changed.
func (r *Registration) Changed() {
	select {
	case r.signal() <- struct{}{}:
	default:
	}
}

// Setup has the registration kept while mgr runs. The catalog reports a lost token on the
// ClusterServiceBroker, so watching that is enough.
func (r *Registration) Setup(mgr manager.Manager) error {
	if err := mgr.Add(manager.RunnableFunc(r.keep)); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named(r.Name+"-registration").For(&sc.ClusterServiceBroker{}, builder.OnlyMetadata).
		Complete(reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
			if req.Name == r.Name {
				r.Changed()
			}
			return reconcile.Result{}, nil
		}))
}

func (r *Registration) keep(ctx context.Context) error {
	const firstRetry = 100 * time.Millisecond
	for retry := firstRetry; ; {
		pause := repairInterval
		if err := r.ensure(ctx); err == nil {
			retry = firstRetry
		} else if pause, retry = retry, min(2*retry, repairInterval); pause > time.Second {
			log.FromContext(ctx).Error(err, "Cannot register a broker", "broker", r.Name)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-r.signal():
		case <-time.After(pause):
		}
	}
}

func (r *Registration) ensure(ctx context.Context) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: SecretName}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, secret, func() error {
		if len(secret.Data[tokenKey]) == 0 {
			secret.Data = map[string][]byte{tokenKey: []byte(rand.Text())}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("keeping the token: %w", err)
	}
	version, err := r.Version(ctx)
	if err != nil {
		return err
	}
	broker := &sc.ClusterServiceBroker{ObjectMeta: metav1.ObjectMeta{Name: r.Name}}
	_, err = controllerutil.CreateOrUpdate(ctx, r.Client, broker, func() (err error) {
		if broker.Annotations[versionAnnotation] != version {
			metav1.SetMetaDataAnnotation(&broker.ObjectMeta, versionAnnotation, version)
			broker.Spec.RelistRequests++
		}
		broker.Spec.URL, broker.Spec.InsecureSkipTLSVerify = r.URL, false
		broker.Spec.AuthInfo = &sc.ClusterAuthInfo{Bearer: &sc.SecretSource{SecretRef: sc.ObjectReference{Namespace: r.Namespace, Name: SecretName}}}
		broker.Spec.CABundle, err = r.CABundle()
		return err
	})
	return err
}

// Health says why the catalog cannot use the broker, if it cannot.
func (r *Registration) Health(ctx context.Context) error {
	broker := &sc.ClusterServiceBroker{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: r.Name}, broker); err != nil {
		return fmt.Errorf("the broker is not registered: %w", err)
	}
	switch ready := meta.FindStatusCondition(broker.Status.Conditions, sc.ConditionReady); {
	case ready == nil:
		return errors.New("the catalog has not listed the broker's services yet")
	case ready.Status != metav1.ConditionTrue:
		return fmt.Errorf("the catalog cannot use the broker: %s", ready.Message)
	}
	return nil
}

// HasInstances reports whether the catalog holds any ServiceInstance in a namespace.
func (r *Registration) HasInstances(ctx context.Context, namespace string) (bool, error) {
	list := &sc.ServiceInstanceList{}
	err := r.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(1))
	return len(list.Items) > 0, err
}
