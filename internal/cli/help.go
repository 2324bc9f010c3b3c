package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

const (
	localAnnotation = "local"
	helpWidth       = 120
)

// usage differs from cobra's in leaving the client's flags to `slipway options`.
const usage = `{{if .HasExample}}Examples:
{{.Example}}

{{end}}{{if .HasAvailableSubCommands}}{{$all := .Commands}}{{range $group := .Groups}}{{.Title}}:
{{range $all}}{{if and .IsAvailableCommand (eq .GroupID $group.ID)}}  {{rpad .Name 14}} {{.Short}}
{{end}}{{end}}
{{else}}Commands:
{{range $all}}{{if .IsAvailableCommand}}  {{rpad .Name .NamePadding}} {{.Short}}
{{end}}{{end}}
{{end}}{{end}}{{if and .HasParent .HasAvailableLocalFlags}}Flags:
{{ownFlags .}}
{{end}}Usage:
  {{if .Runnable}}{{.UseLine}}{{else}}{{.CommandPath}} COMMAND{{end}}
{{if .HasAvailableSubCommands}}
"{{.CommandPath}} COMMAND --help" describes a command.{{end}}{{if not (index .Annotations "local")}}
"slipway options" lists the flags that choose a cluster, a user and a project.
{{end}}`

func setUpHelp(root *cobra.Command) {
	for _, group := range headings {
		root.AddGroup(&cobra.Group{ID: group.heading, Title: group.heading})
	}
	root.SetHelpCommandGroupID(groupSettings.heading)
	root.SetCompletionCommandGroupID(groupSettings.heading)
	cobra.AddTemplateFunc("ownFlags", func(cmd *cobra.Command) string { return cmd.LocalFlags().FlagUsagesWrapped(helpWidth) })
	root.SetUsageTemplate(usage)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
	})
}

// markLocal notes that cmd and its subcommands take none of the client's flags.
func markLocal(cmd *cobra.Command) *cobra.Command {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[localAnnotation] = "true"
	for _, child := range cmd.Commands() {
		markLocal(child)
	}
	return cmd
}

func newOptions() *cobra.Command {
	return &cobra.Command{
		Use:   "options",
		Short: "List the flags that choose a cluster, a user and a project",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprint(cmd.OutOrStdout(), cmd.Root().PersistentFlags().FlagUsagesWrapped(helpWidth))
		},
	}
}
