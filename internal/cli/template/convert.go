package template

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/sources"
	"github.com/slipway-project/slipway/internal/domain/manifest"
)

// NewConvert makes `slipway convert`.
func NewConvert(_ cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	var files []string
	var output string
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Print a manifest with current API versions",
		Long: "Print the objects of a manifest as one List, with current API versions, so that oc accepts it.\n" +
			"Templates are left unprocessed. No cluster is needed.",
		Example: "  slipway convert -f old.yaml > new.yaml\n  slipway convert -f old.json | oc apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			printer, err := (&genericclioptions.JSONYamlPrintFlags{ShowManagedFields: true}).ToPrinter(output)
			if err != nil {
				return fmt.Errorf("-o must be json or yaml, not %q", output)
			}
			if len(files) == 0 {
				return errors.New("name a file with -f")
			}
			var all []manifest.Object
			for _, name := range files {
				objects, err := read(cmd.Context(), streams, name)
				if err != nil {
					return err
				}
				all = append(all, objects...)
			}
			if len(all) == 0 {
				return fmt.Errorf("there are no objects in %s", sources.Label(strings.Join(files, ", ")))
			}
			return printer.PrintObj(manifest.List(all), streams.Out)
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "a file, folder or URL, or - for standard input")
	cmd.Flags().StringVarP(&output, "output", "o", "yaml", "json or yaml")
	return cmd
}
