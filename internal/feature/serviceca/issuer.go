package serviceca

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/internal/kube/pki"
)

const (
	secretName  = "serving-cert-secret-name"
	serviceName = "originating-service-name"
	serviceUID  = "originating-service-uid"

	servingLifetime = 2 * 365 * 24 * time.Hour
)

// issuer keeps a serving certificate for each Service that asks for one.
type issuer struct {
	client    client.Client
	cache     client.Reader
	authority *authority
	events    *events.Recorder
}

func (i *issuer) addTo(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("serving-certificates").For(&corev1.Service{}).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(i.servicesOf)).Complete(i)
}

// servicesOf returns the Services that name a Secret, or all that name any if it is the authority's.
func (i *issuer) servicesOf(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
	scope, all := secret.GetNamespace(), i.authority.is(secret)
	if all {
		scope = metav1.NamespaceAll
	}

	var services corev1.ServiceList
	_ = i.cache.List(ctx, &services, client.InNamespace(scope), client.UnsafeDisableDeepCopy) // It fails only as the manager stops.
	for _, service := range services.Items {
		if name := annotation(&service, secretName); name == secret.GetName() || all && name != "" {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&service)})
		}
	}
	return requests
}

func (i *issuer) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var service corev1.Service
	if err := i.cache.Get(ctx, req.NamespacedName, &service); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	name := annotation(&service, secretName)
	if name == "" || service.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}

	err := i.issue(ctx, &service, name)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	}
	if err != nil {
		if !backoff.Raced(err) {
			i.events.Warning(&service, "ServingCertificateFailed", err.Error())
		}
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheckPeriod}, nil
}

func (i *issuer) issue(ctx context.Context, service *corev1.Service, name string) error {
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return fmt.Errorf("%s%s must name a Secret: %s", prefix, secretName, problems[0])
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: name}}
	if err := i.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	if secret.ResourceVersion != "" && annotation(secret, serviceName) != service.Name {
		return fmt.Errorf("the Secret %q was not made for this Service; delete it, or name another in %s%s", name, prefix, secretName)
	}

	ca, err := i.authority.get(ctx)
	if err != nil {
		return err
	}
	pair, issued, err := ca.Issue(pairIn(secret), requestOf(service), time.Now())
	if errors.Is(err, pki.ErrBadKey) {
		pair, issued, err = ca.Issue(pki.Pair{}, requestOf(service), time.Now())
	}
	if err != nil || !issued && annotation(secret, serviceUID) == string(service.UID) {
		return err
	}

	cert, err := pair.Certificate()
	if err != nil {
		return err
	}
	if issued {
		pair.Cert = slices.Concat(pair.Cert, ca.Cert) // As on OpenShift, the chain follows.
	}
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID}}
	secret.Annotations = labels.Merge(secret.Annotations, labels.Set{
		prefix + serviceName: service.Name, prefix + serviceUID: string(service.UID), prefix + "expiry": cert.NotAfter.Format(time.RFC3339),
	})
	return save(ctx, i.client, secret, pair)
}

func requestOf(service *corev1.Service) pki.Request {
	host := service.Name + "." + service.Namespace + ".svc"
	hosts := []string{host, host + ".cluster.local"}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		hosts = append(hosts, "*."+hosts[0], "*."+hosts[1])
	}
	return pki.Request{CommonName: host, Hosts: hosts, Lifetime: servingLifetime}
}
