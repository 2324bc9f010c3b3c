package deployconfig

import (
	"errors"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/cmd/logs"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	helpers "k8s.io/kubectl/pkg/polymorphichelpers"
	"k8s.io/kubectl/pkg/scheme"
)

type logStreams = map[corev1.ObjectReference]rest.ResponseWrapper

type logSource = func(g getter, obj, options runtime.Object, timeout time.Duration, allContainers bool) (logStreams, error)

// NewLogs returns kubectl's logs, which for a deployment config reads the log of a rollout.
func NewLogs(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := logs.NewCmdLogs(f, streams)
	version := cmd.Flags().Int64("version", 0, "For a deployment config, the revision to show. The default is the latest.")

	// The log subresource reads one container of one pod, so wider requests go to the pods.
	extend := func(ofPods logSource, allPods bool) logSource {
		return func(g getter, obj, options runtime.Object, timeout time.Duration, allContainers bool) (logStreams, error) {
			dc, isConfig := obj.(*appsv1.DeploymentConfig)
			asked, _ := options.(*corev1.PodLogOptions)
			switch {
			case isConfig && asked != nil && !allPods && !allContainers:
				return rolloutLog(g, dc, asked, *version)
			case *version != 0:
				return nil, errors.New("--version is for a deployment config, without --all-pods and --all-containers")
			}
			return ofPods(g, podsOf(obj), options, timeout, allContainers)
		}
	}
	helpers.LogsForObjectFn = extend(helpers.LogsForObjectFn, false)
	helpers.AllPodLogsForObjectFn = extend(helpers.AllPodLogsForObjectFn, true)
	return cmd
}

func rolloutLog(g getter, dc *appsv1.DeploymentConfig, asked *corev1.PodLogOptions, version int64) (logStreams, error) {
	c, err := newConfigs(g)
	if err != nil {
		return nil, err
	}
	options := &appsv1.DeploymentLogOptions{
		Container: asked.Container, Follow: asked.Follow, Previous: asked.Previous, Timestamps: asked.Timestamps,
		SinceSeconds: asked.SinceSeconds, SinceTime: asked.SinceTime, TailLines: asked.TailLines, LimitBytes: asked.LimitBytes,
	}
	if version != 0 {
		options.Version = &version
	}
	request := c.request("GET", dc.Namespace, dc.Name).SubResource("log").VersionedParams(options, scheme.ParameterCodec)
	return logStreams{{Namespace: dc.Namespace, Name: dc.Name}: request}, nil
}
