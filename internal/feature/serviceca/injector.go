package serviceca

import (
	"context"
	"encoding/base64"
	"reflect"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/project"
)

var configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")

// An injector keeps one bundle in the objects of one kind that ask for it.
type injector struct {
	client client.Client
	name   string
	kind   schema.GroupVersionKind
	asks   func(client.Object) bool
	bundle func(context.Context) ([]byte, error)
	fill   func(obj map[string]any, bundle []byte)
	// sources are what the bundle is made from.
	sources []source
}

type source struct {
	kind schema.GroupVersionKind
	is   func(client.Object) bool
}

func injectors(live client.Client, ca *authority) []*injector {
	of := func(kind schema.GroupVersionKind, fill func(map[string]any, []byte)) *injector {
		return &injector{
			client: live, name: "service-ca-" + strings.ToLower(kind.Kind), kind: kind, fill: fill, bundle: ca.bundle,
			asks:    func(obj client.Object) bool { return strings.EqualFold(annotation(obj, "inject-cabundle"), "true") },
			sources: []source{{corev1.SchemeGroupVersion.WithKind("Secret"), ca.is}},
		}
	}
	webhooks := func(obj map[string]any, bundle []byte) {
		for _, hook := range manifest.Maps(obj, "webhooks") {
			setBundle(manifest.Map(hook, "clientConfig"), bundle)
		}
	}

	return []*injector{
		of(configMapKind, setKey(project.ServiceCAKey)),
		of(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), webhooks),
		of(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), webhooks),
		of(schema.FromAPIVersionAndKind("apiregistration.k8s.io/v1", "APIService"), func(obj map[string]any, bundle []byte) {
			setBundle(manifest.Map(obj, "spec"), bundle)
		}),
		of(schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), func(obj map[string]any, bundle []byte) {
			setBundle(manifest.Map(obj, "spec", "conversion", "webhook", "clientConfig"), bundle)
		}),
		trustedInjector(live),
	}
}

func setBundle(config map[string]any, bundle []byte) {
	if config != nil {
		config["caBundle"] = base64.StdEncoding.EncodeToString(bundle)
	}
}

func setKey(key string) func(map[string]any, []byte) {
	return func(obj map[string]any, bundle []byte) {
		_ = unstructured.SetNestedField(obj, string(bundle), "data", key) // A ConfigMap's data is a map.
	}
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return obj
}

func (i *injector) addTo(mgr manager.Manager) error {
	everyAsker := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
		var all metav1.PartialObjectMetadataList
		all.SetGroupVersionKind(i.kind.GroupVersion().WithKind(i.kind.Kind + "List"))
		_ = mgr.GetCache().List(ctx, &all) // It fails only as the manager stops.
		for _, obj := range all.Items {
			if i.asks(&obj) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&obj)})
			}
		}
		return requests
	})

	b := builder.ControllerManagedBy(mgr).Named(i.name).WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		For(metadataOf(i.kind), builder.WithPredicates(predicate.NewPredicateFuncs(i.asks)))
	for _, s := range i.sources {
		b = b.Watches(metadataOf(s.kind), everyAsker, builder.WithPredicates(predicate.NewPredicateFuncs(s.is)))
	}
	return b.Complete(i)
}

func (i *injector) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(i.kind)
	if err := i.client.Get(ctx, req.NamespacedName, stored); err != nil || !i.asks(stored) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	bundle, err := i.bundle(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	filled := stored.DeepCopy()
	i.fill(filled.Object, bundle)
	if !reflect.DeepEqual(stored, filled) {
		if err := i.client.Update(ctx, filled); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	return reconcile.Result{RequeueAfter: recheckPeriod}, nil
}
