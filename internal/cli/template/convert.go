package template

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/sources"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/migration"
)

type convertOptions struct {
	genericiooptions.IOStreams

	files      []string
	output, to string
}

// NewConvert makes `slipway convert`.
func NewConvert(_ cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	o := &convertOptions{IOStreams: streams}
	cmd := &cobra.Command{
		Use:   "convert -f FILE [--to deployment]",
		Short: "Print a manifest with current API versions, or with Deployments in place of deployment configs",
		Long: "Print a manifest with current API versions, so that oc accepts it. Several objects are printed as one List.\n" +
			"Templates are left unprocessed. No cluster is needed.",
		Example: "  slipway convert -f old.yaml > new.yaml\n  slipway convert -f old.json | oc apply -f -\n" +
			"  slipway convert --to deployment -f template.yaml",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "a file, folder or URL, or - for standard input")
	cmd.Flags().StringVarP(&o.output, "output", "o", "yaml", "json or yaml")
	cmd.Flags().StringVar(&o.to, "to", "", `"deployment" turns deployment configs into Deployments`)
	_ = cmd.RegisterFlagCompletionFunc("to", cobra.FixedCompletions([]string{"deployment"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o *convertOptions) run(cmd *cobra.Command) error {
	printer, err := (&genericclioptions.JSONYamlPrintFlags{ShowManagedFields: true}).ToPrinter(o.output)
	switch {
	case err != nil:
		return fmt.Errorf("-o must be json or yaml, not %q", o.output)
	case len(o.files) == 0:
		return errors.New("name a file with -f")
	case o.to != "" && !strings.EqualFold(o.to, "deployment"):
		return fmt.Errorf("--to must be deployment, not %q", o.to)
	}

	var all []manifest.Object
	for _, name := range o.files {
		objects, err := read(cmd.Context(), o.IOStreams, name)
		if err != nil {
			return err
		}
		all = append(all, objects...)
	}
	if o.to != "" {
		if err := toDeployments(all, o.ErrOut); err != nil {
			return err
		}
	}

	switch len(all) {
	case 0:
		return fmt.Errorf("there are no objects in %s", sources.Label(strings.Join(o.files, ", ")))
	case 1: // `oc process` takes a template, and not a List of one.
		return printer.PrintObj(all[0].Unstructured, o.Out)
	}
	return printer.PrintObj(manifest.List(all), o.Out)
}

// toDeployments converts the configs among objects and inside their templates, in place.
func toDeployments(objects []manifest.Object, warnings io.Writer) error {
	for _, top := range objects {
		for _, obj := range append(manifest.TemplateObjects(top.Unstructured), top.Unstructured) {
			migration.Retarget(obj)
			if !migration.IsConfig(obj) {
				continue
			}

			deployment, differences, err := migration.ToDeployment(obj)
			if err != nil {
				return err
			}
			for _, difference := range differences {
				fmt.Fprintf(warnings, "Warning: dc/%s: %s\n", obj.GetName(), difference)
			}
			clear(obj.Object)
			maps.Copy(obj.Object, deployment.Object)
		}
	}
	return nil
}
