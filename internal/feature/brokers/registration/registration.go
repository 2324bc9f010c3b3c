// Package registration connects a built-in broker to the service catalog: it keeps the broker's token
// and its ClusterServiceBroker, and has the catalog fetched when it changes.
package registration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/kube/backoff"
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

	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[reconcile.Request]]
}

// Changed says that the broker's catalog may have changed. Before the start it need do nothing.
func (r *Registration) Changed() {
	if queue := r.queue.Load(); queue != nil {
		(*queue).Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: r.Name}})
	}
}

// Setup has the registration kept while mgr runs. The catalog reports a lost token on the
// ClusterServiceBroker, so watching that is enough.
func (r *Registration) Setup(mgr manager.Manager) error {
	own := predicate.NewPredicateFuncs(func(broker client.Object) bool { return broker.GetName() == r.Name })
	start := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		r.queue.Store(&queue)
		r.Changed()
		return nil
	})

	return builder.ControllerManagedBy(mgr).Named(r.Name+"-registration").
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, repairInterval)}).
		For(&sc.ClusterServiceBroker{}, builder.OnlyMetadata, builder.WithPredicates(own)).
		WatchesRawSource(start).
		Complete(r)
}

// Reconcile keeps the token and the ClusterServiceBroker.
func (r *Registration) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if err := backoff.OnConflict(func() error { return r.ensure(ctx) }); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: repairInterval}, nil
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
