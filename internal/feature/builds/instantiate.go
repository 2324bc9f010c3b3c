package builds

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/disk"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// requestREST returns a subresource that takes a BuildRequest, and answers with the new Build.
func requestREST(serve func(ctx context.Context, name string, request *buildv1.BuildRequest, dryRun bool) (*buildv1.Build, error)) rest.Storage {
	return apiserver.Action((*buildv1.BuildRequest).GetName, func(ctx context.Context, name string, request *buildv1.BuildRequest, dryRun []string) (runtime.Object, error) {
		if request.Binary != nil || request.From != nil || request.TriggeredByImage != nil {
			return nil, apierrors.NewBadRequest("a request's binary, from and triggeredByImage are not supported; for an upload, use instantiatebinary")
		}
		return serve(ctx, name, request, dryrun.IsDryRun(dryRun))
	})
}

func (a *api) starterFor(dryRun bool) starter {
	s := a.starter
	if dryRun {
		s.writer = client.NewDryRunClient(s.writer)
	}
	return s
}

// usableConfig returns a config whose strategy the request's user may use.
func (a *api) usableConfig(ctx context.Context, name string) (*buildv1.BuildConfig, error) {
	config, err := a.configs.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	return config, a.guard.check(ctx, name, config.Spec.Strategy)
}

func (a *api) instantiate(ctx context.Context, name string, request *buildv1.BuildRequest, dryRun bool) (*buildv1.Build, error) {
	config, err := a.usableConfig(ctx, name)
	if err != nil {
		return nil, err
	}
	return a.starterFor(dryRun).start(ctx, config, a.starter.requested(request, ""))
}

func (a *api) clone(ctx context.Context, name string, request *buildv1.BuildRequest, dryRun bool) (*buildv1.Build, error) {
	original, err := a.builds.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := a.guard.check(ctx, name, original.Spec.Strategy); err != nil {
		return nil, err
	}
	build, s := cloneOf(original), a.starterFor(dryRun)
	if err := applyRequest(build, request); err != nil {
		return nil, err
	}

	if original.Status.Config != nil {
		config, err := a.configs.Read(ctx, original.Status.Config.Name)
		if err == nil {
			return s.start(ctx, config, func(_ context.Context, config *buildv1.BuildConfig) (*buildv1.Build, error) {
				return build, startable(config, request)
			})
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}

	build.GenerateName = original.Name + "-"
	return build, s.writer.Create(ctx, build)
}

// instantiateBinary spools the upload and answers at once, since kube-apiserver ends the whole request after a minute.
func (a *api) instantiateBinary(ctx context.Context, name string, _ http.ResponseWriter, r *http.Request, responder rest.Responder) error {
	request := binaryRequest(r)
	config, err := a.usableConfig(ctx, name)
	if err == nil {
		err = startable(config, request)
	}
	if err != nil {
		return err
	}

	upload, err := a.spool(config.Namespace, r)
	if err != nil {
		return err
	}
	build, err := a.starter.start(ctx, config, a.starter.requested(request, upload))
	if err != nil {
		// After any other error the build may exist all the same, and the sweep decides.
		if refused(err) {
			a.uploads.Remove(config.Namespace, upload)
		}
		return err
	}

	responder.Object(http.StatusCreated, build)
	return nil
}

func (a *api) spool(project string, r *http.Request) (upload string, err error) {
	err = disk.ErrTooLarge
	if r.ContentLength <= disk.MaxUpload {
		upload, err = a.uploads.Save(project, r.Body)
	}

	switch {
	case errors.Is(err, disk.ErrTooLarge):
		return "", apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("an upload may have at most %d GiB; build from git, or leave files out", disk.MaxUpload>>30))
	case errors.Is(err, disk.ErrNoRoom):
		return "", apierrors.NewTooManyRequests(err.Error(), 0)
	case err != nil:
		return "", apierrors.NewServiceUnavailable("the upload was not received whole: " + err.Error())
	}
	return upload, nil
}

func binaryRequest(r *http.Request) *buildv1.BuildRequest {
	query := r.URL.Query()
	request := &buildv1.BuildRequest{
		Binary: &buildv1.BinaryBuildSource{AsFile: query.Get("asFile")}, TriggeredBy: []buildv1.BuildTriggerCause{{Message: "Manually triggered"}},
	}

	if commit := query.Get("revision.commit"); commit != "" {
		request.Revision = &buildv1.SourceRevision{Type: buildv1.BuildSourceGit, Git: &buildv1.GitSourceRevision{
			Commit: commit, Message: query.Get("revision.message"),
			Author:    buildv1.SourceControlUser{Name: query.Get("revision.authorName"), Email: query.Get("revision.authorEmail")},
			Committer: buildv1.SourceControlUser{Name: query.Get("revision.committerName"), Email: query.Get("revision.committerEmail")},
		}}
	}
	return request
}

// refused reports whether the API server has said no to what a build is. What is missing or taken may have lost a race.
func refused(err error) bool {
	return backoff.Refused(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err)
}
