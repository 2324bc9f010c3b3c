// Package users holds the commands that manage accounts, and those that log in and out.
package users

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-project/slipway/internal/cli/cluster"
	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
)

// NewUser returns `user` and its subcommands.
func NewUser() *cobra.Command {
	cmd := &cobra.Command{Use: "user", Short: "Manage the embedded cluster's accounts", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return cmd.Help()
	}}
	cmd.AddCommand(
		newSetPassword(&cobra.Command{Use: "add NAME", Short: "Add a user", Example: "  slipway user add alice --password-stdin <password.txt"}, false),
		newSetPassword(&cobra.Command{Use: "passwd NAME", Short: "Change a user's password, which logs them out", Example: "  slipway user passwd developer"}, true),
		newRemove(), newList(), newImport(),
	)
	return cmd
}

// withAccounts has cmd call run with the accounts of the cluster in its data folder.
func withAccounts(cmd *cobra.Command, run func(context.Context, htpasswd.Store, []string) error) *cobra.Command {
	return cluster.WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		if _, err := (control.Client{Dir: dir}).Status(cmd.Context()); err != nil {
			return err
		}
		// The current context may be that of someone who has logged in.
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
			&clientcmd.ClientConfigLoadingRules{ExplicitPath: dir.Kubeconfig()}, &clientcmd.ConfigOverrides{CurrentContext: datadir.AdminContext}).ClientConfig()
		if err != nil {
			return err
		}
		kube, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		return run(cmd.Context(), htpasswd.Store{Kube: kube}, args)
	})
}

// change edits the accounts, and says what it did.
func change(cmd *cobra.Command, store htpasswd.Store, done string, edit func(htpasswd.Accounts) error) error {
	if err := store.Change(cmd.Context(), edit); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), done)
	return nil
}

// expect fails unless the user exists, or does not, as wanted.
func expect(accounts htpasswd.Accounts, name string, wanted bool) error {
	switch _, exists := accounts[name]; {
	case exists && !wanted:
		return fmt.Errorf("user %q %w; `slipway user passwd` changes a password", name, htpasswd.ErrExists)
	case !exists && wanted:
		return fmt.Errorf("user %q %w; `slipway user list` shows who does", name, htpasswd.ErrUnknown)
	}
	return nil
}

func newSetPassword(cmd *cobra.Command, exists bool) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the password from standard input instead of asking")
	return withAccounts(cmd, func(_ context.Context, store htpasswd.Store, args []string) error {
		name := args[0]
		if err := htpasswd.CheckName(name); err != nil {
			return err
		}
		password, err := readPassword(cmd, *fromStdin)
		if err != nil {
			return err
		}
		hash, err := htpasswd.Hash(password)
		if err != nil {
			return err
		}
		return change(cmd, store, fmt.Sprintf("User %s can log in with this password.", name), func(accounts htpasswd.Accounts) error {
			err := expect(accounts, name, exists)
			accounts[name] = hash
			return err
		})
	})
}

func readPassword(cmd *cobra.Command, fromStdin bool) (string, error) {
	if fromStdin {
		content, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 1024))
		return strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n"), err
	}
	stdin := int(os.Stdin.Fd())
	if !term.IsTerminal(stdin) {
		return "", errors.New("there is no terminal to ask for the password; pass --password-stdin")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Password: ")
	password, err := term.ReadPassword(stdin)
	fmt.Fprintln(cmd.ErrOrStderr())
	return string(password), err
}

func newRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a user, which logs them out", Example: "  slipway user remove alice", Args: cobra.ExactArgs(1)}
	return withAccounts(cmd, func(_ context.Context, store htpasswd.Store, args []string) error {
		done := fmt.Sprintf("User %s is removed. Their projects and roles stay, and would pass to a new user of that name.", args[0])
		return change(cmd, store, done, func(accounts htpasswd.Accounts) error {
			err := expect(accounts, args[0], true)
			delete(accounts, args[0])
			return err
		})
	})
}

func newList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the users", Example: "  slipway user list", Args: cobra.NoArgs}
	return withAccounts(cmd, func(ctx context.Context, store htpasswd.Store, _ []string) error {
		accounts, err := store.Read(ctx)
		for _, name := range accounts.Names() {
			fmt.Fprintln(cmd.OutOrStdout(), name)
		}
		return err
	})
}

func newImport() *cobra.Command {
	cmd := &cobra.Command{Use: "import FILE", Short: "Add the users of an htpasswd file with bcrypt hashes", Example: "  slipway user import users.htpasswd", Args: cobra.ExactArgs(1)}
	overwrite := cmd.Flags().Bool("overwrite", false, "give users who exist the file's passwords")
	return withAccounts(cmd, func(_ context.Context, store htpasswd.Store, args []string) error {
		content, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		text, err := manifest.Text(args[0], content)
		if err != nil {
			return err
		}
		imported, err := htpasswd.Parse(text)
		if err != nil {
			return fmt.Errorf("nothing is imported from %s:\n%w", args[0], err)
		}
		return change(cmd, store, fmt.Sprintf("Imported %d users.", len(imported)), func(accounts htpasswd.Accounts) error {
			for _, name := range imported.Names() {
				if hash, exists := accounts[name]; exists && hash != imported[name] && !*overwrite {
					return fmt.Errorf("nothing is imported: user %q %w with another password; pass --overwrite to replace it", name, htpasswd.ErrExists)
				}
			}
			maps.Copy(accounts, imported)
			return nil
		})
	})
}
