package cluster

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"k8s.io/utils/exec"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// exitUnhealthy tells a cluster with problems from one that is not running, for which status exits with 1.
const exitUnhealthy = 2

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the embedded cluster's addresses and health",
		Long: `Show the embedded cluster's addresses and the health of each component.

It exits with 0 if all is well, and with 1 if no cluster is running. It exits
with 2 if a component is down or keeps crashing, the node is short of disk,
memory or process IDs, or an operator is degraded.`,
		Example: `  slipway status
  slipway status -o json`,
		Args: cobra.NoArgs,
	}
	output := cmd.Flags().StringP("output", "o", "", "output format: json or yaml")
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		show, err := connect.ValuePrinter(*output, printTable)
		if err != nil {
			return err
		}

		status, err := control.Client{Dir: dir}.Status(cmd.Context())
		if err != nil {
			return err
		}
		if err := show(cmd.OutOrStdout(), status); err != nil || status.Ready {
			return err
		}
		return exec.CodeExitError{Code: exitUnhealthy, Err: errors.New("\nThe cluster is not healthy:\n  " + strings.Join(status.Problems, "\n  "))}
	})
}

func printTable(out io.Writer, status control.Status) error {
	printAddresses(out, status)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nCOMPONENT\tHEALTHY\tRESTARTS\tMESSAGE")
	for _, part := range status.Components {
		fmt.Fprintf(table, "%s\t%t\t%d\t%s\n", part.Name, part.Healthy, part.Restarts, part.Message)
	}
	return table.Flush()
}

func printAddresses(out io.Writer, status control.Status) {
	for _, row := range [][2]string{
		{"Console", status.Console},
		{"API", status.API},
		{"Registry", status.Registry},
		{"Router", status.Router},
		{"Router, TLS", status.RouterTLS},
	} {
		if row[1] != "" {
			fmt.Fprintf(out, "  %-12s %s\n", row[0], row[1])
		}
	}
}
