package imagecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	templatev1 "github.com/openshift/api/template/v1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/cli/template"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/domain/templating"
)

type newApp struct {
	genericiooptions.IOStreams

	c                             *connect.Client
	print                         *genericclioptions.PrintFlags
	image, stream, template, file string
	name, labels                  string
	env, params, paramFiles       []string
	asConfig, insecure, dryRun    bool

	// messages are those of the templates that were processed.
	messages []string
}

// NewApp makes `slipway new-app`.
func NewApp(f cmdutil.Factory, io genericiooptions.IOStreams) *cobra.Command {
	o := &newApp{IOStreams: io, print: genericclioptions.NewPrintFlags("")}
	cmd := &cobra.Command{
		Use:   "new-app (STREAM | TEMPLATE | IMAGE | -f FILE) [NAME=VALUE]...",
		Short: "Create an application from an image, a stream, a template or a file",
		Long: "Create an application. A name is looked for among the streams and then the templates of this project, " +
			"then among those of the project openshift, and last as an image of another registry.",
		Example: "  slipway new-app web\n  slipway new-app registry.example.com/team/api:2 -e MODE=test\n  slipway new-app -f template.yaml -p NAME=shop",
		RunE: connect.RunE(f, streamKind, func(cmd *cobra.Command, c *connect.Client, args []string) error {
			o.c = c
			return o.run(cmd.Context(), args)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.image, "image", "", "an image of another registry")
	flags.StringVarP(&o.stream, "image-stream", "i", "", "a stream, as [PROJECT/]STREAM[:TAG]")
	flags.StringVar(&o.template, "template", "", "a stored template, as [PROJECT/]NAME")
	flags.StringVarP(&o.file, "file", "f", "", "a file, folder or URL of templates or other objects, or - for standard input")
	flags.StringVar(&o.name, "name", "", "the name of the objects that are made for an image")
	flags.StringVarP(&o.labels, "labels", "l", "", "labels for every object, as KEY=VALUE,...")
	flags.StringArrayVarP(&o.env, "env", "e", nil, "an environment variable for an image, as NAME=VALUE")
	flags.StringArrayVarP(&o.params, "param", "p", nil, "a template parameter, as NAME=VALUE")
	flags.StringArrayVar(&o.paramFiles, "param-file", nil, "a file of NAME=VALUE lines, which -p overrides")
	flags.BoolVar(&o.asConfig, "as-deployment-config", false, "make a DeploymentConfig instead of a Deployment")
	flags.BoolVar(&o.insecure, "insecure-registry", false, "allow plain HTTP, and certificates that cannot be verified")
	flags.BoolVar(&o.dryRun, "dry-run", false, "have the cluster check the objects, and create nothing")
	flags.StringVarP(o.print.OutputFormat, "output", "o", "", "print the objects as json, yaml or name instead of creating them")
	return cmd
}

func (o *newApp) run(ctx context.Context, args []string) error {
	var names []string
	for _, arg := range args {
		if strings.Contains(arg, "=") {
			o.env = append(o.env, arg)
		} else {
			names = append(names, arg)
		}
	}
	given := slices.DeleteFunc(append(names, o.image, o.stream, o.template, o.file), func(s string) bool { return s == "" })
	if len(given) != 1 {
		return errors.New("name one image, stream, template or file")
	}
	extra, err := labels.ConvertSelectorToLabelsMap(o.labels)
	if err != nil {
		return fmt.Errorf("--labels: %w", err)
	}
	objects, err := o.objects(ctx, given[0])
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if len(extra) > 0 {
			obj.SetLabels(labels.Merge(obj.GetLabels(), extra))
		}
	}
	if *o.print.OutputFormat == "" {
		return o.create(ctx, objects)
	}
	printer, err := o.print.ToPrinter()
	if err != nil {
		return err
	}
	return printer.PrintObj(manifest.List(objects), o.Out)
}

// sourceCode matches a URL, BUILDER~SOURCE, a git address and a folder's path. No image has such a name.
var sourceCode = regexp.MustCompile(`://|~|^git@|\.git$|^[./]`)

func (o *newApp) objects(ctx context.Context, name string) ([]manifest.Object, error) {
	guess := o.image+o.stream+o.template+o.file == ""
	if info, err := os.Stat(name); o.file != "" || guess && err == nil && info.Mode().IsRegular() && strings.Contains(name, ".") {
		return o.fromFile(ctx, name)
	}
	if guess && sourceCode.MatchString(name) {
		return nil, errors.New("this looks like source code; use `slipway deploy FOLDER` for a folder, or `oc new-app` for a git repository")
	}
	for _, project := range []string{o.c.Namespace, imagestream.SharedProject} {
		key, tag, err := streamTag(name, project)
		if err != nil {
			break
		}
		if found := (&imagev1.ImageStream{}); guess || o.stream != "" {
			if err := o.c.Get(ctx, key, found); err == nil {
				return o.fromStream(ctx, found, tag)
			} else if !absent(err) {
				return nil, err
			}
		}
		if found := (&templatev1.Template{}); guess && !strings.Contains(name, ":") || o.template != "" {
			if err := o.c.Get(ctx, key, found); err == nil {
				return o.fromTemplate(ctx, found)
			} else if !absent(err) {
				return nil, err
			}
		}
	}
	if o.stream+o.template != "" {
		return nil, fmt.Errorf("%q was not found in project %s or %s", name, o.c.Namespace, imagestream.SharedProject)
	}
	return o.fromImage(ctx, name)
}

// absent includes a refusal, since TEAM/NAME may as well be an image of Docker Hub.
func absent(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }

func (o *newApp) fromFile(ctx context.Context, name string) ([]manifest.Object, error) {
	objects, err := template.Expand(ctx, o.IOStreams, name, func(t *templatev1.Template) ([]manifest.Object, error) { return o.fromTemplate(ctx, t) })
	if err == nil && len(o.messages) == 0 && len(o.params)+len(o.paramFiles) > 0 {
		err = fmt.Errorf("%s holds no template to take parameters", name)
	}
	return objects, cmp.Or(err, o.refuseImageFlags())
}

func (o *newApp) refuseImageFlags() error {
	if len(o.env) > 0 || o.name != "" || o.asConfig || o.insecure {
		return errors.New("variables, --name, --as-deployment-config and --insecure-registry are for images; a template takes -p NAME=VALUE")
	}
	return nil
}

func (o *newApp) fromTemplate(ctx context.Context, t *templatev1.Template) ([]manifest.Object, error) {
	values, err := template.Values(ctx, o.IOStreams, o.paramFiles, o.params)
	if err := cmp.Or(err, o.refuseImageFlags(), templating.Set(t, values)); err != nil {
		return nil, err
	}
	objects, err := templating.Objects(t)
	o.messages = append(o.messages, strings.TrimSpace(t.Message))
	return objects, err
}

// create goes on after a failure, so that one run reports all that is wrong.
func (o *newApp) create(ctx context.Context, objects []manifest.Object) (err error) {
	options, suffix := &client.CreateOptions{}, ""
	if o.dryRun {
		options.DryRun, suffix = []string{metav1.DryRunAll}, " (dry run)"
	}
	for _, obj := range objects {
		name := strings.ToLower(obj.GroupVersionKind().GroupKind().String()) + "/" + obj.GetName()
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), o.c.Namespace))
		obj.SetResourceVersion("")
		if failed := o.c.Create(ctx, obj.Unstructured, options); meta.IsNoMatchError(failed) {
			err = errors.Join(err, fmt.Errorf("%s: the cluster does not serve %s", name, obj.GetAPIVersion()))
		} else if failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failed))
		} else {
			fmt.Fprintf(o.Out, "%s created%s\n", name, suffix)
		}
	}
	if err != nil { // As plain text: of an API error, only the first would be printed.
		return errors.New(err.Error())
	}
	if message := strings.TrimSpace(strings.Join(o.messages, "\n")); message != "" {
		fmt.Fprintf(o.Out, "\n%s\n", message)
	}
	return nil
}
