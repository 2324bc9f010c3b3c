package operation

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/calls"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/events"
)

// workers only ever wait for the API server.
const workers = 16

// A Loop reconciles the objects of one kind.
type Loop struct {
	*Env
	// Writer is also for the subjects' own writes.
	Writer status.Writer

	subject func(*Loop) Subject
	list    client.ObjectList
	calls   calls.Tracker[reply]
}

// NewLoop returns a loop over the objects of the empty subjects that subject returns. list is an empty list of their kind.
func NewLoop(env *Env, list client.ObjectList, subject func(*Loop) Subject) *Loop {
	return &Loop{Env: env, Writer: status.Writer{Client: env.Client}, subject: subject, list: list, calls: calls.Tracker[reply]{Timeout: env.Timing.Call}}
}

func (l *Loop) newList() client.ObjectList { return l.list.DeepCopyObject().(client.ObjectList) }

// Builder indexes the loop's objects by the keys of what they depend on. It returns their controller,
// for the caller to add its watches and complete.
func (l *Loop) Builder(ctx context.Context, mgr manager.Manager, dependencies client.IndexerFunc) (*builder.Builder, error) {
	obj := l.subject(l).Object()
	b := builder.ControllerManagedBy(mgr).For(obj).WatchesRawSource(&l.calls).
		WatchesMetadata(offering.SecretMetadata(), l.EnqueueDependents(Secret)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers})
	return b, mgr.GetFieldIndexer().IndexField(ctx, obj, index, dependencies)
}

// A pass is one reconciliation of one object. It changes the status in memory, and does what depends on
// that only after the status is saved.
type pass struct {
	*Loop
	Subject
	obj client.Object
	st  *sc.OperationStatus

	// forceSave has the status written even if it is unchanged, as proof that the object is current.
	forceSave bool
	afterSave []func()
	wake      time.Time
	// secrets are hidden in what the broker said.
	secrets []string
}

// Reconcile implements reconcile.Reconciler.
func (l *Loop) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	subject := l.subject(l)
	t := &pass{Loop: l, Subject: subject, obj: subject.Object(), st: subject.Status()}
	if err := l.Client.Get(ctx, req.NamespacedName, t.obj); err != nil {
		if apierrors.IsNotFound(err) {
			l.calls.Drop(req.NamespacedName)
			l.Writer.Forget(req.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if l.Writer.Stale(t.obj) {
		return reconcile.Result{}, nil
	}
	switch err := t.run(ctx); {
	case errors.Is(err, ErrAgain), apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// A watch event is on its way, and will come first.
		return reconcile.Result{RequeueAfter: l.Timing.FirstRetry}, nil
	case err != nil || t.wake.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(t.wake), time.Millisecond)}, nil
}

func (t *pass) run(ctx context.Context) error {
	t.tellHistory()
	if t.deleting() {
		if done, err := t.finishDeletion(ctx); done || err != nil {
			return err
		}
	}
	before := t.obj.DeepCopyObject()
	err := t.step(ctx)
	if problem, ok := errors.AsType[*status.Problem](err); ok {
		t.warn(t.Words(t.stage()).Condition, problem.Reason, problem.Message)
		t.wakeAt(time.Now().Add(t.Timing.Recheck()))
	} else if err != nil {
		return err
	}
	if t.forceSave || !equality.Semantic.DeepEqual(before, t.obj) {
		if err := t.Writer.Save(ctx, t.obj); err != nil {
			return err
		}
	}
	for _, act := range t.afterSave {
		act()
	}
	return nil
}

func (t *pass) step(ctx context.Context) error {
	switch f := t.calls.Of(t.obj); {
	case f != nil && f.Done():
		t.then(func() { t.calls.Drop(client.ObjectKeyFromObject(t.obj)) })
		t.wakeAt(time.Now())
		if f.Withdrawn {
			t.withdrawn(f.Reply)
			return nil
		}
		return t.record(ctx, &f.Reply)
	case f != nil:
		if t.deleting() && t.stage() != Remove {
			if !t.st.AsyncOpInProgress {
				f.Withdraw()
			}
			if status.Reason(&t.st.CommonStatus, sc.ConditionReady) != reasonWaiting {
				t.progress("", "")
			}
		}
		return nil
	case t.st.AsyncOpInProgress:
		return t.poll(ctx, 0, streak{})
	}
	return t.decide(ctx)
}

// finishDeletion lets a deleted object go if nothing is left to do for it at a broker.
func (t *pass) finishDeletion(ctx context.Context) (done bool, err error) {
	held := t.Holdings()
	if controllerutil.ContainsFinalizer(t.obj, sc.Finalizer) {
		holding := held.Delivered || held.Unconfirmed || !held.RevokeAt.IsZero()
		if holding && !status.Abandoned(t.obj) {
			if detached, err := t.Detached(ctx); !detached || err != nil {
				return false, err
			}
		}
		if err := t.Release(ctx); err != nil {
			return false, err
		}
		if holding {
			t.Events.Tell(t.obj, events.Outcome{Reason: "Abandoned", Message: "Deleted without calling the broker, which may still hold it"})
		}
		if err := t.Events.Flush(ctx, t.obj); err != nil {
			return false, err
		}
		if err := t.Writer.RemoveFinalizer(ctx, t.obj); err != nil {
			return false, err
		}
	}
	t.calls.Drop(client.ObjectKeyFromObject(t.obj))
	return true, nil
}

// stage is the kind of operation that the object is in, or would be in next.
func (t *pass) stage() Kind {
	switch {
	case t.st.CurrentOperation != "":
		return kindOf(t.st.CurrentOperation)
	case t.deleting() || t.st.OrphanMitigationInProgress:
		return Remove
	}
	return Create
}

func (t *pass) deleting() bool { return t.obj.GetDeletionTimestamp() != nil }

func (t *pass) then(act func()) { t.afterSave = append(t.afterSave, act) }

func (t *pass) wakeAt(at time.Time) {
	if !at.IsZero() && (t.wake.IsZero() || at.Before(t.wake)) {
		t.wake = at
	}
}
