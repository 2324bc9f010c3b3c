package deployconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/resource"
	kuberollout "k8s.io/kubectl/pkg/cmd/rollout"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/scheme"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/slipway-project/slipway/internal/feature/apps/rollout"
	"github.com/slipway-project/slipway/internal/kube/backoff"
)

// NewRollout returns kubectl's rollout, with latest, cancel and retry added.
func NewRollout(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := kuberollout.NewCmdRollout("slipway", f, streams)
	cmd.Short = "Start, follow, undo, pause and cancel rollouts"
	cmd.Long = "Manage the rollouts of deployment configs, Deployments, DaemonSets and StatefulSets."
	cmd.Example = `  # Roll out a deployment config, and wait for the result
  slipway rollout latest dc/web
  slipway rollout status dc/web

  # Go back to the revision before
  slipway rollout undo dc/web`
	for _, sub := range cmd.Commands() {
		sub.Example = fmt.Sprintf("  # For a deployment config\n  slipway rollout %s dc/web\n\n%s", sub.Name(), sub.Example)
		sub.ValidArgsFunction = completion.SpecifiedResourceTypeAndNameCompletionFunc(f, []string{"deploymentconfig", "deployment", "daemonset", "statefulset"})
	}

	var again bool
	latest := action{
		name: "latest", short: "Start a new rollout of a deployment config", done: "rolled out", instead: "restart",
		run: func(ctx context.Context, c *configs, dc *appsv1.DeploymentConfig) (*appsv1.DeploymentConfig, error) {
			if dc.Spec.Paused {
				return nil, errPaused(dc)
			}
			request := &appsv1.DeploymentRequest{Name: dc.Name, Latest: !again, Force: true}
			return receive(ctx, c.request("POST", dc.Namespace, dc.Name).SubResource("instantiate").Body(request))
		},
	}.command(f, streams)
	latest.Long = "Start a new rollout of a deployment config, with the newest images of its triggers. It supersedes an unfinished one."
	latest.Flags().BoolVar(&again, "again", false, "keep the images that the config has now")
	cmd.AddCommand(latest,
		action{name: "cancel", short: "Stop a deployment config's rollout, and return to the last good revision", done: "cancelling", instead: "undo", run: cancel}.command(f, streams),
		action{name: "retry", short: "Try a deployment config's failed rollout again", done: "retried", instead: "restart", run: tryAgain}.command(f, streams))
	return cmd
}

// An action is a rollout command that only deployment configs have.
type action struct {
	name, short, done string
	// instead is the nearest command for other workloads.
	instead string
	run     func(context.Context, *configs, *appsv1.DeploymentConfig) (*appsv1.DeploymentConfig, error)
}

func (a action) command(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var files resource.FilenameOptions
	output := genericclioptions.NewPrintFlags(a.done).WithTypeSetter(scheme.Scheme)
	cmd := &cobra.Command{
		Use:               a.name + " (dc/NAME | NAME | -f FILE)",
		Short:             a.short,
		Example:           "  slipway rollout " + a.name + " dc/web",
		ValidArgsFunction: completion.SpecifiedResourceTypeAndNameCompletionFunc(f, []string{"deploymentconfig"}),
		RunE: func(cmd *cobra.Command, args []string) error {
			printer, err := output.ToPrinter()
			if err != nil {
				return err
			}
			c, err := newConfigs(f)
			if err != nil {
				return err
			}
			return a.visit(f, &files, args, func(dc *appsv1.DeploymentConfig) error {
				if dc, err = a.run(cmd.Context(), c, dc); err != nil {
					return err
				}
				return printer.PrintObj(dc, streams.Out)
			})
		},
	}
	output.AddFlags(cmd)
	cmdutil.AddFilenameOptionFlags(cmd, &files, "that names the deployment config")
	return cmd
}

func (a action) visit(f cmdutil.Factory, files *resource.FilenameOptions, args []string, visit func(*appsv1.DeploymentConfig) error) error {
	namespace, explicit, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return err
	}
	builder := f.NewBuilder().WithScheme(scheme.Scheme, scheme.Scheme.PrioritizedVersionsAllGroups()...).
		NamespaceParam(namespace).DefaultNamespace().FilenameParam(explicit, files).ContinueOnError().Latest().Flatten()
	if len(args) == 1 {
		builder = builder.ResourceNames("deploymentconfigs.apps.openshift.io", args...)
	} else {
		builder = builder.ResourceTypeOrNameArgs(false, args...)
	}
	return builder.Do().Visit(func(info *resource.Info, err error) error {
		if err != nil {
			return err
		}
		dc, ok := info.Object.(*appsv1.DeploymentConfig)
		if !ok {
			return fmt.Errorf(`"rollout %s" is for deployment configs; for %s, see "slipway rollout %s"`, a.name, info.ObjectName(), a.instead)
		}
		return visit(dc)
	})
}

func cancel(ctx context.Context, c *configs, dc *appsv1.DeploymentConfig) (*appsv1.DeploymentConfig, error) {
	return dc, backoff.OnConflict(func() error {
		_, history, err := c.load(ctx, dc.Namespace, dc.Name)
		if err != nil {
			return err
		}
		unfinished := slices.DeleteFunc(history, (*rollout.Revision).Finished)
		if len(unfinished) == 0 {
			return fmt.Errorf("deployment config %q has no rollout in progress", dc.Name)
		}
		for _, r := range unfinished {
			if err := c.annotate(ctx, r, map[string]*string{
				appsv1.DeploymentCancelledAnnotation:    new("true"),
				appsv1.DeploymentStatusReasonAnnotation: new("cancelled by the user"),
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

func tryAgain(ctx context.Context, c *configs, dc *appsv1.DeploymentConfig) (*appsv1.DeploymentConfig, error) {
	if dc.Spec.Paused {
		return nil, errPaused(dc)
	}
	err := backoff.OnConflict(func() error {
		current, history, err := c.load(ctx, dc.Namespace, dc.Name)
		if err != nil {
			return err
		}
		dc = current
		latest, err := find(history, dc.Status.LatestVersion)
		if err != nil || !latest.Failed() {
			return fmt.Errorf(`the latest rollout of %q has not failed; "slipway rollout latest dc/%s" starts a new one`, dc.Name, dc.Name)
		}
		return c.annotate(ctx, latest, map[string]*string{
			appsv1.DeploymentStatusAnnotation:       new(string(appsv1.DeploymentStatusNew)),
			appsv1.DeploymentCancelledAnnotation:    nil,
			appsv1.DeploymentStatusReasonAnnotation: nil,
		})
	})
	if err != nil {
		return nil, err
	}
	// A retry leaves the config's generation alone, so until the controller has
	// noticed it, `rollout status` would report the old failure.
	failure := appsutil.GetDeploymentCondition(dc.Status, appsv1.DeploymentProgressing)
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		current, err := receive(ctx, c.request("GET", dc.Namespace, dc.Name))
		if err != nil {
			return false, err
		}
		dc = current
		now := appsutil.GetDeploymentCondition(dc.Status, appsv1.DeploymentProgressing)
		return failure == nil || now == nil || failure.Status != corev1.ConditionFalse || !equality.Semantic.DeepEqual(now, failure), nil
	})
	if wait.Interrupted(err) {
		err = nil // The retry is stored all the same.
	}
	return dc, err
}

// annotate fails with a conflict if the revision has changed since it was read. A nil value removes its key.
func (c *configs) annotate(ctx context.Context, r *rollout.Revision, annotations map[string]*string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": r.ResourceVersion, "annotations": annotations}})
	if err == nil {
		_, err = c.kube.CoreV1().ReplicationControllers(r.Namespace).Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
