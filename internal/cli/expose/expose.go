// Package expose is `slipway expose`: a route for a service, and a service for anything else.
package expose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	kubeexpose "k8s.io/kubectl/pkg/cmd/expose"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
)

var (
	routeFlags   = []string{"hostname", "path", "tls"}
	serviceFlags = []string{"type", "protocol", "selector", "cluster-ip", "external-ip", "load-balancer-ip", "session-affinity", "overrides", "save-config"}
)

// New makes the command, on top of kubectl's.
func New(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := kubeexpose.NewCmdExposeService(f, streams)
	cmd.Use = "expose (TYPE/NAME | TYPE NAME) [flags]"
	cmd.Short = "Give a service a route, or a workload a service"
	cmd.Long = "Make a route to a service, so that it can be reached from outside the cluster.\nFor a deployment config, a deployment or a pod, make a service."
	cmd.Example = "  slipway expose dc/web --port 8080\n  slipway expose service/web\n  slipway expose service/web --hostname shop.example.com --path /cart --tls edge"
	cmd.Flags().String("hostname", "", "the route's host; by default one is generated")
	cmd.Flags().String("path", "", "serve only the paths under this one")
	cmd.Flags().String("tls", "", "edge or passthrough; plain HTTP is then redirected")
	makeService := cmd.Run
	cmd.Run = nil
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		words := strings.Fields(strings.ReplaceAll(strings.Join(args, " "), "/", " "))
		if len(words) == 0 || !slices.Contains([]string{"svc", "service", "services"}, strings.ToLower(words[0])) || cmd.Flags().Changed("type") {
			if name := firstGiven(cmd.Flags(), routeFlags); name != "" {
				return fmt.Errorf("--%s is for a route: expose the workload first, and then its service", name)
			}
			makeService(cmd, args)
			return nil
		}
		if name := firstGiven(cmd.Flags(), serviceFlags); name != "" {
			return fmt.Errorf("--%s does not apply to a route", name)
		}
		if len(words) != 2 {
			return fmt.Errorf("name one service, as in service/web, not %q", strings.Join(args, " "))
		}
		return makeRoute(cmd.Context(), f, streams, cmd, words[1])
	}
	return cmd
}

func firstGiven(flags *pflag.FlagSet, names []string) string {
	if i := slices.IndexFunc(names, flags.Changed); i >= 0 {
		return names[i]
	}
	return ""
}

func makeRoute(ctx context.Context, f cmdutil.Factory, streams genericiooptions.IOStreams, cmd *cobra.Command, name string) error {
	dryRun, err := cmdutil.GetDryRunStrategy(cmd)
	if err != nil {
		return err
	}
	printer, err := connect.Printer(cmd, "exposed", dryRun)
	if err != nil {
		return err
	}
	c, err := connect.NewClient(f, corev1.SchemeGroupVersion.WithKind("Service"))
	if err != nil {
		return err
	}

	service := &corev1.Service{}
	if err := c.Get(ctx, c.Key(name), service); err != nil {
		return err
	}
	flag := func(name string) string { return cmdutil.GetFlagString(cmd, name) }
	route, err := routeTo(service, flag)
	if err != nil {
		return err
	}
	obj, err := connect.Unstructured(route)
	if err != nil {
		return err
	}

	if dryRun != cmdutil.DryRunClient {
		opts := &client.CreateOptions{FieldManager: flag("field-manager")}
		if dryRun == cmdutil.DryRunServer {
			opts.DryRun = []string{metav1.DryRunAll}
		}
		obj.SetNamespace(c.Namespace)
		if err := c.Create(ctx, obj, opts); err != nil {
			return err
		}
	}

	if flag("output") != "" || flag("template") != "" || dryRun != cmdutil.DryRunNone {
		return printer.PrintObj(obj, streams.Out)
	}
	host, _, _ := unstructured.NestedString(obj.Object, "spec", "host")
	fmt.Fprintf(streams.Out, "route.route.openshift.io/%s exposed at %s%s\n", obj.GetName(), host, route.Spec.Path)
	return nil
}
