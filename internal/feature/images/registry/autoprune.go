package registry

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// The registry prunes itself after this many pushes, or this much time.
const (
	prunePushes   = 20
	pruneInterval = 24 * time.Hour
)

// Replicas and restarts share the schedule through two files: one grows by a byte
// with each push, and the other was last written when the last run began.
const (
	pushesFile = "pushes"
	prunedFile = "pruned"
)

// automatic keeps as many images of a tag as a workload has revisions by default.
var automatic = PruneOptions{KeepTagRevisions: 10, KeepYoungerThan: metav1.Duration{Duration: 5 * time.Minute}}

// countPush ignores failures, since time alone also brings the next run.
func (r *Registry) countPush() {
	if file, err := os.OpenFile(r.disk.file(pushesFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.WriteString(".")
		_ = file.Close()
	}
}

// claimPrune reports whether a run is due, and if so starts the schedule again.
func (d disk) claimPrune(now time.Time) (bool, error) {
	last, err := os.Stat(d.file(prunedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, os.WriteFile(d.file(prunedFile), nil, 0o600)
	} else if err != nil {
		return false, err
	}

	pushes, err := os.Stat(d.file(pushesFile))
	if (err != nil || pushes.Size() < prunePushes) && now.Sub(last.ModTime()) < pruneInterval {
		return false, nil
	}
	return true, errors.Join(os.RemoveAll(d.file(pushesFile)), os.Chtimes(d.file(prunedFile), now, now))
}

// PruneAutomatically keeps the registry from growing without bound, until ctx ends.
func (r *Registry) PruneAutomatically(ctx context.Context) error {
	logger := klog.FromContext(ctx)
	var failures int
	var notBefore time.Time

	_ = wait.PollUntilContextCancel(ctx, 10*time.Second, false, func(ctx context.Context) (bool, error) {
		if time.Now().Before(notBefore) {
			return false, nil
		}

		due, err := r.disk.claimPrune(time.Now())
		if due || failures > 0 {
			var report PruneReport
			report, err = r.Prune(ctx, automatic)
			logger.V(1).Info("Pruned the registry", "revisions", report.Revisions, "images", len(report.Images), "bytes", report.Bytes)
		}

		if err == nil || ctx.Err() != nil {
			failures = 0
			return false, nil
		}
		failures++
		notBefore = time.Now().Add(backoff.Doubling(time.Minute, time.Hour, failures))
		logger.Error(err, "Cannot prune the registry; trying again later")
		return false, nil
	})
	return nil
}
