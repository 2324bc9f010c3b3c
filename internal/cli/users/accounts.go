// Package users holds the commands that manage accounts, and those that log in and out.
package users

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-project/slipway/internal/domain/manifest"
	"github.com/slipway-project/slipway/internal/feature/auth/accounts"
	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
)

// NewUser returns `user` and its subcommands.
func NewUser() *cobra.Command {
	cmd := &cobra.Command{Use: "user", Short: "Manage the embedded cluster's accounts", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return cmd.Help()
	}}
	cmd.AddCommand(newAdd(), newPasswd(), newRemove(), newList(), newImport())
	return cmd
}

func newAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Add a user", Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  slipway user add alice --password-stdin <password.txt\n  slipway user add ops --admin",
	}
	admin := cmd.Flags().Bool("admin", false, "make the user a cluster administrator")
	askPassword := passwordFlag(cmd)

	return withAccounts(cmd, func(directory accounts.Directory, args []string) (outcome, error) {
		name := args[0]
		if err := htpasswd.CheckName(name); err != nil {
			return outcome{}, err
		}
		hash, err := askPassword()
		if err != nil {
			return outcome{}, err
		}

		err = directory.Add(cmd.Context(), htpasswd.Accounts{name: hash}, func(present htpasswd.Accounts) error {
			if present[name] != "" {
				return fmt.Errorf("user %q %w; `slipway user passwd` changes a password", name, htpasswd.ErrExists)
			}
			return nil
		})
		if err != nil || !*admin {
			return about(name, "User %s can log in with this password."), err
		}

		if err := directory.MakeAdmin(cmd.Context(), name); err != nil {
			return outcome{}, fmt.Errorf("user %[1]s is added, and `oc adm policy add-cluster-role-to-user cluster-admin %[1]s` does the rest: %[2]w", name, err)
		}
		return about(name, "User %s can log in with this password, as a cluster administrator."), nil
	})
}

func newPasswd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "passwd NAME", Short: "Change a user's password, which logs them out", Example: "  slipway user passwd developer",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeUser,
	}
	askPassword := passwordFlag(cmd)

	return withAccounts(cmd, func(directory accounts.Directory, args []string) (outcome, error) {
		name := args[0]
		hash, err := askPassword()
		if err != nil {
			return outcome{}, err
		}

		return about(name, "User %s can log in with this password."), directory.Change(cmd.Context(), func(present htpasswd.Accounts) error {
			if present[name] == "" {
				return fmt.Errorf("user %q %w", name, htpasswd.ErrUnknown)
			}
			present[name] = hash
			return nil
		})
	})
}

// passwordFlag gives cmd the flag --password-stdin, and returns a function that reads a password and hashes it.
func passwordFlag(cmd *cobra.Command) func() (string, error) {
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the password from standard input instead of asking")
	return func() (string, error) {
		password, err := readPassword(cmd, *fromStdin)
		if err != nil {
			return "", err
		}
		return htpasswd.Hash(password)
	}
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
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "Remove a user and their roles, which logs them out", Example: "  slipway user remove alice",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeUser,
	}
	return withAccounts(cmd, func(directory accounts.Directory, args []string) (outcome, error) {
		return about(args[0], "User %s is removed, from every role and group too. Their projects stay."), directory.Remove(cmd.Context(), args[0])
	})
}

func newList() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the users", Example: "  slipway user list\n  slipway user list -o json",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	return withAccounts(cmd, func(directory accounts.Directory, _ []string) (outcome, error) {
		present, err := directory.Read(cmd.Context())
		return outcome{names: present.Names(), text: strings.Join(present.Names(), "\n"), list: true}, err
	})
}

func newImport() *cobra.Command {
	cmd := &cobra.Command{Use: "import FILE", Short: "Add the users of an htpasswd file with bcrypt hashes", Example: "  slipway user import users.htpasswd", Args: cobra.ExactArgs(1)}
	overwrite := cmd.Flags().Bool("overwrite", false, "give users who exist the file's passwords")

	return withAccounts(cmd, func(directory accounts.Directory, args []string) (outcome, error) {
		imported, err := readAccounts(args[0])
		if err != nil {
			return outcome{}, err
		}

		done := outcome{names: imported.Names(), text: fmt.Sprintf("Imported %d users.", len(imported)), list: true}
		return done, directory.Add(cmd.Context(), imported, func(present htpasswd.Accounts) error {
			for _, name := range imported.Names() {
				if hash, exists := present[name]; exists && hash != imported[name] && !*overwrite {
					return fmt.Errorf("nothing is imported: user %q %w with another password; pass --overwrite to replace it", name, htpasswd.ErrExists)
				}
			}
			return nil
		})
	})
}

func readAccounts(path string) (htpasswd.Accounts, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	// The accounts are kept in one Secret, which can hold no more.
	text, err := manifest.ReadText(path, file, 1<<20)
	if err != nil {
		return nil, err
	}

	imported, err := htpasswd.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("nothing is imported from %s:\n%w", path, err)
	}
	return imported, nil
}
