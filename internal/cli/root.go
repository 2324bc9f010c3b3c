// Package cli assembles the slipway command from its groups of subcommands.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/cli/cluster"
)

// Main runs the command line and returns the process's exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "OpenShift's developer platform on unmodified Kubernetes",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	image := &cobra.Command{Use: "image", Short: "Manage images"}
	image.AddCommand(cluster.NewImageLoad())
	root.AddCommand(cluster.Commands()...)
	root.AddCommand(image, newServe())
	return root
}
