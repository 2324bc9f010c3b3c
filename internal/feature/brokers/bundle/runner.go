package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/config"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/offer"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/queue"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/record"
	"github.com/slipway-project/slipway/internal/feature/brokers/bundle/sandbox"
)

// recheck is how often something is looked at whose change no watch reports, such as a deadline.
const recheck = 2 * time.Second

// A runner takes each record through its operations, one sandbox at a time. A request is a record's key.
// It decides on live reads only.
type runner struct {
	*Broker
	queue *queue.Queue

	mu       sync.Mutex
	restored bool
}

// A pass is what one step works on.
type pass struct {
	key  string
	now  time.Time
	inst *record.Instance
	cfg  *config.Config
}

// running returns the operation of the active sandbox.
func (t *pass) running() *record.Operation {
	pending := t.inst.Pending()
	if i := slices.IndexFunc(pending, t.inst.Runs); i >= 0 {
		return pending[i]
	}
	return nil
}

func metadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

func (r *runner) setup(mgr manager.Manager, own cache.Cache) error {
	var work workqueue.TypedRateLimitingInterface[string]
	r.queue = queue.New(func(key string) { work.Add(key) })
	watch := func(obj client.Object, keys func(client.Object) []string) source.TypedSource[string] {
		return source.TypedKind(own, obj, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []string { return keys(obj) }))
	}
	owner := func(obj client.Object) []string { return []string{obj.GetLabels()[sandbox.InstanceLabel]} }
	return builder.TypedControllerManagedBy[string](mgr).Named("bundle-sandboxes").
		WithOptions(controller.TypedOptions[string]{
			MaxConcurrentReconciles: 16, RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 10*time.Second),
		}).
		WatchesRawSource(source.TypedFunc[string](func(_ context.Context, q workqueue.TypedRateLimitingInterface[string]) error {
			work = q
			return nil
		})).
		WatchesRawSource(watch(metadataOf("Secret"), func(obj client.Object) []string { return []string{obj.GetName()} })).
		WatchesRawSource(watch(&corev1.Pod{}, owner)).
		WatchesRawSource(watch(&corev1.Namespace{}, owner)).
		WatchesRawSource(watch(metadataOf("ConfigMap"), func(client.Object) []string { return r.queue.Keys() })).
		Complete(r)
}

// restore tells the queue of the sandboxes that exist, before it lets any more be made.
func (r *runner) restore(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.restored {
		return nil
	}
	busy, err := r.records.Busy(ctx)
	for _, inst := range busy {
		if inst.Sandbox != nil {
			r.note(inst)
		}
	}
	r.restored = err == nil
	return err
}

// note tells the queue of an instance's sandbox.
func (r *runner) note(inst *record.Instance) queue.State {
	states := map[record.Phase]queue.State{
		record.Building: queue.Running, record.Running: queue.Running, record.Kept: queue.Kept, record.Leaving: queue.Leaving,
	}
	return r.queue.Set(record.Key(inst.ID), queue.Entry{State: states[inst.Sandbox.Phase], Project: inst.Sandbox.Project, Since: inst.Sandbox.Since})
}

// Reconcile takes one step. A step that writes the record is followed by another through the watch.
func (r *runner) Reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	if key == "" {
		return reconcile.Result{}, nil
	}
	wait, err := r.step(ctx, key)
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: 10 * time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

func (r *runner) step(ctx context.Context, key string) (wait time.Duration, err error) {
	t := &pass{key: key, now: time.Now()}
	if err = r.restore(ctx); err != nil {
		return 0, err
	}
	if t.inst, err = r.records.Get(ctx, key); err != nil {
		return 0, err
	}
	if t.cfg, err = r.settings.Load(ctx); err != nil {
		return 0, err
	}
	r.queue.Limit(t.cfg.Sandbox.MaxRunning, t.cfg.Sandbox.MaxKept)
	if t.inst.Gone && t.inst.Stored() {
		if err := r.sandboxes.DropCleaner(ctx, t.inst); err != nil {
			return 0, err
		}
	}
	if t.inst.Sandbox.Active() {
		r.note(t.inst)
		return recheck, r.followSandbox(ctx, t)
	}
	if t.inst.Sandbox == nil && len(t.inst.Pending()) == 0 {
		r.queue.Set(key, queue.Entry{})
		return r.deleteRecord(ctx, t)
	}
	bundle, err := r.newest(ctx, t.inst)
	if err != nil {
		return 0, err
	}
	if t.inst.Sandbox != nil {
		return r.clear(ctx, t, bundle)
	}
	return r.begin(ctx, t, bundle)
}

