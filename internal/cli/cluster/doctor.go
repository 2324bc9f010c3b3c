package cluster

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that you can run the embedded cluster on this machine",
		Long: `Check that you can run the embedded cluster on this machine, and print the
command that mends each lack. It changes nothing, and fails if anything lacks.

Run it as you would run up: root needs less than an ordinary user does.`,
		Example: "  slipway doctor\n  sudo slipway doctor -o json",
		Args:    cobra.NoArgs,
	}
	output := cmd.Flags().StringP("output", "o", "", "output format: json or yaml")

	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		show, err := connect.ValuePrinter(*output, printChecks)
		if err != nil {
			return err
		}

		checks := embedded.Doctor(embedded.Options{Dir: dir})
		if err := show(cmd.OutOrStdout(), checks); err != nil {
			return err
		}
		if slices.ContainsFunc(checks, func(check embedded.Check) bool { return check.Problem != "" }) {
			return errors.New("`slipway up` cannot run a node here yet")
		}
		return nil
	})
}

func printChecks(out io.Writer, checks []embedded.Check) error {
	var fixes []string
	for _, check := range checks {
		if check.Problem == "" {
			fmt.Fprintf(out, "ok       %s\n", check.Name)
			continue
		}
		fmt.Fprintf(out, "LACKING  %s: %s\n", check.Name, check.Problem)
		if check.Fix != "" {
			fixes = append(fixes, check.Fix)
		}
	}

	if len(fixes) > 0 {
		fmt.Fprint(out, "\nTo mend this, run:\n\n")
	}
	for _, fix := range fixes {
		fmt.Fprintln(out, " ", fix)
	}
	return nil
}
