package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/embedded/trust"
)

func newTrust() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Make this machine's browsers and tools trust the embedded cluster",
		Long: `Add the embedded cluster's authority to the system's certificate store and to those of your browsers.

The certificate that is added is valid for the cluster's own names only, so the cluster's key
cannot be used to pose as another site. The system's store is changed through sudo.`,
		Example: `  slipway trust
  slipway trust --undo

  # For one tool, or another machine
  slipway trust --print > slipway.crt`,
		Args: cobra.NoArgs,
	}
	undo := cmd.Flags().Bool("undo", false, "remove the authority again; the cluster need not exist any more")
	printOnly := cmd.Flags().Bool("print", false, "print the authority's certificate, and change nothing")
	kinds := cmd.Flags().StringSlice("store", []string{"browsers", "system"}, "the stores to change: browsers, system or both")
	cmd.MarkFlagsMutuallyExclusive("print", "undo")
	cmd.MarkFlagsMutuallyExclusive("print", "store")
	_ = cmd.RegisterFlagCompletionFunc("store", cobra.FixedCompletions([]string{"browsers", "system"}, cobra.ShellCompDirectiveNoFileComp))

	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		if *printOnly {
			authority, err := control.Client{Dir: dir}.Authority(ctx)
			_, printErr := out.Write(authority)
			return errors.Join(err, printErr)
		}

		stores, err := findStores(*kinds)
		if err != nil {
			return err
		}
		if *undo {
			return removeTrust(ctx, out, dir, stores)
		}
		return addTrust(ctx, out, dir, stores)
	})
}

func findStores(kinds []string) (stores []trust.Store, err error) {
	for _, kind := range kinds {
		find, known := map[string]func() ([]trust.Store, error){"browsers": trust.Browsers, "system": trust.System}[kind]
		if !known {
			return nil, fmt.Errorf("--store takes browsers and system, not %q", kind)
		}
		found, err := find()
		if err != nil {
			return nil, err
		}
		stores = append(stores, found...)
	}
	return stores, nil
}

func addTrust(ctx context.Context, out io.Writer, dir datadir.Dir, stores []trust.Store) error {
	if len(stores) == 0 {
		return errors.New("no browser has a certificate store in your home folder; start the browser once, and run this again")
	}
	authority, err := control.Client{Dir: dir}.Authority(ctx)
	if err != nil {
		return err
	}

	for _, store := range stores {
		if err := store.Add(ctx, trust.Name(dir), authority); err != nil {
			return fmt.Errorf("changing %s: %w", store, err)
		}
		fmt.Fprintf(out, "Added %s to %s\n", trust.Name(dir), store)
	}
	fmt.Fprintln(out, "Restart a browser that is running. `slipway trust --undo` removes the authority again.")
	return nil
}

// removeTrust goes on after a failure, so that one broken store leaves no other trusting.
func removeTrust(ctx context.Context, out io.Writer, dir datadir.Dir, stores []trust.Store) (failures error) {
	none := true
	for _, store := range stores {
		removed, err := store.Remove(ctx, trust.Name(dir))
		switch {
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("changing %s: %w", store, err))
		case removed:
			none = false
			fmt.Fprintf(out, "Removed %s from %s\n", trust.Name(dir), store)
		}
	}

	if none && failures == nil {
		fmt.Fprintf(out, "No store trusts the cluster in %s.\n", dir)
	}
	return failures
}
