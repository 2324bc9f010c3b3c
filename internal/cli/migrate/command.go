// Package migrate is `slipway migrate`, which replaces a running deployment config with a Deployment.
//
// It uses only OpenShift's own APIs. Each step looks at the cluster to see whether it is done, so a run
// that was interrupted is finished by the next.
package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/spf13/cobra"
	kubeapps "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/slipway-project/slipway/internal/cli/connect"
)

type options struct {
	genericiooptions.IOStreams

	name           string
	dryRun, force  bool
	timeout, drain time.Duration

	client *connect.Client
}

// New makes `slipway migrate`.
func New(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	o := &options{IOStreams: streams}
	cmd := &cobra.Command{
		Use:   "migrate dc/NAME",
		Short: "Replace a running deployment config with a Deployment",
		Long: "Start a Deployment of the same name, wait until it is ready, and only then remove the config.\n" +
			"If the Deployment does not become ready, the config goes on serving. Run the command again to resume it.",
		Example:           "  slipway migrate dc/web --dry-run\n  slipway migrate dc/web",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completion.SpecifiedResourceTypeAndNameNoRepeatCompletionFunc(f, []string{"dc"}),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			kind, name, _ := strings.Cut(args[0], "/")
			kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
			if name == "" || !slices.Contains([]string{"dc", "deploymentconfig", "deploymentconfigs"}, kind) {
				return fmt.Errorf("name a deployment config as dc/NAME, not %q", args[0])
			}

			o.name = name
			if o.client, err = connect.NewClient(f, appsv1.GroupVersion.WithKind("DeploymentConfig")); err != nil {
				return err
			}
			return o.run(cmd.Context())
		},
	}

	flags := cmd.Flags()
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the Deployment and what would differ, and change nothing")
	flags.BoolVar(&o.force, "force", false, "go on although the config has hooks, or something else that a Deployment cannot do")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "how long each step may wait, such as for the Deployment to be ready")
	flags.DurationVar(&o.drain, "drain", 5*time.Second, "how long the old pods run on after their Services have let go of them")
	return cmd
}

func (o *options) run(ctx context.Context) error {
	for {
		var config appsv1.DeploymentConfig
		err := o.client.Get(ctx, o.client.Key(o.name), &config)
		if apierrors.IsNotFound(err) || err == nil && config.DeletionTimestamp != nil {
			return o.resumeRetiring(ctx)
		} else if err != nil {
			return err
		}

		p, err := o.plan(ctx, &config)
		if err != nil || o.dryRun {
			return err
		}
		if err := o.start(ctx, p); err != nil {
			return err
		}

		changed, err := o.handOver(ctx, p)
		if err != nil {
			return err
		}
		if !changed {
			return o.retire(ctx)
		}
		o.step("dc/%s has changed meanwhile, so the Deployment follows it", o.name)
	}
}

// resumeRetiring finishes a run that got as far as deleting the config.
func (o *options) resumeRetiring(ctx context.Context) error {
	var deployment kubeapps.Deployment
	err := o.client.Get(ctx, o.client.Key(o.name), &deployment)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case deployment.Annotations[originAnnotation] == "":
		return apierrors.NewNotFound(appsv1.Resource("deploymentconfigs"), o.name)
	case o.dryRun:
		o.step("dc/%s has been replaced; a real run would remove any of its pods that are left", o.name)
		return nil
	}
	return o.retire(ctx)
}

func (o *options) step(format string, args ...any) {
	fmt.Fprintf(o.ErrOut, "==> "+format+"\n", args...)
}
