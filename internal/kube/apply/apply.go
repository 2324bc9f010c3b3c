package apply

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	parallelism = 8
	// patience is how long one object may wait for what it depends on.
	patience = 2 * time.Minute
)

// Force applies obj as a field manager, whoever has changed its fields since.
func Force(ctx context.Context, api client.Client, manager string, obj Object) error {
	return api.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj.DeepCopy()), client.FieldOwner(manager), client.ForceOwnership)
}

// Delete deletes obj, if it exists.
func Delete(ctx context.Context, api client.Client, obj Object) error {
	return client.IgnoreNotFound(api.Delete(ctx, obj.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// Each does something to all objects at once, trying again while the cluster is not ready for it.
func Each(ctx context.Context, objects []Object, doing string, do func(context.Context, Object) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for _, obj := range objects {
		group.Go(func() error {
			if err := Retry(ctx, patience, func(ctx context.Context) error { return do(ctx, obj) }); err != nil {
				return fmt.Errorf("%s %s: %w", doing, Describe(obj), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Retry calls try until it succeeds or fails for good. When time runs out it returns the last reason.
func Retry(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	deadline := time.Now().Add(limit)
	delays := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Steps: 100, Cap: time.Second}

	var last error
	stopped := delays.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil || !transient(last) || time.Now().After(deadline), nil
	})
	if stopped != nil {
		return fmt.Errorf("%w; stopped waiting: %w", last, context.Cause(ctx))
	}
	return last
}

// transient reports whether err may go away by itself.
func transient(err error) bool {
	return backoff.Transient(err) || meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) ||
		apierrors.HasStatusCause(err, "NamespaceTerminating")
}

// NotYet is a reason for Retry to wait.
func NotYet(format string, args ...any) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf(format, args...))
}
