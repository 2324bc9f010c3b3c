package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/backup"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the running cluster's objects, keys and registry",
		Long: `Save the running cluster's objects, keys and registry images in one file.

The contents of volumes are not saved. Whoever has the file has every Secret and
the administrator's key, so only you may read it.`,
		Example: "  slipway backup cluster.tar.gz",
		Args:    cobra.ExactArgs(1),
	}
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		// An older backup of that name stays until the new one is known to be whole.
		draft, err := os.CreateTemp(filepath.Dir(args[0]), filepath.Base(args[0])+".*")
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(draft.Name()) }()
		if err := errors.Join(control.Client{Dir: dir}.Backup(cmd.Context(), draft), draft.Sync(), draft.Close()); err != nil {
			return err
		}
		if err := backup.Verify(draft.Name()); err != nil {
			return err
		}
		if err := os.Rename(draft.Name(), args[0]); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Saved objects, keys and registry images in %s. The contents of volumes are not in it.\n", args[0])
		return nil
	})
}

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Make an empty data folder from a backup",
		Example: "  slipway restore cluster.tar.gz --data-dir ~/restored",
		Args:    cobra.ExactArgs(1),
	}
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		if err := embedded.Restore(cmd.Context(), args[0], dir); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Restored, with empty volumes. Start it with `sudo slipway up --data-dir %s`.\n", dir)
		return nil
	})
}
