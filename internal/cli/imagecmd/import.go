package imagecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

type importOptions struct {
	genericiooptions.IOStreams
	policyFlags

	from                 string
	all, confirm, dryRun bool
}

// NewImport makes `slipway import-image`.
func NewImport(f cmdutil.Factory, io genericiooptions.IOStreams) *cobra.Command {
	o := &importOptions{IOStreams: io}
	cmd := &cobra.Command{
		Use:     "import-image STREAM[:TAG]",
		Short:   "Bring a stream's tag up to date with another registry",
		Example: "  slipway import-image db:16 --from registry.example.com/team/db:16 --confirm\n  slipway import-image db --all",
		Args:    cobra.ExactArgs(1),
		RunE:    connect.RunE(f, streamKind, o.run),
	}
	o.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "the image to import, if the tag does not name one yet")
	flags.BoolVar(&o.all, "all", false, "import every tag of the repository, or of the stream")
	flags.BoolVar(&o.confirm, "confirm", false, "create the stream if it does not exist")
	flags.BoolVar(&o.dryRun, "dry-run", false, "look the images up, and change nothing")
	return cmd
}

func (o *importOptions) run(cmd *cobra.Command, c *connect.Client, args []string) error {
	request, err := o.request(cmd.Context(), c, args[0])
	if err == nil {
		err = c.Create(cmd.Context(), request)
	}
	if err != nil {
		return err
	}
	return printImport(o.Out, request)
}

func (o *importOptions) request(ctx context.Context, c *connect.Client, arg string) (*imagev1.ImageStreamImport, error) {
	key, tag, err := streamTag(arg, c.Namespace)
	if err != nil {
		return nil, err
	}
	stream := &imagev1.ImageStream{}
	if err := c.Get(ctx, key, stream); apierrors.IsNotFound(err) && !o.confirm {
		return nil, fmt.Errorf("there is no image stream %s; pass --confirm and --from to create it", key)
	} else if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	request := &imagev1.ImageStreamImport{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	request.Spec.Import = !o.dryRun
	repository := cmp.Or(o.from, stream.Spec.DockerImageRepository)
	if o.all && repository != "" {
		request.Spec.Repository = &imagev1.RepositoryImportSpec{From: external(repository), ImportPolicy: o.imports, ReferencePolicy: o.referencePolicy()}
		return request, nil
	}
	for imagestream.Target(stream, tag) != "" { // The server allows no circle.
		tag = imagestream.Target(stream, tag)
	}
	if spec := imagestream.Spec(stream, tag); spec != nil && spec.From != nil && o.from != "" && o.from != spec.From.Name {
		return nil, fmt.Errorf("tag %s comes from %s; change that with `slipway tag`", tag, spec.From.Name)
	} else if o.from != "" && (spec == nil || spec.From == nil) {
		imagestream.SetSpec(stream, imagev1.TagReference{Name: tag, From: new(external(o.from))})
	} else if repository != "" && spec == nil {
		imagestream.SetSpec(stream, imagev1.TagReference{Name: tag, From: new(external(repository + ":" + tag))})
	}
	for _, spec := range stream.Spec.Tags {
		if spec.From == nil || spec.From.Kind != imagestream.KindDockerImage || !o.all && spec.Name != tag {
			continue
		}
		request.Spec.Images = append(request.Spec.Images, imagev1.ImageImportSpec{
			From: *spec.From, To: &corev1.LocalObjectReference{Name: spec.Name}, ReferencePolicy: o.referencePolicy(),
			ImportPolicy: imagev1.TagImportPolicy{
				Insecure: o.imports.Insecure || spec.ImportPolicy.Insecure, Scheduled: o.imports.Scheduled || spec.ImportPolicy.Scheduled,
				ImportMode: cmp.Or(o.imports.ImportMode, spec.ImportPolicy.ImportMode),
			},
		})
	}
	if len(request.Spec.Images) == 0 {
		return nil, fmt.Errorf("%s does not come from another registry; name its image with --from", arg)
	}
	return request, nil
}

func external(name string) corev1.ObjectReference {
	return corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: name}
}

func printImport(out io.Writer, result *imagev1.ImageStreamImport) (err error) {
	outcomes := result.Status.Images
	if repository := result.Status.Repository; repository != nil {
		if repository.Status.Status == metav1.StatusFailure {
			return errors.New(repository.Status.Message)
		}
		if outcomes = repository.Images; len(repository.AdditionalTags) > 0 {
			fmt.Fprintln(out, "Too many tags; these were left out:", strings.Join(repository.AdditionalTags, ", "))
		}
	}
	for _, outcome := range outcomes {
		if outcome.Image == nil {
			err = errors.Join(err, fmt.Errorf("tag %s: %s", outcome.Tag, outcome.Status.Message))
		} else {
			fmt.Fprintf(out, "%s:%s\t%s\n", result.Name, outcome.Tag, outcome.Image.DockerImageReference)
		}
	}
	return err
}
