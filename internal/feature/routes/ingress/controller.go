package ingress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/domain/route"
	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/events"
)

const (
	classAnnotation = "kubernetes.io/ingress.class"
	// routerLabel starts the name under the apps domain that an Ingress shows as its address.
	routerLabel      = "router-default."
	reasonIncomplete = "IncompleteIngressToRouteRules"
)

// Options are what the controller needs of the platform.
type Options struct {
	// Live reads past the cache.
	Live   client.Client
	Events *events.Recorder
	Domain func(context.Context) (string, error)
	// ProjectsOnly leaves alone an Ingress of no class outside projects, which on an existing cluster is someone else's.
	ProjectsOnly bool
}

type controller struct {
	Options

	cached client.Reader
}

// AddController serves the Ingresses of no class, and those of a class with OpenShift's controller.
func AddController(mgr manager.Manager, opts Options) error {
	c := &controller{Options: opts, cached: mgr.GetClient()}
	neighbours := handler.EnqueueRequestsFromMapFunc(c.ingressesBeside)
	return builder.ControllerManagedBy(mgr).Named("ingress").
		For(&networkingv1.Ingress{}).
		Owns(&routev1.Route{}).
		Watches(&networkingv1.IngressClass{}, neighbours).
		Watches(&corev1.Namespace{}, neighbours, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Service{}, neighbours).
		WatchesMetadata(&corev1.Secret{}, neighbours).
		Complete(c)
}

// ingressesBeside returns those in an object's namespace, or all for a class.
func (c *controller) ingressesBeside(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
	namespace := obj.GetNamespace()
	if _, itself := obj.(*corev1.Namespace); itself {
		namespace = obj.GetName()
	}

	var list networkingv1.IngressList
	_ = c.cached.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy) // It fails only at shutdown.
	for i := range list.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return requests
}

func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ingress := &networkingv1.Ingress{}
	if err := c.cached.Get(ctx, request.NamespacedName, ingress); err != nil || ingress.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	var list routev1.RouteList
	if err := c.cached.List(ctx, &list, client.InNamespace(ingress.Namespace)); err != nil {
		return reconcile.Result{}, err
	}
	owned := slices.DeleteFunc(list.Items, func(r routev1.Route) bool { return !metav1.IsControlledBy(&r, ingress) })

	wanted, problems, err := c.plan(ctx, ingress)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := c.shareSecrets(ctx, ingress, wanted, owned); err != nil {
		return reconcile.Result{}, err
	}

	err = c.writeRoutes(ctx, ingress, wanted, owned)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		problems = append(problems, err.Error())
	}
	for i := range owned {
		if _, refusal := route.Refusal(&owned[i]); refusal != "" {
			problems = append(problems, fmt.Sprintf("%s%s is not served: %s", admit.Host(&owned[i]), owned[i].Spec.Path, refusal))
		}
	}
	if len(problems) > 0 {
		c.Events.Warning(ingress, reasonIncomplete, strings.Join(problems, "; "))
	}
	return reconcile.Result{}, errors.Join(err, c.writeStatus(ctx, ingress, owned))
}

// plan returns no routes for an Ingress that is another controller's.
func (c *controller) plan(ctx context.Context, ingress *networkingv1.Ingress) (routes []*routev1.Route, problems []string, err error) {
	if ours, err := c.serves(ctx, ingress); !ours {
		return nil, nil, client.IgnoreNotFound(err)
	}

	o, err := c.observe(ctx, ingress)
	if err != nil {
		return nil, nil, err
	}
	routes, problems = o.routes()
	return routes, problems, nil
}

func (c *controller) serves(ctx context.Context, ingress *networkingv1.Ingress) (bool, error) {
	if name := cmp.Or(ingress.Annotations[classAnnotation], ptr.Deref(ingress.Spec.IngressClassName, "")); name != "" {
		var class networkingv1.IngressClass
		err := c.cached.Get(ctx, client.ObjectKey{Name: name}, &class)
		return class.Spec.Controller == routev1.IngressToRouteIngressClassControllerName, err
	}
	if !c.ProjectsOnly {
		return true, nil
	}

	var namespace corev1.Namespace
	err := c.cached.Get(ctx, client.ObjectKey{Name: ingress.Namespace}, &namespace)
	return project.Is(&namespace), err
}

