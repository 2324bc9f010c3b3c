package users

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	userv1 "github.com/openshift/api/user/v1"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-project/slipway/internal/cli/cluster"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
	"github.com/slipway-project/slipway/internal/feature/auth/accounts"
	"github.com/slipway-project/slipway/internal/feature/auth/htpasswd"
)

// An outcome is what a command has done or found: in words, or with -o as User objects.
type outcome struct {
	text  string
	names []string
	list  bool
}

func about(name, format string) outcome {
	return outcome{text: fmt.Sprintf(format, name), names: []string{name}}
}

// withAccounts has cmd call run with the accounts of the cluster in its data folder, and print the outcome.
func withAccounts(cmd *cobra.Command, run func(accounts.Directory, []string) (outcome, error)) *cobra.Command {
	output := cmd.Flags().StringP("output", "o", "", "print the users as json or yaml")
	formats := genericclioptions.NewJSONYamlPrintFlags()
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats.AllowedFormats(), cobra.ShellCompDirectiveNoFileComp))

	return cluster.WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		printer, err := formats.ToPrinter(*output)
		if *output != "" && err != nil {
			return err
		}
		directory, err := open(cmd.Context(), dir)
		if err != nil {
			return err
		}

		done, err := run(directory, args)
		switch {
		case errors.Is(err, htpasswd.ErrUnknown):
			return fmt.Errorf("%w; `slipway user list` shows who does", err)
		case err != nil:
			return err
		case *output == "":
			fmt.Fprintln(cmd.OutOrStdout(), done.text)
			return nil
		}

		list, err := usersNamed(cmd.Context(), directory, done.names)
		if err != nil {
			return err
		}
		if done.list {
			return printer.PrintObj(list, cmd.OutOrStdout())
		}
		return printer.PrintObj(&list.Items[0], cmd.OutOrStdout())
	})
}

// usersNamed returns an object for each name. One who has just been removed has no groups.
func usersNamed(ctx context.Context, directory accounts.Directory, names []string) (*userv1.UserList, error) {
	all, err := directory.Users(ctx)
	if err != nil {
		return nil, err
	}

	list := &userv1.UserList{Items: []userv1.User{}}
	list.SetGroupVersionKind(userv1.GroupVersion.WithKind("UserList"))
	for _, name := range names {
		user := userv1.User{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if i := slices.IndexFunc(all, func(u userv1.User) bool { return u.Name == name }); i >= 0 {
			user = all[i]
		}
		user.SetGroupVersionKind(userv1.GroupVersion.WithKind("User"))
		list.Items = append(list.Items, user)
	}
	return list, nil
}

func open(ctx context.Context, dir datadir.Dir) (accounts.Directory, error) {
	if _, err := (control.Client{Dir: dir}).Status(ctx); err != nil {
		return accounts.Directory{}, err
	}

	// The current context may be that of someone who has logged in.
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: dir.Kubeconfig()}, &clientcmd.ConfigOverrides{CurrentContext: datadir.AdminContext}).ClientConfig()
	if err != nil {
		return accounts.Directory{}, err
	}
	return accounts.Open(config)
}

// completeUser offers the users' names, or nothing if the cluster cannot be reached.
func completeUser(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	dir, err := datadir.Resolve(cmd.Flag("data-dir").Value.String())
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	directory, err := open(cmd.Context(), dir)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}

	present, _ := directory.Read(cmd.Context())
	return slices.DeleteFunc(present.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
}
