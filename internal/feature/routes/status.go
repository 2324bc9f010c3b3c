package routes

import (
	"context"
	"errors"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/kube/events"
)

const routerName = "default"

// AddController keeps the routes' status. Every replica's router comes to the same verdicts by itself.
func AddController(mgr manager.Manager, recorder *events.Recorder) error {
	// One route's fate depends on the others, so all share one key.
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	return builder.ControllerManagedBy(mgr).Named("route-status").Watches(&routev1.Route{}, all).
		Complete(&reporter{client: mgr.GetClient(), events: recorder})
}

type reporter struct {
	client client.Client
	events *events.Recorder
	judge  admit.Judge
}

func (r *reporter) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list routev1.RouteList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	var errs []error
	for _, verdict := range r.judge.Decide(list.Items) {
		// After a conflict, the newer route brings another pass.
		if err := r.report(ctx, verdict); !apierrors.IsConflict(err) {
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}

func (r *reporter) report(ctx context.Context, v admit.Verdict) error {
	c := routev1.RouteIngressCondition{Type: routev1.RouteAdmitted, Status: corev1.ConditionTrue, LastTransitionTime: new(metav1.Now())}
	if v.Refusal != nil {
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, v.Refusal.Reason, v.Refusal.Message
	}
	if old := admission(v.Route); old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	ours := routev1.RouteIngress{
		RouterName: routerName, Host: v.Route.Spec.Host, WildcardPolicy: v.Route.Spec.WildcardPolicy, Conditions: []routev1.RouteIngressCondition{c},
	}
	if slices.ContainsFunc(v.Route.Status.Ingress, func(i routev1.RouteIngress) bool { return equality.Semantic.DeepEqual(i, ours) }) {
		return nil
	}
	route := v.Route.DeepCopy()
	others := slices.DeleteFunc(route.Status.Ingress, func(i routev1.RouteIngress) bool { return i.RouterName == routerName })
	route.Status.Ingress = append(others, ours)
	err := r.client.Status().Update(ctx, route)
	if err == nil && v.Refusal != nil {
		r.events.Warning(route, c.Reason, c.Message)
	}
	return err
}

// admission returns our router's condition, or an empty one.
func admission(route *routev1.Route) routev1.RouteIngressCondition {
	for _, ingress := range route.Status.Ingress {
		if ingress.RouterName == routerName && len(ingress.Conditions) > 0 {
			return ingress.Conditions[0]
		}
	}
	return routev1.RouteIngressCondition{}
}
