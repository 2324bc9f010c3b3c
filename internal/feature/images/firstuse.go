package images

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// How long a read waits for the imports that it starts. They go on without it. An admission webhook may be waiting for a get.
const (
	getImportWait  = 7 * time.Second
	listImportWait = 20 * time.Second
)

// streamREST serves imagestreams. A read is the first use at which the builders' streams are made, and
// on-demand streams imported. `oc new-app` names no stream: it lists them, and passes over tags without images.
type streamREST struct {
	*apiserver.Store[*imagev1.ImageStream]

	sources *Sources
	// offered holds the names of the builders that have been seen to. One that is deleted stays away until the next start.
	offered sync.Map
	imports singleflight.Group
}

func (r *streamREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	if err := r.offer(ctx, name); err != nil {
		return nil, err
	}

	obj, err := r.Store.Get(ctx, name, options)
	stream, found := obj.(*imagev1.ImageStream)
	if err != nil || !found || !r.use(ctx, getImportWait, *stream) {
		return obj, err
	}
	return r.Store.Get(ctx, name, &metav1.GetOptions{})
}

// List counts as a use only within one project, and not if the platform itself is looking around.
func (r *streamREST) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	if request.NamespaceValue(ctx) == "" || r.sources.IsPlatform(apiserver.Caller(ctx)) {
		return r.Store.List(ctx, options)
	}
	if err := r.offer(ctx, slices.Collect(maps.Keys(builders))...); err != nil {
		return nil, err
	}

	obj, err := r.Store.List(ctx, options)
	list, found := obj.(*imagev1.ImageStreamList)
	if err != nil || !found || !r.use(ctx, listImportWait, list.Items...) {
		return obj, err
	}
	return r.Store.List(ctx, options)
}

// offer makes the streams of the named builders, unless they exist or the cluster's policy refuses them.
func (r *streamREST) offer(ctx context.Context, names ...string) error {
	if request.NamespaceValue(ctx) != imagestream.SharedProject {
		return nil
	}

	var group errgroup.Group
	for _, name := range names {
		b, isBuilder := builders[name]
		if _, done := r.offered.Load(name); done || !isBuilder {
			continue
		}

		group.Go(func() error {
			err := r.sources.Client.Create(ctx, b.stream(name))
			if client.IgnoreAlreadyExists(err) != nil && !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
				return apierrors.NewServiceUnavailable(fmt.Sprintf("making the stream of the builder %s: %v", name, err))
			}
			r.offered.Store(name, true)
			return nil
		})
	}
	return group.Wait()
}

// unused reports whether a tag waits for its first use. After that it is like any other.
func unused(stream *imagev1.ImageStream, tag string) bool {
	return imagestream.OnDemand(stream) && imagestream.History(stream, tag) == nil
}

// use imports the streams' unused tags, and reports whether there were any.
func (r *streamREST) use(ctx context.Context, importWait time.Duration, streams ...imagev1.ImageStream) bool {
	var started []<-chan singleflight.Result
	for i := range streams {
		if stream := &streams[i]; len(firstJobs(stream)) > 0 {
			started = append(started, r.imports.DoChan(string(stream.UID), r.importer(stream.DeepCopy())))
		}
	}

	ctx, cancel := context.WithTimeout(ctx, importWait)
	defer cancel()
	for _, done := range started {
		select {
		case <-done: // A failed import shows on its tag, and a failed write is tried again at the next read.
		case <-ctx.Done():
		}
	}
	return len(started) > 0
}

func firstJobs(stream *imagev1.ImageStream) (jobs []*job) {
	for _, tag := range stream.Spec.Tags {
		if !unused(stream, tag.Name) {
			continue
		}
		if _, ok := fetched(stream, tag); ok {
			jobs = append(jobs, &job{tag: tag})
		}
	}
	return jobs
}

func (r *streamREST) importer(stream *imagev1.ImageStream) func() (any, error) {
	return func() (any, error) {
		ctx, cancel := context.WithTimeout(request.WithNamespace(context.Background(), stream.Namespace), 4*fetchTimeout)
		defer cancel()

		jobs := firstJobs(stream)
		r.sources.fetch(ctx, authz.ServiceAccount(stream.Namespace, ""), stream, jobs)
		r.sources.saveImages(ctx, jobs)

		return r.With(statusStrategy{}).Modify(ctx, stream.Name, nil, func(latest *imagev1.ImageStream) error {
			if latest.UID != stream.UID {
				return errReplaced
			}

			// A push may have given a tag its image meanwhile.
			record(latest, slices.DeleteFunc(stillWanted(latest, jobs), func(j *job) bool { return !unused(latest, j.tag.Name) }))
			return nil
		})
	}
}
