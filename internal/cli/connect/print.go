package connect

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/kube/scheme"
)

// PrintList prints objects, and the items of lists, as one v1 List.
func PrintList(output *genericclioptions.PrintFlags, out io.Writer, objects ...runtime.Object) error {
	printer, err := output.ToPrinter()
	if err != nil {
		return err
	}
	list := manifest.List(nil)
	add := func(obj runtime.Object) error {
		item, err := Unstructured(obj)
		if err == nil {
			list.Items = append(list.Items, *item)
		}
		return err
	}
	for _, obj := range objects {
		if meta.IsListType(obj) {
			err = meta.EachListItem(obj, add)
		} else {
			err = add(obj)
		}
		if err != nil {
			return err
		}
	}
	return printer.PrintObj(list, out)
}

// Unstructured returns an object's fields, with its apiVersion and kind among them.
func Unstructured(obj runtime.Object) (*unstructured.Unstructured, error) {
	kind, err := apiutil.GVKForObject(obj, scheme.All())
	if err != nil {
		return nil, err
	}

	converted := &unstructured.Unstructured{}
	converted.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	converted.SetGroupVersionKind(kind)
	return converted, err
}

// Printer returns the printer that the flags of one of kubectl's commands ask for. The operation is the word that
// it prints after a name.
func Printer(cmd *cobra.Command, operation string, dryRun cmdutil.DryRunStrategy) (printers.ResourcePrinter, error) {
	output := genericclioptions.NewPrintFlags(operation).WithDefaultOutput(cmdutil.GetFlagString(cmd, "output"))
	output.OutputFlagSpecified = func() bool { return cmd.Flags().Changed("output") }
	output.JSONYamlPrintFlags.ShowManagedFields = cmdutil.GetFlagBool(cmd, "show-managed-fields")
	*output.TemplatePrinterFlags.TemplateArgument = cmdutil.GetFlagString(cmd, "template")
	*output.TemplatePrinterFlags.AllowMissingKeys = cmdutil.GetFlagBool(cmd, "allow-missing-template-keys")
	return cmdutil.PrintFlagsWithDryRunStrategy(output, dryRun).ToPrinter()
}

// ValuePrinter returns what prints a value that is no object in the format of --output.
func ValuePrinter[T any](format string, plain func(io.Writer, T) error) (func(io.Writer, T) error, error) {
	switch format {
	case "":
		return plain, nil
	case "json":
		return printJSON[T], nil
	case "yaml":
		return printYAML[T], nil
	}
	return nil, errors.New("--output takes json or yaml")
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printYAML[T any](out io.Writer, value T) error {
	content, err := yaml.Marshal(value)
	if err == nil {
		_, err = out.Write(content)
	}
	return err
}
