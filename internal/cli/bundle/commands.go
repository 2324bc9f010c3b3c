package bundle

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/slipway-project/slipway/internal/cli/imagecmd"
	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/domain/shell"
)

const defaultBase = "openshift/apb-base:latest"

// author is what the commands share.
type author struct {
	factory cmdutil.Factory
	genericiooptions.IOStreams
	base, registry string
}

// New returns `bundle` and its subcommands.
func New(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	a := &author{factory: f, IOStreams: streams}
	cmd := &cobra.Command{Use: "bundle", Short: "Write, test and publish Ansible Playbook Bundles", Run: cmdutil.DefaultSubCommandRun(streams.ErrOut)}
	cmd.AddCommand(a.newInit(), a.newValidate(), a.newBuild(), a.newPush(), a.newTest())
	return cmd
}

func (a *author) newInit() *cobra.Command {
	return &cobra.Command{
		Use: "init FOLDER", Short: "Start a bundle that works as it is", Example: "  slipway bundle init greeter-apb", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := initFolder(args[0]); err != nil {
				return err
			}
			fmt.Fprintf(a.Out, "Made %s. Edit apb.yml and playbooks/, and then run `slipway bundle test %s`.\n", args[0], shell.Quote(args[0]))
			return nil
		},
	}
}

func (a *author) newValidate() *cobra.Command {
	return &cobra.Command{
		Use: "validate [FOLDER]", Short: "Check apb.yml, and that each action has a playbook", Example: "  slipway bundle validate greeter-apb", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			bundle, err := openFolder(args, a.ErrOut)
			if err == nil {
				fmt.Fprintf(a.Out, "%s is valid.\n", bundle.spec.Name)
			}
			return err
		},
	}
}

// withImage has cmd build the bundle's image, and then call use.
func (a *author) withImage(cmd *cobra.Command, use func(context.Context, *folder, v1.Image) error) *cobra.Command {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().StringVar(&a.base, "base", defaultBase, "the base image: a docker archive, or PROJECT/NAME:TAG in the cluster's registry")
	cmd.Flags().StringVar(&a.registry, "registry", "", "the registry's HOST:PORT, if the cluster does not publish one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		bundle, err := openFolder(args, a.ErrOut)
		if err != nil {
			return err
		}
		base, err := a.baseImage(cmd.Context())
		if err != nil {
			return fmt.Errorf("reading the base image %s: %w; `make images` assembles one", a.base, err)
		}
		image, err := bundle.image(base)
		if err != nil {
			return err
		}
		return use(cmd.Context(), bundle, image)
	}
	return cmd
}

func (a *author) baseImage(ctx context.Context) (v1.Image, error) {
	if _, err := os.Stat(a.base); err == nil || strings.HasSuffix(a.base, ".tar") {
		return tarball.ImageFromPath(a.base, nil)
	}
	return imagecmd.Fetch(ctx, a.factory, a.registry, a.base)
}

func (a *author) newBuild() *cobra.Command {
	cmd := &cobra.Command{Use: "build [FOLDER]", Short: "Write the bundle's image as an archive", Example: "  slipway bundle build greeter-apb --base apb-base.tar -o greeter.tar"}
	output := cmd.Flags().StringP("output", "o", "", "the archive to write (default NAME.tar)")
	return a.withImage(cmd, func(_ context.Context, bundle *folder, image v1.Image) error {
		file := cmp.Or(*output, bundle.spec.Name+".tar")
		if err := imagefile.WriteFile(file, "localhost/"+bundle.spec.Name+":latest", image); err != nil {
			return err
		}
		fmt.Fprintln(a.Out, "Wrote", file)
		return nil
	})
}

func (a *author) newPush() *cobra.Command {
	cmd := &cobra.Command{Use: "push [FOLDER]", Short: "Build the bundle, and offer it in the catalog", Example: "  slipway bundle push greeter-apb"}
	to := cmd.Flags().String("to", "", "where to push, as PROJECT/NAME:TAG (default openshift/NAME:latest)")
	return a.withImage(cmd, func(ctx context.Context, bundle *folder, image v1.Image) error {
		target := cmp.Or(*to, "openshift/"+bundle.spec.Name+":latest")
		if err := imagecmd.Push(ctx, a.factory, a.registry, target, image); err != nil {
			return err
		}
		fmt.Fprintf(a.Out, "Pushed %s. `slipway marketplace` shows it once the broker has read it.\n", target)
		return nil
	})
}
