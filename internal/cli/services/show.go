package services

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/binding"
	"github.com/slipway-project/slipway/internal/domain/shell"
)

// NewInstances returns instances.
func NewInstances(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "instances [NAME]",
		Short:             "List the project's service instances, with their bindings and the workloads that are bound",
		Example:           "  slipway instances\n  slipway instances db -o json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completion.ResourceNameCompletionFunc(f, "serviceinstances"),
	}
	return withSession(cmd, f, streams, showInstances)
}

func showInstances(ctx context.Context, s *session, args []string) error {
	name := append(args, "")[0]
	var instances sc.ServiceInstanceList
	var err error
	if name == "" {
		err = s.List(ctx, &instances, client.InNamespace(s.Namespace))
	} else {
		instances.Items = make([]sc.ServiceInstance, 1)
		err = s.Get(ctx, s.Key(name), &instances.Items[0])
	}
	if err != nil {
		return err
	}
	bindings, err := binding.List(ctx, s.Client, s.Namespace, name)
	if err != nil {
		return err
	}

	switch {
	case *s.output.OutputFormat != "":
		objects := []runtime.Object{&instances}
		for _, b := range bindings {
			objects = append(objects, b)
		}
		return connect.PrintList(s.output, s.Out, objects...)
	case len(instances.Items) == 0:
		fmt.Fprintln(s.ErrOut, `This project has no service instances; "slipway marketplace" shows what it can order.`)
		return nil
	}
	return s.printInstances(ctx, instances.Items, bindings)
}

func (s *session) printInstances(ctx context.Context, instances []sc.ServiceInstance, bindings []*sc.ServiceBinding) error {
	described := map[string][]string{}
	for _, b := range bindings {
		apps, err := binding.Apps(ctx, s.Client, b)
		if err != nil {
			return err
		}

		facts := []string{cmp.Or(b.Status.LastConditionState, "Pending")}
		for _, app := range apps {
			facts = append(facts, app.String())
		}
		described[b.Spec.InstanceRef.Name] = append(described[b.Spec.InstanceRef.Name], fmt.Sprintf("%s (%s)", b.Name, strings.Join(facts, ", ")))
	}

	offers, err := s.catalog(ctx)
	if err != nil {
		return err
	}
	table := printers.GetNewTabWriter(s.Out)
	row(table, "NAME", "CLASS", "PLAN", "STATUS", "BINDINGS")
	for _, instance := range instances {
		st := instance.Status
		className, planName := st.UserSpecifiedClassName, st.UserSpecifiedPlanName
		if o, plan := offerOf(offers, &instance); plan != nil {
			className, planName = nameOf(o.Class), nameOf(plan)
		}
		row(table, instance.Name, className, planName, cmp.Or(st.LastConditionState, "Pending"), strings.Join(described[instance.Name], "; "))
	}
	return table.Flush()
}

// NewCredentials returns credentials.
func NewCredentials(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "credentials BINDING",
		Short:             "Print a binding's credentials",
		Long:              "Print a binding's credentials as NAME=VALUE lines, quoted for a shell. With -o, print its Secret.",
		Example:           "  slipway credentials db",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completion.ResourceNameCompletionFunc(f, "servicebindings"),
	}
	return withSession(cmd, f, streams, showCredentials)
}

func showCredentials(ctx context.Context, s *session, args []string) error {
	name, b, secret := args[0], &sc.ServiceBinding{}, &corev1.Secret{}
	if err := s.Get(ctx, s.Key(name), b); err != nil {
		return err
	}
	if b.Status.ExternalID == "" {
		return fmt.Errorf(`binding %q has no credentials yet; "slipway describe servicebinding/%s" says why`, name, name)
	}
	if err := s.Get(ctx, s.Key(binding.SecretName(b)), secret); err != nil {
		return err
	}

	if *s.output.OutputFormat != "" {
		return s.print(secret)
	}
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		fmt.Fprintf(s.Out, "%s=%s\n", key, printers.EscapeTerminal(shell.Quote(string(secret.Data[key]))))
	}
	return nil
}
