package template

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	templatev1 "github.com/openshift/api/template/v1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/cli/sources"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/templating"
)

var templateKind = templatev1.GroupVersion.WithKind("Template")

type processOptions struct {
	genericiooptions.IOStreams

	factory              cmdutil.Factory
	print                *genericclioptions.PrintFlags
	file, labels         string
	params, paramFiles   []string
	list, local, lenient bool
}

// NewProcess makes `slipway process`.
func NewProcess(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	o := &processOptions{IOStreams: streams, factory: f, print: genericclioptions.NewPrintFlags("").WithDefaultOutput("json")}
	cmd := &cobra.Command{
		Use:   "process (TEMPLATE | PROJECT//TEMPLATE | -f FILE) [-p NAME=VALUE]...",
		Short: "Fill in a template's parameters and print its objects",
		Long:  "Fill in a template's parameters and print its objects as one List. A template in a file needs no cluster.",
		Example: "  slipway process -f template.yaml --parameters\n" +
			"  slipway process -f template.yaml -p NAME=web | slipway apply -f -\n" +
			"  slipway process openshift//postgresql --param-file prod.env -o yaml",
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.file, "filename", "f", "", "the template's file or URL, or - for standard input")
	flags.StringArrayVarP(&o.params, "param", "p", nil, "a parameter's value, as NAME=VALUE")
	flags.StringArrayVar(&o.paramFiles, "param-file", nil, "a file of NAME=VALUE lines, which -p overrides")
	flags.StringVarP(&o.labels, "labels", "l", "", "labels for every object, as KEY=VALUE,...")
	flags.BoolVar(&o.list, "parameters", false, "list the template's parameters instead")
	flags.BoolVar(&o.local, "local", false, "never contact the cluster")
	flags.BoolVar(&o.lenient, "ignore-unknown-parameters", false, "allow values for parameters that the template does not have")
	o.print.AddFlags(cmd)
	return cmd
}

func (o *processOptions) run(ctx context.Context, args []string) error {
	printer, err := o.print.ToPrinter()
	if err != nil {
		return err
	}
	var names []string
	for _, arg := range args {
		if strings.Contains(arg, "=") {
			o.params = append(o.params, arg)
		} else {
			names = append(names, arg)
		}
	}
	template, err := o.load(ctx, names)
	if err != nil {
		return err
	}
	if o.list {
		return printParameters(o.Out, template)
	}
	values, err := Values(ctx, o.IOStreams, o.paramFiles, o.params)
	if err != nil {
		return err
	}
	if err := templating.Set(template, values); err != nil && !o.lenient {
		return err
	}
	extra, err := labels.ConvertSelectorToLabelsMap(o.labels)
	if err != nil {
		return fmt.Errorf("--labels: %w", err)
	}
	if len(extra) > 0 {
		template.ObjectLabels = labels.Merge(template.ObjectLabels, extra)
	}
	objects, err := templating.Objects(template)
	if err != nil {
		return fmt.Errorf("template %q: %w", template.Name, err)
	}
	return printer.PrintObj(manifest.List(objects), o.Out)
}

func (o *processOptions) load(ctx context.Context, names []string) (*templatev1.Template, error) {
	switch {
	case o.file != "" && len(names) == 0:
		return o.fromFile(ctx)
	case o.file != "" || len(names) != 1:
		return nil, errors.New("name one template, or give its file with -f")
	case o.local:
		return nil, errors.New("--local needs the template's file, given with -f")
	}
	// The forms are NAME, template/NAME, PROJECT//NAME and PROJECT/template/NAME.
	parts := strings.Split(names[0], "/")
	if kind := parts[max(0, len(parts)-2)]; len(parts) > 3 || len(parts) > 1 && kind != "" && !strings.HasPrefix(kind, "template") {
		return nil, fmt.Errorf("%q is not a template's name; write PROJECT//NAME for one in another project, or -f for a file", names[0])
	}
	c, err := connect.NewClient(o.factory, templateKind)
	if err != nil {
		return nil, err
	}

	key, template := c.Key(parts[len(parts)-1]), &templatev1.Template{}
	if len(parts) == 3 {
		key.Namespace = parts[0]
	}
	return template, c.Get(ctx, key, template)
}

func (o *processOptions) fromFile(ctx context.Context) (*templatev1.Template, error) {
	objects, err := read(ctx, o.IOStreams, o.file)
	if err != nil {
		return nil, err
	}
	if len(objects) != 1 {
		return nil, fmt.Errorf("%s holds %d objects, and process takes one Template", sources.Label(o.file), len(objects))
	}
	fault := &manifest.Error{File: sources.Label(o.file), Line: objects[0].Line, Message: fmt.Sprintf("this is a %s, not a Template", objects[0].GetKind())}
	if objects[0].GroupVersionKind() != templateKind {
		return nil, fault
	}
	template, err := decode(objects[0].Unstructured)
	if err != nil {
		fault.Message = err.Error()
		return nil, fault
	}
	return template, nil
}

func decode(obj *unstructured.Unstructured) (*templatev1.Template, error) {
	raw, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	template := &templatev1.Template{}
	var mismatch *json.UnmarshalTypeError
	if err = json.Unmarshal(raw, template); errors.As(err, &mismatch) {
		err = fmt.Errorf("in this Template, %s must be a %s, not a %s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	}
	return template, err
}

func printParameters(out io.Writer, template *templatev1.Template) error {
	table := printers.GetNewTabWriter(out)
	fmt.Fprintln(table, "NAME\tREQUIRED\tVALUE\tDESCRIPTION")
	oneLine := func(s string) string { return printers.EscapeTerminal(strings.Join(strings.Fields(s), " ")) }
	for _, p := range template.Parameters {
		value := p.Value
		if value == "" && p.Generate != "" {
			value = "generated from " + p.From
		}
		fmt.Fprintf(table, "%s\t%t\t%s\t%s\n", oneLine(p.Name), p.Required, oneLine(value), oneLine(p.Description))
	}
	return table.Flush()
}
