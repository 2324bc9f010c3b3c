package deploy

import (
	"context"
	"fmt"
	"io"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/await"
	"github.com/slipway-project/slipway/internal/domain/newapp"
)

// build returns the digest of the image that it has built from files.
func (o *options) build(ctx context.Context, app newapp.App, files []file) (string, error) {
	if app.Builder == nil {
		o.step("Building %s by its Dockerfile", o.name)
	} else {
		o.step("Building %s with %s/%s", o.name, app.Builder.Namespace, app.Builder.Name)
	}
	if err := o.apply(ctx, app, "ImageStream", "BuildConfig"); err != nil {
		return "", err
	}

	build, err := o.upload(ctx, files)
	if err != nil {
		return "", err
	}

	if err := o.follow(ctx, build); err != nil {
		if ctx.Err() != nil { // It would hold up the next one.
			_ = o.client.Patch(context.WithoutCancel(ctx), build, client.RawPatch(types.MergePatchType, []byte(`{"status":{"cancelled":true}}`)))
		}
		return "", err
	}

	if status := build.Status; status.Phase != buildv1.BuildPhaseComplete || status.Output.To == nil {
		return "", fmt.Errorf("build %s ended as %s, and nothing was rolled out: %s", build.Name, status.Phase, status.Message)
	}
	return build.Status.Output.To.ImageDigest, nil
}

func (o *options) request(verb, resource, name, subresource string) *rest.Request {
	return o.raw.Verb(verb).AbsPath("/apis", buildv1.GroupVersion.String()).Namespace(o.client.Namespace).Resource(resource).Name(name).SubResource(subresource)
}

func (o *options) upload(ctx context.Context, files []file) (*buildv1.Build, error) {
	body, writer := io.Pipe()
	defer func() { _ = body.Close() }()
	go func() { _ = writer.CloseWithError(o.source.archive(writer, files)) }()

	build := &buildv1.Build{}
	err := o.request("POST", "buildconfigs", o.name, "instantiatebinary").
		SetHeader("Content-Type", "application/octet-stream").SetHeader("Accept", "application/json").Body(body).Do(ctx).Into(build)
	if err != nil {
		return nil, fmt.Errorf("starting the build: %w", err)
	}

	return build, nil
}

// follow prints the build's log, and returns once the build has ended.
func (o *options) follow(ctx context.Context, build *buildv1.Build) error {
	shown, told := false, ""
	return await.Until(ctx, func(ctx context.Context) (string, error) {
		if err := o.client.Get(ctx, client.ObjectKeyFromObject(build), build); err != nil {
			return "", err
		}

		phase := build.Status.Phase
		if message := build.Status.Message; (phase == buildv1.BuildPhaseNew || phase == buildv1.BuildPhasePending) && message != told {
			if told = message; message != "" {
				o.step("Waiting: %s", message)
			}
		}
		if !shown && phase != buildv1.BuildPhaseNew {
			shown = o.showLog(ctx, build.Name)
		}

		if phase == buildv1.BuildPhaseNew || phase == buildv1.BuildPhasePending || phase == buildv1.BuildPhaseRunning {
			return fmt.Sprintf("build %s, which is %s", build.Name, phase), nil
		}
		return "", nil
	})
}

// showLog reports whether there is no use in asking again. The build's phase decides the outcome, not its log.
func (o *options) showLog(ctx context.Context, build string) bool {
	log, err := o.request("GET", "builds", build, "log").Param("follow", "true").Stream(ctx)
	if err != nil {
		return apierrors.IsForbidden(err)
	}
	defer func() { _ = log.Close() }()

	_, _ = io.Copy(o.ErrOut, log)
	return true
}
