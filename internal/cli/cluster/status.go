package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the embedded cluster's addresses and health",
		Long:  "Show the embedded cluster's addresses and the health of each component.\nIt fails if no cluster is running.",
		Example: `  slipway status
  slipway status -o json`,
		Args: cobra.NoArgs,
	}
	output := cmd.Flags().StringP("output", "o", "", "output format: json or yaml")
	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		show, known := map[string]func(io.Writer, control.Status) error{"": printTable, "json": printJSON, "yaml": printYAML}[*output]
		if !known {
			return errors.New("--output takes json or yaml")
		}
		status, err := control.Client{Dir: dir}.Status(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), status)
	})
}

func printJSON(out io.Writer, status control.Status) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(status)
}

func printYAML(out io.Writer, status control.Status) error {
	content, err := yaml.Marshal(status)
	if err == nil {
		_, err = out.Write(content)
	}
	return err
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