func (c *controller) observe(ctx context.Context, ingress *networkingv1.Ingress) (observed, error) {
	o := observed{ingress: ingress, services: map[string]*corev1.Service{}, secrets: map[string]*corev1.Secret{}}

	var services corev1.ServiceList
	if err := c.cached.List(ctx, &services, client.InNamespace(ingress.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return o, err
	}
	for i := range services.Items {
		o.services[services.Items[i].Name] = &services.Items[i]
	}

	names := []string{ingress.Annotations[admit.DestinationCAAnnotation]}
	for _, entry := range ingress.Spec.TLS {
		names = append(names, entry.SecretName)
	}
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			continue
		}

		secret := &corev1.Secret{}
		err := c.Live.Get(ctx, client.ObjectKey{Namespace: ingress.Namespace, Name: name}, secret)
		if err == nil {
			o.secrets[name] = secret
		} else if !apierrors.IsNotFound(err) {
			return o, err
		}
	}
	return o, nil
}

// writeRoutes ignores the errors of a stale cache, whose catching up brings another pass.
func (c *controller) writeRoutes(ctx context.Context, ingress *networkingv1.Ingress, wanted []*routev1.Route, owned []routev1.Route) error {
	var errs []error
	for _, want := range wanted {
		i := slices.IndexFunc(owned, func(r routev1.Route) bool { return r.Name == want.Name })
		if i < 0 {
			errs = append(errs, c.Live.Create(ctx, want.DeepCopy()))
		} else if next := updated(&owned[i], want, ingress); !equality.Semantic.DeepEqual(next, &owned[i]) {
			errs = append(errs, c.Live.Update(ctx, next))
		}
	}

	for i := range owned {
		if !slices.ContainsFunc(wanted, func(r *routev1.Route) bool { return r.Name == owned[i].Name }) {
			errs = append(errs, client.IgnoreNotFound(c.Live.Delete(ctx, &owned[i])))
		}
	}
	return errors.Join(slices.DeleteFunc(errs, backoff.Raced)...)
}

// updated keeps what OpenShift lets users set on an Ingress's route: its labels, and what becomes of plain HTTP.
func updated(current, want *routev1.Route, ingress *networkingv1.Ingress) *routev1.Route {
	next, want := current.DeepCopy(), want.DeepCopy()
	next.Spec, next.Annotations = want.Spec, want.Annotations
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, admit.ClaimedAnnotation, current.Annotations[admit.ClaimedAnnotation])

	if was, is := current.Spec.TLS, next.Spec.TLS; was != nil && is != nil && was.Termination == is.Termination {
		is.InsecureEdgeTerminationPolicy = was.InsecureEdgeTerminationPolicy
	}
	if follow, _ := strconv.ParseBool(ingress.Annotations[admit.ReconcileLabelsAnnotation]); follow {
		next.Labels = want.Labels
	}
	return next
}

// writeStatus shows the router's name while a route is admitted, beside what other controllers show.
func (c *controller) writeStatus(ctx context.Context, ingress *networkingv1.Ingress, owned []routev1.Route) error {
	current := ingress.Status.LoadBalancer.Ingress
	next := slices.DeleteFunc(slices.Clone(current), func(entry networkingv1.IngressLoadBalancerIngress) bool {
		return strings.HasPrefix(entry.Hostname, routerLabel)
	})
	if slices.ContainsFunc(owned, func(r routev1.Route) bool { return route.Admitted(&r) }) {
		domain, err := c.Domain(ctx)
		if err != nil {
			return err
		}
		next = append(next, networkingv1.IngressLoadBalancerIngress{Hostname: routerLabel + domain})
	}
	if equality.Semantic.DeepEqual(next, current) {
		return nil
	}

	ingress.Status.LoadBalancer.Ingress = next
	if err := c.Live.Status().Update(ctx, ingress); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
