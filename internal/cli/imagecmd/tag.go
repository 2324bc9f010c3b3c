// Package imagecmd holds the commands for image streams and the integrated registry, and new-app.
package imagecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	"github.com/openshift/library-go/pkg/image/reference"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

var streamKind = imagev1.GroupVersion.WithKind("ImageStream")

// streamTag reads [PROJECT/]STREAM[:TAG].
func streamTag(arg, project string) (client.ObjectKey, string, error) {
	rest := arg
	if before, after, found := strings.Cut(arg, "/"); found {
		project, rest = before, after
	}
	name, tag, _ := imageutil.SplitImageStreamTag(rest)
	if !imagestream.ValidName(project) || !imagestream.ValidName(name) || !imagestream.ValidTag(tag) {
		return client.ObjectKey{}, "", fmt.Errorf("%q is not of the form [PROJECT/]STREAM[:TAG]", arg)
	}
	return client.ObjectKey{Namespace: project, Name: name}, tag, nil
}

// policyFlags are those of a tag that is imported.
type policyFlags struct {
	imports    imagev1.TagImportPolicy
	references string
}

func (p *policyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&p.imports.Insecure, "insecure", false, "allow plain HTTP, and certificates that cannot be verified")
	flags.BoolVar(&p.imports.Scheduled, "scheduled", false, "import again every 15 minutes")
	flags.StringVar((*string)(&p.imports.ImportMode), "import-mode", "", "PreserveOriginal keeps a whole manifest list, and Legacy takes one of its images")
	flags.StringVar(&p.references, "reference-policy", "", "where pods pull from: source, or local for the integrated registry")
}

// referencePolicy leaves a value that it does not know for the server to refuse.
func (p *policyFlags) referencePolicy() imagev1.TagReferencePolicy {
	known := map[string]string{"source": "Source", "local": "Local"}
	return imagev1.TagReferencePolicy{Type: imagev1.TagReferencePolicyType(cmp.Or(known[p.references], p.references))}
}

type tagOptions struct {
	genericiooptions.IOStreams
	policyFlags

	source                   string
	remove, alias, reference bool
}

// NewTag makes `slipway tag`.
func NewTag(f cmdutil.Factory, io genericiooptions.IOStreams) *cobra.Command {
	o := &tagOptions{IOStreams: io}
	cmd := &cobra.Command{
		Use:   "tag SOURCE [PROJECT/]STREAM:TAG...",
		Short: "Point tags of image streams at an image",
		Example: "  slipway tag web:latest production/web:stable\n" +
			"  slipway tag --scheduled registry.example.com/team/db:16 db:16\n  slipway tag -d web:old",
		Args: cobra.MinimumNArgs(1),
		RunE: connect.RunE(f, streamKind, o.run),
	}
	o.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.source, "source", "", "what SOURCE is, if its form does not say: docker, istag or isimage")
	flags.BoolVarP(&o.remove, "delete", "d", false, "delete the tags that are named")
	flags.BoolVar(&o.alias, "alias", false, "follow SOURCE, a tag of the same stream, when it changes")
	flags.BoolVar(&o.reference, "reference", false, "name the image without importing it")
	for _, other := range []string{"source", "alias", "reference", "insecure", "scheduled", "import-mode", "reference-policy"} {
		cmd.MarkFlagsMutuallyExclusive("delete", other)
	}
	return cmd
}

func (o *tagOptions) run(cmd *cobra.Command, c *connect.Client, args []string) (err error) {
	ctx := cmd.Context()
	var from *corev1.ObjectReference
	if !o.remove {
		if len(args) < 2 {
			return errors.New("name a source, and at least one tag to point at it")
		}
		if from, err = o.from(ctx, c, args[0]); err != nil {
			return err
		}
		args = args[1:]
	}
	for _, arg := range args {
		key, name, err := streamTag(arg, c.Namespace)
		if err != nil {
			return err
		}
		tag := &imagev1.ImageStreamTag{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name + ":" + name}}
		if o.remove {
			if err := c.Delete(ctx, tag); err != nil {
				return err
			}
			fmt.Fprintf(o.Out, "Deleted tag %s:%s.\n", key, name)
			continue
		}
		if o.alias && (from.Kind != imagestream.KindTag || from.Namespace != key.Namespace || !strings.HasPrefix(from.Name, key.Name+":")) {
			return errors.New("an alias can only follow another tag of its own stream")
		}
		tag.Tag = &imagev1.TagReference{From: from, Reference: o.reference, ImportPolicy: o.imports, ReferencePolicy: o.referencePolicy()}
		if err = c.Update(ctx, tag.DeepCopy()); apierrors.IsNotFound(err) {
			err = c.Create(ctx, tag)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(o.Out, "Tag %s:%s set to %s.\n", key, name, from.Name)
	}
	return nil
}

// from pins a tag of a stream to the image that it has now, unless an alias is wanted.
func (o *tagOptions) from(ctx context.Context, c *connect.Client, source string) (*corev1.ObjectReference, error) {
	ref, err := reference.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%q is not the name of an image: %w", source, err)
	}
	project := cmp.Or(ref.Namespace, c.Namespace)
	switch {
	case o.source == "docker" || o.source == "" && (ref.Registry != "" || ref.Tag+ref.ID == ""):
		return &corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: source}, nil
	case o.source != "" && o.source != "istag" && o.source != "isimage":
		return nil, fmt.Errorf("--source is %q, and must be docker, istag or isimage", o.source)
	case ref.Registry != "":
		return nil, fmt.Errorf("%q is an image of a registry, not of a stream", source)
	case ref.ID != "":
		return &corev1.ObjectReference{Kind: imagestream.KindImage, Namespace: project, Name: ref.Name + "@" + ref.ID}, nil
	case o.alias:
		return &corev1.ObjectReference{Kind: imagestream.KindTag, Namespace: project, Name: imageutil.JoinImageStreamTag(ref.Name, ref.Tag)}, nil
	}
	var tag imagev1.ImageStreamTag
	if err := c.Get(ctx, client.ObjectKey{Namespace: project, Name: imageutil.JoinImageStreamTag(ref.Name, ref.Tag)}, &tag); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("project %s has no image %s; pass --source=docker if it is one of Docker Hub's", project, ref.NameString())
	} else if err != nil {
		return nil, err
	}
	if tag.Image.Name == "" {
		return &corev1.ObjectReference{Kind: imagestream.KindDockerImage, Name: tag.Image.DockerImageReference}, nil
	}
	return &corev1.ObjectReference{Kind: imagestream.KindImage, Namespace: project, Name: ref.Name + "@" + tag.Image.Name}, nil
}
