package images

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/apiserver/records"
	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// importController imports new tags, refreshes scheduled ones, and retries those that failed.
type importController struct {
	sources  *Sources
	cached   client.Reader
	schedule Schedule
	// tried holds each stream's attempts. After a restart, the time that the stream itself notes stands in for them.
	tried sync.Map
}

// AddImportController adds the controller that keeps imported tags up to date.
func AddImportController(ctx context.Context, mgr manager.Manager, sources *Sources, schedule Schedule) error {
	c := &importController{sources: sources, cached: mgr.GetClient(), schedule: schedule}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &imagev1.ImageStream{}, imagestream.ByStream, awaitedStreams); err != nil {
		return fmt.Errorf("indexing image streams: %w", err)
	}
	return builder.ControllerManagedBy(mgr).Named("image-import").
		For(&imagev1.ImageStream{}).
		Watches(&imagev1.ImageStream{}, handler.EnqueueRequestsFromMapFunc(imagestream.Followers(c.cached, &imagev1.ImageStreamList{}))).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(c)
}

// awaitedStreams returns the streams from which a tag of a stream has yet to get an image.
func awaitedStreams(obj client.Object) (keys []string) {
	stream, _ := obj.(*imagev1.ImageStream)
	for _, tag := range stream.Spec.Tags {
		if origin, ok := fetched(stream, tag); ok && origin.External == "" && !imagestream.Current(stream, tag.Name) {
			keys = append(keys, origin.Stream.String())
		}
	}
	return keys
}

func (c *importController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	stream := &imagev1.ImageStream{}
	if err := c.cached.Get(ctx, req.NamespacedName, stream); err != nil || stream.DeletionTimestamp != nil || records.Unreadable(stream) {
		c.tried.Delete(req.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	stored, _ := c.tried.Load(req.NamespacedName)
	tried, _ := stored.(attempts)
	work := c.schedule.plan(stream, tried, time.Now())
	if len(work.tags) > 0 || work.repository {
		if err := c.run(ctx, stream, work); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}

	c.tried.Store(req.NamespacedName, work.tried)
	return reconcile.Result{RequeueAfter: work.again}, nil
}

func (c *importController) run(ctx context.Context, stream *imagev1.ImageStream, work plan) error {
	var jobs []*job
	for _, tag := range work.tags {
		jobs = append(jobs, &job{tag: tag, refresh: imagestream.Current(stream, tag.Name)})
	}

	var checked error
	var listed []*job
	if work.repository {
		listed, _, checked = c.sources.repositoryJobs(ctx, stream, stream.Spec.DockerImageRepository, imagev1.TagReference{})
		listed = slices.DeleteFunc(listed, func(j *job) bool { return hasSource(stream, j.tag.Name) })
	}

	// Whoever wrote the tag is long gone, so another project's stream is read with this project's rights.
	c.sources.fetch(ctx, authz.ServiceAccount(stream.Namespace, ""), stream, slices.Concat(jobs, listed))
	c.sources.saveImages(ctx, slices.Concat(jobs, listed))
	if ctx.Err() != nil {
		return ctx.Err()
	}

	return c.updateStatus(ctx, client.ObjectKeyFromObject(stream), stream.UID, func(latest *imagev1.ImageStream) {
		record(latest, stillWanted(latest, jobs))
		if work.repository && latest.Spec.DockerImageRepository == stream.Spec.DockerImageRepository {
			recordRepository(latest, listed, checked)
		}
	})
}

func hasSource(stream *imagev1.ImageStream, tag string) bool {
	spec := imagestream.Spec(stream, tag)
	return spec != nil && spec.From != nil
}

// recordRepository records a repository's tags, and how its import went as a whole.
func recordRepository(stream *imagev1.ImageStream, jobs []*job, err error) {
	for _, j := range jobs {
		if err == nil && !apierrors.IsNotFound(j.err) {
			err = j.err
		}
	}

	record(stream, slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return hasSource(stream, j.tag.Name) }))
	setCheck(stream, err)
}

var errReplaced = errors.New("the image stream was replaced during an import")

func (c *importController) updateStatus(ctx context.Context, key types.NamespacedName, uid types.UID, change func(*imagev1.ImageStream)) error {
	return backoff.OnConflict(func() error {
		latest := &imagev1.ImageStream{}
		if err := c.sources.Client.Get(ctx, key, latest); err != nil {
			return err
		}
		if latest.UID != uid {
			return errReplaced
		}

		before := latest.DeepCopy()
		change(latest)
		if equality.Semantic.DeepEqual(before, latest) {
			return nil
		}
		return c.sources.Client.Status().Update(ctx, latest)
	})
}
