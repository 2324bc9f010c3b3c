package builds

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/flushwriter"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
)

const (
	logPoll = 100 * time.Millisecond
	// logTimeout is how long a log waits for its build to start.
	logTimeout = 30 * time.Second
)

// podLogOptions are passed on to the pod's log, which checks them.
var podLogOptions = []string{"follow", "sinceSeconds", "sinceTime", "timestamps", "tailLines", "limitBytes"}

// log serves builds/log. The build container prints all that there is to say, the gate's news included.
func (a *api) log(ctx context.Context, name string, w http.ResponseWriter, r *http.Request, _ rest.Responder) error {
	query := r.URL.Query()
	name, err := a.loggedBuild(ctx, name, query)
	if err != nil {
		return err
	}

	var stream io.ReadCloser
	var waitingFor string
	deadline := time.Now().Add(logTimeout)
	err = wait.PollUntilContextCancel(ctx, logPoll, true, func(ctx context.Context) (done bool, err error) {
		stream, waitingFor, err = a.openLog(ctx, name, query)
		return waitingFor == "" || query.Get("nowait") == "true" || time.Now().After(deadline), err
	})
	switch {
	case err != nil:
		return err
	case stream == nil && query.Get("nowait") != "true":
		return apierrors.NewTimeoutError(fmt.Sprintf("build %s has not started yet: %s", name, waitingFor), 0)
	}

	w.Header().Set("Content-Type", "text/plain")
	w.WriteHeader(http.StatusOK)
	if stream != nil {
		_ = http.NewResponseController(w).Flush()
		_, _ = io.Copy(flushwriter.Wrap(w), stream) // An error cannot be told once the log has begun.
		_ = stream.Close()
	}
	return nil
}

// loggedBuild applies the options version and previous, which name another build of the same config.
func (a *api) loggedBuild(ctx context.Context, name string, query url.Values) (string, error) {
	if !query.Has("version") && query.Get("previous") != "true" {
		return name, nil
	}
	build, err := a.builds.Read(ctx, name)
	if err != nil {
		return "", err
	}

	number := buildspec.Number(build) - 1
	if query.Has("version") {
		number, _ = strconv.ParseInt(query.Get("version"), 10, 64)
	}
	if build.Status.Config == nil || number < 1 {
		return "", apierrors.NewBadRequest(fmt.Sprintf("the config of build %s has no such build", name))
	}
	return fmt.Sprintf("%s-%d", build.Status.Config.Name, number), nil
}

// openLog returns a build's log or, if there is none yet, what the build is waiting for.
func (a *api) openLog(ctx context.Context, name string, query url.Values) (stream io.ReadCloser, waitingFor string, err error) {
	build, err := a.builds.Read(ctx, name)
	if err != nil {
		return nil, "", err
	}
	switch status := build.Status; status.Phase {
	case buildv1.BuildPhaseNew, buildv1.BuildPhasePending:
		return nil, cmp.Or(status.Message, "it is "+string(status.Phase)), nil
	case buildv1.BuildPhaseCancelled, buildv1.BuildPhaseError:
		return nil, "", noLog(build)
	}

	// The right to read a build's log is no right to read that of another pod with the same name.
	pod, err := podOf(ctx, a.starter.live, build)
	if pod == nil {
		return nil, "", cmp.Or(err, noLog(build))
	}

	request := a.kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: cmp.Or(query.Get("container"), buildjob.BuildContainer)})
	for _, option := range podLogOptions {
		if query.Has(option) {
			request = request.Param(option, query.Get(option))
		}
	}

	// A quick build can end before the kubelet has noticed that it began.
	stream, err = request.Stream(ctx)
	if apierrors.IsBadRequest(err) && (strings.Contains(err.Error(), "is waiting to start") || strings.Contains(err.Error(), "is not available")) {
		return nil, err.Error(), nil
	}
	return stream, "", err
}

func noLog(build *buildv1.Build) error {
	return apierrors.NewBadRequest(strings.TrimSpace(fmt.Sprintf("build %s is %s, and has no log. %s", build.Name, build.Status.Phase, build.Status.Message)))
}
