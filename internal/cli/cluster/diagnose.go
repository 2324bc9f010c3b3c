package cluster

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/diagnose"
)

func newDiagnose() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diagnose FILE.tar.gz",
		Short: "Collect the embedded cluster's logs, events and objects, without its secrets",
		Long: `Collect the components' and the pods' logs, the events, the objects and the node's state in one file.

The file holds no Secret's value, token or key. Of a cluster that is partly or wholly
down it holds what can still be had, and the command says what is missing.`,
		Example: "  slipway diagnose diagnostics.tar.gz",
		Args:    cobra.ExactArgs(1),
	}
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		var gaps []string
		err := replaceFile(args[0], func(draft *os.File) (err error) {
			gaps, err = diagnose.Write(cmd.Context(), draft, dir)
			return err
		})
		if err != nil {
			return err
		}

		for _, gap := range gaps {
			fmt.Fprintln(cmd.ErrOrStderr(), "Could not collect", gap)
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Wrote", args[0])
		return nil
	})
}
