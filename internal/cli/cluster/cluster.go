// Package cluster holds the commands that run and inspect the embedded cluster.
package cluster

import (
	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// Commands returns the commands that stand at the top level.
func Commands() []*cobra.Command {
	return []*cobra.Command{newUp(), newStatus(), newDown(), newDoctor(), newBackup(), newRestore(), newDiagnose(), newTrust()}
}

// WithDataDir gives cmd the --data-dir flag, and has it call run with that folder.
func WithDataDir(cmd *cobra.Command, run func(cmd *cobra.Command, dir datadir.Dir, args []string) error) *cobra.Command {
	path := cmd.Flags().String("data-dir", "", "the cluster's data folder (default $SLIPWAY_DATA_DIR, or ~/.slipway)")
	_ = cmd.MarkFlagDirname("data-dir")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := datadir.Resolve(*path)
		if err != nil {
			return err
		}
		return run(cmd, dir, args)
	}
	return cmd
}
