package cluster

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// NewImageLoad returns `image load`.
func NewImageLoad() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load FILE",
		Short: "Put a docker or OCI archive on the embedded node",
		Long: `Put the images of a docker or OCI archive, compressed or not, on the embedded
node, where pods find them without a pull. A FILE of - is standard input.
They stay there until "slipway image unload" removes them.

Kubernetes always pulls an image tagged latest. Use another tag, or set
imagePullPolicy: IfNotPresent.`,
		Example: `  slipway image load app.tar
  podman save localhost/app:1 | slipway image load -`,
		Args: cobra.ExactArgs(1),
	}
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		archive := cmd.InOrStdin()
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			archive = file
		}
		names, err := control.Client{Dir: dir}.LoadImage(cmd.Context(), archive)
		if err != nil {
			return fmt.Errorf("loading %s: %w", args[0], err)
		}
		for _, name := range names {
			fmt.Fprintln(cmd.OutOrStdout(), "Loaded", name)
		}
		return nil
	})
}
