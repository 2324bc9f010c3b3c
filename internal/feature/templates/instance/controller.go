// Package instance makes a TemplateInstance's objects, waits for them, and
// removes them again. It does all of that as the instance's requester.
package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	templatev1 "github.com/openshift/api/template/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/redact"
	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// readyTimeout is how long an instance may take to become ready.
const readyTimeout = time.Hour

// The reasons of the Ready condition, which are also the instance's states.
const (
	reasonCreating = "Creating"
	reasonWaiting  = "Waiting"
	reasonCreated  = "Created"
	reasonFailed   = "Failed"
)

// AddController runs the controller under mgr. The identity of config must be allowed to impersonate.
// It keeps a key in the namespace home.
func AddController(mgr manager.Manager, config *rest.Config, home string, recorder *events.Recorder) error {
	return builder.ControllerManagedBy(mgr).Named("templateinstance").
		// The controller's own writes to the status must not cut a back-off short.
		For(&templatev1.TemplateInstance{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			return e.ObjectNew.GetDeletionTimestamp() != nil || e.ObjectNew.GetUID() != e.ObjectOld.GetUID()
		}})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](250*time.Millisecond, time.Minute),
		}).
		Complete(&reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), config: config, home: home, events: recorder})
}

type reconciler struct {
	client client.Client
	live   client.Reader
	config *rest.Config
	home   string
	events *events.Recorder
}

// pass is one look at one instance.
type pass struct {
	*reconciler

	ti *templatev1.TemplateInstance
	// saved is ti as the server has it.
	saved *templatev1.TemplateInstance
	// requester is the only client that touches the instance's objects and Secret.
	requester client.Client
	warnings  *warnings
	// secrets are the parameters' values that messages must not show.
	secrets []string
}

// warnings collects what the cluster says of the requester's requests.
type warnings struct{ texts []string }

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.texts = append(w.texts, text)
}

// quote makes the cluster's words about an object safe to show.
func (p *pass) quote(text string) string { return redact.Text(text, p.secrets...) }

// final marks an error that trying again would not mend.
type final struct{ error }

func settled(ti *templatev1.TemplateInstance) bool {
	if records.Unreadable(ti) {
		return true
	}
	if ti.DeletionTimestamp != nil {
		return !controllerutil.ContainsFinalizer(ti, templatev1.TemplateInstanceFinalizer) || controllerutil.ContainsFinalizer(ti, metav1.FinalizerOrphanDependents)
	}
	reason := templating.Condition(ti, templatev1.TemplateInstanceReady).Reason
	return reason == reasonCreated || reason == reasonFailed
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var ti *templatev1.TemplateInstance
	// Acting on a stale status would make the objects twice, so the cache is trusted only to say that all is done.
	for _, reader := range []client.Reader{r.client, r.live} {
		ti = &templatev1.TemplateInstance{}
		if err := reader.Get(ctx, req.NamespacedName, ti); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if r.tell(ti); settled(ti) {
			return reconcile.Result{}, nil
		}
	}

	heard := &warnings{}
	requester, err := r.actAs(ti.Spec.Requester, heard)
	if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{reconciler: r, ti: ti, saved: ti.DeepCopy(), requester: requester, warnings: heard}
	if ti.DeletionTimestamp != nil {
		return reconcile.Result{}, p.finalize(ctx)
	}
	return p.advance(ctx)
}

func (r *reconciler) actAs(requester *templatev1.TemplateInstanceRequester, heard *warnings) (client.Client, error) {
	who := &user.DefaultInfo{Extra: map[string][]string{}}
	if requester != nil {
		who.Name, who.UID, who.Groups = requester.Username, requester.UID, requester.Groups
		for key, values := range requester.Extra {
			who.Extra[key] = values
		}
	}
	config, err := authz.Impersonate(r.config, who)
	if err != nil {
		return nil, err
	}
	config.Timeout, config.WarningHandlerWithContext = time.Minute, heard
	return client.New(config, client.Options{Scheme: r.client.Scheme(), Mapper: r.client.RESTMapper()})
}

func (p *pass) advance(ctx context.Context) (reconcile.Result, error) {
	var waitingFor string
	var err error
	if p.state() != reasonWaiting {
		err = p.create(ctx)
	}
	if err == nil {
		waitingFor, err = p.unready(ctx)
	}

	age := time.Since(p.ti.CreationTimestamp.Time)
	switch {
	case err == nil && waitingFor == "":
		return reconcile.Result{}, p.succeed(ctx)
	case errors.As(err, new(final)):
		return reconcile.Result{}, p.fail(ctx, p.quote(err.Error()))
	case err != nil && age > readyTimeout:
		return reconcile.Result{}, p.fail(ctx, "gave up after an hour: "+p.quote(err.Error()))
	case err != nil:
		p.events.Warning(p.ti, "Retrying", p.quote(err.Error()))
		return reconcile.Result{}, errors.Join(err, p.save(ctx))
	case age > readyTimeout:
		return reconcile.Result{}, p.fail(ctx, "gave up after waiting an hour for "+waitingFor)
	}
	p.setReady(corev1.ConditionFalse, reasonWaiting, "waiting for "+waitingFor)
	return reconcile.Result{RequeueAfter: min(500*time.Millisecond+age/20, 10*time.Second)}, p.save(ctx)
}

func (p *pass) succeed(ctx context.Context) error {
	p.setReady(corev1.ConditionTrue, reasonCreated, fmt.Sprintf("made %d objects", len(p.ti.Status.Objects)))
	return p.save(ctx)
}

func (p *pass) fail(ctx context.Context, message string) error {
	p.setReady(corev1.ConditionFalse, reasonFailed, message)
	p.set(templatev1.TemplateInstanceInstantiateFailure, corev1.ConditionTrue, reasonFailed, message)
	return p.save(ctx)
}

// tell reports the outcome that a stored status holds, if it holds one.
func (r *reconciler) tell(ti *templatev1.TemplateInstance) {
	for _, c := range ti.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			r.events.Tell(ti, events.Outcome{Reason: c.Reason, Message: c.Message, Failed: c.Reason == reasonFailed, At: c.LastTransitionTime.Truncate(time.Second)})
		}
	}
}

func (p *pass) finalize(ctx context.Context) error {
	if err := p.remove(ctx); err != nil {
		p.events.Warning(p.ti, "Retrying", err.Error())
		return err
	}
	if err := p.events.Flush(ctx, p.ti); err != nil {
		return err
	}
	controllerutil.RemoveFinalizer(p.ti, templatev1.TemplateInstanceFinalizer)
	return client.IgnoreNotFound(p.client.Patch(ctx, p.ti, client.MergeFromWithOptions(p.saved, client.MergeFromWithOptimisticLock{})))
}
