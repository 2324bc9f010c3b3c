package namespaces

import (
	"context"
	"fmt"
	"maps"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	securityv1 "github.com/openshift/api/security/v1"
	"github.com/openshift/library-go/pkg/security/uid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	// DefaultUIDs is OpenShift's pool: blocks of 10,000 from 1,000,000,000.
	DefaultUIDs = "1000000000-1999999999/10000"

	// cursorName is the ConfigMap that says at which block the next search starts. It is
	// created when the migration has finished, and so also records that.
	cursorName, cursorKey = "uid-ranges", "next"
	byBlock               = "uid-block"
	// cacheLag is how long a block counts as taken before a namespace is seen to hold it.
	cacheLag = 30 * time.Second
)

// ParseUIDs reads a pool in the form FIRST-LAST/BLOCK.
func ParseUIDs(text string) (*uid.Range, error) {
	pool, err := uid.ParseRange(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a pool of UIDs such as %s: %w", text, DefaultUIDs, err)
	}

	first, _ := pool.BlockAt(0)
	last, _ := pool.BlockAt(pool.Size() - 1)
	if first.Start == 0 || last.End > math.MaxInt32 {
		return nil, fmt.Errorf("the pool of UIDs %s must lie between 1 and %d", text, math.MaxInt32)
	}
	return pool, nil
}

// allocator hands out blocks of UIDs in turn. The namespaces are the record of which are taken, so
// deleting one frees its block. The cursor keeps two replicas from choosing the same.
type allocator struct {
	client     client.Client
	pool       *uid.Range
	namespaces cache.SharedIndexInformer
	migrate    func(context.Context) error
	loaded     atomic.Bool

	mu     sync.Mutex
	cursor *corev1.ConfigMap
	recent map[uint32]time.Time
}

func newAllocator(opts Options, namespaces cache.SharedIndexInformer, migrate func(context.Context) error) (*allocator, error) {
	a := &allocator{
		client: opts.Client, pool: opts.UIDs, namespaces: namespaces, migrate: migrate, recent: map[uint32]time.Time{},
		cursor: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: opts.Home, Name: cursorName}},
	}
	return a, namespaces.AddIndexers(cache.Indexers{byBlock: func(obj any) ([]string, error) {
		return blocksTouched(a.pool, obj.(*corev1.Namespace).Annotations[securityv1.UIDRangeAnnotation]), nil
	}})
}

// blocksTouched numbers the pool's blocks that a range overlaps. An administrator's range need not be one of them.
func blocksTouched(pool *uid.Range, annotation string) []string {
	held, err := uid.ParseBlock(annotation)
	first, _ := pool.BlockAt(0)
	if err != nil || held.End < first.Start {
		return nil
	}

	var keys []string
	from, to := (max(held.Start, first.Start)-first.Start)/first.Size(), (held.End-first.Start)/first.Size()
	for n := from; n <= min(to, pool.Size()-1); n++ {
		keys = append(keys, fmt.Sprint(n))
	}
	return keys
}

func (a *allocator) ready(ctx context.Context) error {
	if a.loaded.Load() {
		return nil
	}
	if !a.namespaces.HasSynced() {
		return apierrors.NewServiceUnavailable("the platform is still reading the namespaces")
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loaded.Load() {
		return nil
	}

	err := a.client.Get(ctx, client.ObjectKeyFromObject(a.cursor), a.cursor)
	if apierrors.IsNotFound(err) {
		if err = a.migrate(ctx); err == nil {
			err = a.client.Create(ctx, a.cursor)
		}
	}
	if err != nil {
		return apierrors.NewServiceUnavailable(fmt.Sprintf("the ranges of UIDs are not available yet: %v", err))
	}

	a.loaded.Store(true)
	return nil
}

// assign fills in the range annotations that ns lacks, and keeps those that it has.
func (a *allocator) assign(ctx context.Context, ns *corev1.Namespace) error {
	fill := func(key, value string) {
		if ns.Annotations[key] == "" {
			metav1.SetMetaDataAnnotation(&ns.ObjectMeta, key, value)
		}
	}
	if hasRanges(ns) {
		return nil
	}

	n, err := a.take(ctx)
	if err != nil {
		return err
	}

	block, _ := a.pool.BlockAt(n)
	fill(securityv1.UIDRangeAnnotation, block.String())
	fill(securityv1.SupplementalGroupsAnnotation, ns.Annotations[securityv1.UIDRangeAnnotation])
	fill(securityv1.MCSAnnotation, selinuxLevel(n))
	return nil
}

// take returns the number of a block that nobody has.
func (a *allocator) take(ctx context.Context) (n uint32, err error) {
	if err := a.ready(ctx); err != nil {
		return 0, err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.recent, func(n uint32, taken time.Time) bool { return a.held(n) || time.Since(taken) > cacheLag })

	err = backoff.OnConflict(func() error {
		if n, err = a.nextFree(); err != nil {
			return err
		}
		return a.advance(ctx, n+1)
	})
	if err == nil {
		a.recent[n] = time.Now()
	}
	return n, err
}

func (a *allocator) held(n uint32) bool {
	holders, _ := a.namespaces.GetIndexer().IndexKeys(byBlock, fmt.Sprint(n))
	return len(holders) > 0
}

func (a *allocator) nextFree() (uint32, error) {
	start, _ := strconv.ParseUint(a.cursor.Data[cursorKey], 10, 31)
	for i := range a.pool.Size() {
		n := (uint32(start) + i) % a.pool.Size()
		if a.recent[n].IsZero() && !a.held(n) {
			return n, nil
		}
	}
	return 0, apierrors.NewForbidden(corev1.Resource("namespaces"), "",
		fmt.Errorf("all %d ranges of the pool of UIDs %s are taken; delete a project to free one", a.pool.Size(), a.pool))
}

// advance moves the cursor. After a conflict, the cursor is as the other replica left it.
func (a *allocator) advance(ctx context.Context, next uint32) error {
	moved := a.cursor.DeepCopy()
	moved.Data = map[string]string{cursorKey: fmt.Sprint(next)}
	err := a.client.Update(ctx, moved)
	if apierrors.IsNotFound(err) {
		moved.ResourceVersion, moved.UID = "", ""
		err = a.client.Create(ctx, moved)
	}

	switch {
	case err == nil:
		a.cursor = moved
	case apierrors.IsConflict(err):
		if err := a.client.Get(ctx, client.ObjectKeyFromObject(moved), a.cursor); err != nil {
			return err
		}
	}
	return err
}

// selinuxLevel returns the nth pair of SELinux's 1,024 categories.
func selinuxLevel(n uint32) string {
	const pairs = 1024 * 1023 / 2
	high, low := uint32(1), n%pairs
	for ; low >= high; high++ {
		low -= high
	}
	return fmt.Sprintf("s0:c%d,c%d", high, low)
}
