package cluster

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

func newDown() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop the embedded cluster",
		Example: `  # Stop, and keep everything for the next start
  slipway down

  # Stop, and delete every object, image and volume
  slipway down --purge`,
		Args: cobra.NoArgs,
	}
	purge := cmd.Flags().Bool("purge", false, "also remove the data folder")
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		_, noData := dir.Marker()
		wasRunning, err := embedded.Down(cmd.Context(), dir, *purge)
		if err != nil {
			return err
		}
		if wasRunning {
			fmt.Fprintln(cmd.OutOrStdout(), "The cluster has stopped.")
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "No cluster was running in %s.\n", dir)
		}
		if *purge && noData == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Its data in %s is removed.\n", dir)
		}
		return nil
	})
}
