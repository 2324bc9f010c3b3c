package offering

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/redact"
	"github.com/slipway-project/slipway/internal/feature/catalog/calls"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/backoff"
	"github.com/slipway-project/slipway/internal/kube/events"
	"github.com/slipway-project/slipway/osb"
)

const (
	defaultRelist = 15 * time.Minute
	reasonFetch   = "ErrorFetchingCatalog"
	reasonSync    = "ErrorSyncingCatalog"
)

type controller struct {
	*Directory
	events *events.Recorder
	timing status.Timing
	writer status.Writer
	calls  calls.Tracker[fetch]

	last     sync.Map // from a broker's key to its last recorded fetch
	outdated sync.Map // the keys of brokers whose catalog is known to have changed
}

// A fetch is one request for a catalog.
type fetch struct {
	uid        types.UID
	generation int64
	via        *osb.Client
	// catalog and listing are the last good ones, also if this fetch failed.
	catalog *osb.Catalog
	listing *listing
	err     error
}

func (c *controller) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	wait, err := c.reconcile(ctx, req.NamespacedName)
	switch {
	case backoff.Raced(err):
		return reconcile.Result{RequeueAfter: c.timing.FirstRetry / 8}, nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil // Its classes go with the project, and it is next.
	}
	return reconcile.Result{RequeueAfter: wait}, err
}

func (c *controller) reconcile(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	broker, err := get(ctx, c.Client, key, Scope(key.Namespace).newBroker())
	switch {
	case err != nil:
		return 0, err
	case broker == nil:
		c.calls.Drop(key)
		c.writer.Forget(key)
		c.last.Delete(key)
		c.outdated.Delete(key)
		return 0, c.forget(ctx, key)
	case c.writer.Stale(broker):
		return 0, nil
	case broker.GetDeletionTimestamp() != nil:
		c.calls.Drop(key)
		return 0, c.remove(ctx, broker)
	case !controllerutil.ContainsFinalizer(broker, sc.Finalizer):
		return 0, c.writer.AddFinalizer(ctx, broker)
	}

	st := broker.BrokerStatus()
	if ready := meta.FindStatusCondition(st.Conditions, sc.ConditionReady); ready != nil && ready.Status == metav1.ConditionTrue {
		c.events.Tell(broker, events.Outcome{Reason: ready.Reason, Message: ready.Message, At: ready.LastTransitionTime.Time})
	}
	before := st.DeepCopy()
	f := c.calls.Of(broker)
	if f != nil && f.Done() {
		if err = c.record(ctx, broker, f.Reply); err == nil {
			err = c.save(ctx, broker, before)
		}
		if err != nil {
			return 0, err
		}
		c.calls.Drop(key)
		c.last.Store(key, f.Reply)
		return time.Millisecond, nil
	}
	wait, err := c.fetchOrRepair(ctx, broker, f != nil)
	if problem, ok := errors.AsType[*status.Problem](err); ok {
		st.ObservedGeneration, st.Retry, err = broker.GetGeneration(), nil, nil
		status.Set(&st.CommonStatus, sc.ConditionReady, false, problem.Reason, problem.Message)
	}
	if err != nil {
		return 0, err
	}
	return wait, c.save(ctx, broker, before)
}

// fetchOrRepair fetches the catalog if that is due, and otherwise repairs what was made of the last one.
func (c *controller) fetchOrRepair(ctx context.Context, broker sc.Broker, fetching bool) (time.Duration, error) {
	key, st := client.ObjectKeyFromObject(broker), broker.BrokerStatus()
	onOffer, err := c.prune(ctx, broker)
	if err != nil {
		return 0, err
	}
	conn, err := c.connect(ctx, broker, false)
	if err != nil {
		return 0, err
	}
	stored, _ := c.last.Load(key)
	last, _ := stored.(fetch)
	if last.uid != broker.GetUID() {
		last = fetch{}
	}
	changed := last.via != nil && last.via != conn.Client
	if fetching && !changed && last.generation == broker.GetGeneration() {
		return 0, nil
	}
	_, outdated := c.outdated.LoadAndDelete(key)
	damaged := last.listing == nil && onOffer != st.Classes+st.Plans
	due := nextFetch(broker)
	if fetching || changed || (st.Retry == nil && (outdated || damaged)) || time.Until(due) <= 0 {
		c.launch(broker, conn, last)
		return 0, nil
	}
	if last.listing != nil && st.Retry == nil {
		err = c.sync(ctx, broker, last.listing)
	}
	return max(time.Until(due), time.Millisecond), err
}

