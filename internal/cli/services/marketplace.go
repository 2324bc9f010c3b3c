package services

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/planschema"
)

// NewMarketplace returns marketplace.
func NewMarketplace(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var broker string
	cmd := &cobra.Command{
		Use:   "marketplace [CLASS]",
		Short: "List the services on offer, or one's plans and parameters",
		Example: `  slipway marketplace
  slipway marketplace postgresql`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeOffers(f, streams, classChoices),
	}
	cmd.Flags().StringVar(&broker, "broker", "", "show only this broker's services")
	cmdutil.CheckErr(cmd.RegisterFlagCompletionFunc("broker", completeOffers(f, streams, brokerChoices)))

	return withSession(cmd, f, streams, func(ctx context.Context, s *session, args []string) error {
		offers, err := s.onOffer(ctx, broker)
		if err == nil && len(args) > 0 {
			var one offer
			one, err = findClass(offers, args[0])
			offers = []offer{one}
		}

		switch {
		case err != nil:
			return err
		case *s.output.OutputFormat != "":
			return connect.PrintList(s.output, s.Out, objectsOf(offers)...)
		case len(args) > 0:
			return printClass(s.Out, offers[0])
		case len(offers) == 0:
			fmt.Fprintln(s.ErrOut, errNoClasses)
			return nil
		}

		table := printers.GetNewTabWriter(s.Out)
		fmt.Fprintln(table, "CLASS\tPLANS\tBROKER\tDESCRIPTION")
		for _, o := range offers {
			row(table, nameOf(o.Class), planNames(o.Plans), o.Class.BrokerName(), fmt.Sprintf("%.100s", o.Class.OfferingSpec().Description))
		}
		return table.Flush()
	})
}

func objectsOf(offers []offer) (objects []runtime.Object) {
	for _, o := range offers {
		objects = append(objects, o.Class)
		for _, plan := range o.Plans {
			objects = append(objects, plan)
		}
	}
	return objects
}

// row prints cells, which hold a broker's words, on one line.
func row(out io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = printers.EscapeTerminal(strings.Join(strings.Fields(cell), " "))
	}
	fmt.Fprintln(out, strings.Join(cells, "\t"))
}

func printClass(out io.Writer, o offer) error {
	row(out, fmt.Sprintf("%s, from broker %s: %s", nameOf(o.Class), o.Class.BrokerName(), o.Class.OfferingSpec().Description))
	for _, plan := range o.Plans {
		spec := plan.PlanSpec()
		traits := "paid"
		if spec.Free {
			traits = "free"
		}
		if !planschema.Bindable(o.Class, plan) {
			traits += ", not bindable"
		}
		fmt.Fprintln(out)
		row(out, fmt.Sprintf("Plan %s (%s): %s", spec.ExternalName, traits, spec.Description))
		if err := cmp.Or(
			printParameters(out, "PARAMETER", readSchema(spec.InstanceCreateParameterSchema)),
			printParameters(out, "BIND PARAMETER", readSchema(spec.ServiceBindingCreateParameterSchema)),
		); err != nil {
			return err
		}
	}
	return nil
}

func printParameters(out io.Writer, heading string, schema parameterSchema) error {
	if len(schema.Properties) == 0 {
		return nil
	}
	table := printers.GetNewTabWriter(out)
	row(table, "", heading, "TYPE", "DEFAULT", "DESCRIPTION")
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		p := schema.Properties[name]
		kind, fallback := strings.Join(p.types(), "|"), literal(p.Default)
		if len(p.Enum) > 0 {
			var choices []string
			for _, choice := range p.Enum {
				choices = append(choices, literal(choice))
			}
			kind = strings.Join(choices, "|")
		}
		if p.Default == nil && slices.Contains(schema.Required, name) {
			fallback = "(required)"
		}
		row(table, "", name, kind, fallback, cmp.Or(p.Description, p.Title))
	}
	return table.Flush()
}

// literal shows a JSON value as it would be typed after -p.
func literal(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

func completeOffers(f cmdutil.Factory, streams genericiooptions.IOStreams, choices func(*cobra.Command, []offer) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		s, err := open(f, streams)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		offers, _ := s.onOffer(cmd.Context(), "") // Completion has no way to report an error.
		return choices(cmd, offers), cobra.ShellCompDirectiveNoFileComp
	}
}

func classChoices(_ *cobra.Command, offers []offer) (names []string) {
	for _, o := range offers {
		names = append(names, nameOf(o.Class))
	}
	return slices.Compact(names)
}

func planChoices(cmd *cobra.Command, offers []offer) (names []string) {
	o, _ := findClass(offers, cmdutil.GetFlagString(cmd, "class"))
	for _, plan := range o.Plans {
		names = append(names, nameOf(plan))
	}
	return names
}

func brokerChoices(_ *cobra.Command, offers []offer) (names []string) {
	for _, o := range offers {
		names = append(names, o.Class.BrokerName())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// completePlanChanges offers the plans that the named instance can change to.
func completePlanChanges(f cmdutil.Factory, streams genericiooptions.IOStreams) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		instance := &sc.ServiceInstance{}
		s, err := open(f, streams)
		if err != nil || len(args) == 0 || s.Get(cmd.Context(), s.Key(args[0]), instance) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}

		o, _, _ := s.ordered(cmd.Context(), instance) // Completion has no way to report an error.
		for _, plan := range o.Plans {
			if !withdrawn(plan) && canChange(o, instance, plan) == nil {
				names = append(names, nameOf(plan))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
