package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/domain/shell"
	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/backup"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/kube/atomicfile"
)

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the running cluster, with its volumes and images",
		Long: `Save the running cluster's objects, keys, registry, volumes and loaded images in one file.

Pods that have a volume are paused for a moment, so that the objects and all volumes are saved
as of one instant. Whoever has the file has every Secret and the administrator's key, so only
you may read it.`,
		Example: "  slipway backup cluster.tar.gz",
		Args:    cobra.ExactArgs(1),
	}
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		var contents backup.Contents
		err := replaceFile(args[0], func(draft *os.File) (err error) {
			if err := (control.Client{Dir: dir}).Backup(cmd.Context(), draft); err != nil {
				return err
			}
			contents, err = backup.Verify(draft.Name())
			return err
		})
		if err != nil {
			return err
		}

		printContents(cmd.OutOrStdout(), "Saved", contents, "in "+args[0])
		return nil
	})
}

// replaceFile keeps an older file of that name until write has succeeded. The new one is the user's, and private.
func replaceFile(path string, write func(draft *os.File) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name a file to write", path)
	}
	return atomicfile.Fill(path, func(draft *os.File) error {
		return errors.Join(write(draft), draft.Sync(), datadir.GiveToUser(draft.Name()))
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
		contents, err := embedded.Restore(cmd.Context(), args[0], dir)
		if err != nil {
			return err
		}

		printContents(cmd.OutOrStdout(), "Restored", contents, "from "+args[0])
		fmt.Fprintf(cmd.OutOrStdout(), "Start the cluster with `slipway up --data-dir %s`, as root if the old one ran as root.\n", shell.Quote(string(dir)))
		return nil
	})
}

func printContents(out io.Writer, verb string, contents backup.Contents, where string) {
	volumes, images := count(contents.Volumes, "volume"), count(len(contents.Images), "loaded image")
	fmt.Fprintf(out, "%s the objects, the keys, the registry, the contents of %s and %s %s.\n", verb, volumes, images, where)
	for _, lack := range contents.Lacks {
		fmt.Fprintln(out, lack)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