// nextFetch returns when a broker's catalog is due.
func nextFetch(broker sc.Broker) time.Time {
	spec, st := broker.BrokerSpec(), broker.BrokerStatus()
	switch {
	case st.ObservedGeneration != broker.GetGeneration():
		return time.Time{}
	case st.Retry != nil:
		return st.Retry.NotBefore.Time
	case !status.Holds(&st.CommonStatus, sc.ConditionReady) || st.LastCatalogRetrievalTime == nil:
		return time.Time{}
	case spec.RelistBehavior == sc.RelistManual:
		return time.Now().AddDate(1, 0, 0)
	case spec.RelistDuration != nil:
		return st.LastCatalogRetrievalTime.Add(spec.RelistDuration.Duration)
	}
	return st.LastCatalogRetrievalTime.Add(defaultRelist)
}

func (c *controller) launch(broker sc.Broker, conn *Connection, last fetch) {
	request := &osb.CatalogRequest{}
	if last.catalog != nil && last.via == conn.Client {
		request.ETag = last.catalog.ETag
	} else {
		last.catalog = nil
	}
	last.uid, last.generation, last.via, last.err = broker.GetUID(), broker.GetGeneration(), conn.Client, nil
	c.last.Store(client.ObjectKeyFromObject(broker), last)
	broker = broker.DeepCopyObject().(sc.Broker)
	ownSlot := make(calls.Slots, 1) // The catalog does not wait behind the broker's other calls.
	c.calls.Go(broker, 0, ownSlot, last, func(ctx context.Context, f *fetch) {
		catalog, err := conn.Catalog(ctx, request)
		if errors.Is(err, osb.ErrNotModified) && request.ETag != "" {
			catalog, err = f.catalog, nil
		}
		if err != nil {
			f.err = fmt.Errorf("cannot fetch the catalog: %w", err)
			return
		}
		var listed *listing
		if listed, f.err = convert(broker, catalog); f.err == nil {
			f.catalog, f.listing = catalog, listed
		}
	})
}

// record puts the result of a fetch into the cluster.
func (c *controller) record(ctx context.Context, broker sc.Broker, f fetch) error {
	st := broker.BrokerStatus()
	if st.ObservedGeneration != f.generation {
		st.ObservedGeneration, st.Retry = f.generation, nil
	}
	reason, err := reasonFetch, f.err
	if err == nil {
		if reason, err = reasonSync, c.sync(ctx, broker, f.listing); backoff.Raced(err) {
			return err
		}
	}
	if err != nil {
		var retryAfter time.Duration
		if refusal, ok := errors.AsType[*osb.Error](err); ok {
			retryAfter = refusal.RetryAfter
		}
		c.timing.Fail(&st.CommonStatus, "", retryAfter)
		if st.OperationStartTime == nil {
			st.OperationStartTime = new(metav1.Now())
		}
		status.Set(&st.CommonStatus, sc.ConditionReady, false, reason, redact.Text(err.Error(), secretsOf(f.via)...))
		return nil
	}
	st.ReconciledGeneration, st.Retry, st.OperationStartTime = f.generation, nil, nil
	st.LastCatalogRetrievalTime, st.OSBVersion = new(metav1.Now()), f.via.Version()
	message := "Successfully fetched catalog entries from broker."
	if len(st.Problems) > 0 {
		message += " Some have problems: see status.problems."
	}
	status.Set(&st.CommonStatus, sc.ConditionReady, true, "FetchedCatalog", message)
	return nil
}

// save writes a status that has changed, and tells in events what is new in it.
func (c *controller) save(ctx context.Context, broker sc.Broker, before *sc.BrokerStatus) error {
	st := broker.BrokerStatus()
	classCount.WithLabelValues(broker.GetNamespace(), broker.GetName()).Set(float64(st.Classes))
	planCount.WithLabelValues(broker.GetNamespace(), broker.GetName()).Set(float64(st.Plans))
	if equality.Semantic.DeepEqual(before, st) {
		return nil
	}
	if err := c.writer.Save(ctx, broker); err != nil {
		return client.IgnoreNotFound(err)
	}
	if len(st.Problems) > 0 && !slices.Equal(st.Problems, before.Problems) {
		c.events.Warning(broker, reasonSync, strings.Join(st.Problems, "; "))
	}
	switch ready := meta.FindStatusCondition(st.Conditions, sc.ConditionReady); {
	case ready == nil:
	case ready.Status != metav1.ConditionTrue:
		c.events.Warning(broker, ready.Reason, ready.Message)
	case status.Holds(&before.CommonStatus, sc.ConditionReady) && !equality.Semantic.DeepEqual(before.Conditions, st.Conditions):
		// A relist that was asked for. Becoming ready is told from the stored status.
		c.events.Success(broker, ready.Reason, ready.Message)
	}
	return nil
}