// due returns the oldest operation that may run now, if there is one.
func (t *pass) due(bundle *offer.Bundle) *record.Operation {
	for _, op := range t.inst.Pending() {
		if t.blockedBy(op, bundle) == "" {
			return op
		}
	}
	return nil
}

// blockedBy says why an operation may not run now, if it may not.
func (t *pass) blockedBy(op *record.Operation, bundle *offer.Bundle) string {
	if t.cfg.Broker.Paused {
		return "Waiting, because an administrator has paused the bundle broker"
	}
	f := t.inst.Failures[op.Action]
	if retry := t.retryAt(op.Action); f.Image == bundle.Image && t.now.Before(retry) {
		return fmt.Sprintf("Waiting until %s to %s again. Attempt %d failed: %s", retry.UTC().Format("15:04:05 MST"), op.Action, f.Count, f.Cause)
	}
	return ""
}

func (t *pass) retryAt(action record.Action) time.Time {
	f := t.inst.Failures[action]
	return f.At.Add(t.cfg.Broker.Pause(f.Count))
}

// sleep returns the time until the first back-off of a waiting operation ends, or limit if that is
// less. The watches report whatever ends one sooner: new settings, or a new bundle.
func (t *pass) sleep(limit time.Duration) time.Duration {
	for _, op := range t.inst.Pending() {
		if left := t.retryAt(op.Action).Sub(t.now); left > 0 {
			limit = min(limit, left)
		}
	}
	return limit
}

// explain tells each waiting operation what it waits for.
func (r *runner) explain(ctx context.Context, t *pass, bundle *offer.Bundle, otherwise string) error {
	changed := false
	for _, op := range t.inst.Pending() {
		reason := cmp.Or(t.blockedBy(op, bundle), otherwise)
		changed, op.Description = changed || op.Description != reason, reason
	}
	if !changed {
		return nil
	}
	return r.records.Save(ctx, t.inst)
}

// begin claims the instance's one sandbox for its next operation, when the queue allows.
func (r *runner) begin(ctx context.Context, t *pass, bundle *offer.Bundle) (time.Duration, error) {
	inst, op := t.inst, t.due(bundle)
	if op == nil {
		r.queue.Set(t.key, queue.Entry{State: queue.Deferred, Project: inst.Project})
		return t.sleep(time.Hour), r.explain(ctx, t, bundle, "")
	}
	if r.queue.Set(t.key, queue.Entry{State: queue.Waiting, Project: inst.Project, Since: op.Asked}) != queue.Running {
		return 0, r.explain(ctx, t, bundle, "Waiting for its turn, because the broker has as many sandboxes as it may")
	}
	inst.Bundle, op.Description = *bundle, ""
	inst.Sandbox = sandbox.New(inst, op)
	return 0, r.records.Save(ctx, inst)
}

// clear keeps a finished sandbox for as long as it may be kept, and then removes it.
func (r *runner) clear(ctx context.Context, t *pass, bundle *offer.Bundle) (time.Duration, error) {
	box := t.inst.Sandbox
	if state := r.note(t.inst); box.Phase == record.Kept {
		left := time.Until(box.Since.Add(t.cfg.Sandbox.KeepFor.Duration))
		if state != queue.Kept || left <= 0 || !t.cfg.Sandbox.Keeps(box.Failed) || t.due(bundle) != nil {
			box.Phase = record.Leaving
			return 0, r.records.Save(ctx, t.inst)
		}
		return t.sleep(left), r.explain(ctx, t, bundle, "")
	}
	gone, err := r.sandboxes.Remove(ctx, box)
	if !gone {
		return 5 * recheck, errors.Join(err, r.explain(ctx, t, bundle, "Waiting for Kubernetes to delete the previous sandbox"))
	}
	t.inst.Sandbox = nil
	return 0, r.records.Save(ctx, t.inst)
}

// deleteRecord deletes the record of an instance that is gone, once ordering it again could not dodge a back-off.
func (r *runner) deleteRecord(ctx context.Context, t *pass) (time.Duration, error) {
	if !t.inst.Gone || !t.inst.Stored() {
		return 0, nil
	}
	if left := time.Until(t.retryAt(record.Provision)); left > 0 {
		return left, nil
	}
	return 0, r.records.Delete(ctx, t.inst)
}
