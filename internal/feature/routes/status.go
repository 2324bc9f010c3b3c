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
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
	"github.com/slipway-project/slipway/internal/feature/routes/inputs"
	"github.com/slipway-project/slipway/internal/kube/events"
)

const routerName = "default"

// AddController keeps the routes' status. Every router comes to the same verdicts by itself.
func AddController(mgr manager.Manager, recorder *events.Recorder) error {
	r := &reporter{client: mgr.GetClient(), events: recorder}

	// One route's fate depends on the others, so all share one key.
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	follow := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) (err error) {
		r.inputs, err = inputs.Follow(ctx, mgr.GetConfig(), func() { queue.Add(reconcile.Request{}) })
		return err
	})
	return builder.ControllerManagedBy(mgr).Named("route-status").Watches(&routev1.Route{}, all).WatchesRawSource(follow).Complete(r)
}

type reporter struct {
	client   client.Client
	events   *events.Recorder
	inputs   *inputs.Inputs
	admitter admit.Admitter
}

func (r *reporter) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list routev1.RouteList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	routes := make([]*routev1.Route, len(list.Items))
	for i := range list.Items {
		routes[i] = &list.Items[i]
	}

	if !r.inputs.Synced() && slices.ContainsFunc(routes, admit.Wildcard) {
		return reconcile.Result{}, nil // The policy's arrival brings another pass.
	}
	verdicts := r.admitter.Decide(routes, r.inputs)
	r.inputs.Sweep()

	var errs []error
	for _, verdict := range verdicts {
		if verdict.Pending {
			continue
		}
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
