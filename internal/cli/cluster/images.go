package cluster

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// NewImageList returns `image list`.
func NewImageList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the images that were loaded on the embedded node",
		Long:    "List the images from `slipway image load`. For those of the registry, use `slipway get imagestreams`.",
		Example: "  slipway image list\n  slipway image list -o json",
		Args:    cobra.NoArgs,
	}
	output := cmd.Flags().StringP("output", "o", "", "output format: json")
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		show, err := connect.ValuePrinter(*output, printImages)
		if err != nil || *output == "yaml" {
			return errors.New("--output takes json")
		}
		images, err := control.Client{Dir: dir}.ListImages(cmd.Context())
		if err != nil {
			return err
		}

		return show(cmd.OutOrStdout(), images)
	})
}

func printImages(out io.Writer, images []control.Image) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tSIZE\tAGE")
	for _, image := range images {
		fmt.Fprintf(table, "%s\t%.1f MiB\t%s\n", image.Name, float64(image.Size)/(1<<20), duration.HumanDuration(time.Since(image.Loaded)))
	}
	return table.Flush()
}

// NewImageUnload returns `image unload`.
func NewImageUnload() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unload NAME...",
		Short:   "Remove loaded images from the embedded node",
		Long:    "Remove images that `slipway image load` put on the node. Nothing else removes them.\nAn image that a pod runs is refused.",
		Example: "  slipway image unload localhost/app:1",
		Args:    cobra.MinimumNArgs(1),
	}
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, names []string) error {
		for _, name := range names {
			if err := (control.Client{Dir: dir}).UnloadImage(cmd.Context(), name); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Removed", name)
		}
		return nil
	})
}
