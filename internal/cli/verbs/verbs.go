// Package verbs fits kubectl's commands into slipway: under its name, and with its reader of manifests.
package verbs

import (
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// Maker makes a command.
type Maker = func(cmdutil.Factory, genericiooptions.IOStreams) *cobra.Command

// Adopt returns a maker of kubectl's command, whose help opens with the given examples.
func Adopt(build Maker, examples string) Maker {
	return func(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
		cmd := build(f, streams)
		if examples != "" {
			cmd.Example = examples + "\n\n" + cmd.Example
		}
		adopt(cmd, streams)
		return cmd
	}
}

// Named is for the makers that ask for the program's name.
func Named(build func(string, cmdutil.Factory, genericiooptions.IOStreams) *cobra.Command) Maker {
	return func(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
		return build("slipway", f, streams)
	}
}

// FromGetter is for the makers that ask for less than a factory.
func FromGetter(build func(genericclioptions.RESTClientGetter, genericiooptions.IOStreams) *cobra.Command) Maker {
	return func(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command { return build(f, streams) }
}

func adopt(cmd *cobra.Command, streams genericiooptions.IOStreams) {
	cmd.Short, cmd.Long, cmd.Example = rename(cmd.Short), rename(cmd.Long), rename(cmd.Example)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Usage = rename(flag.Usage) })
	if cmd.Flags().Lookup("filename") != nil {
		readManifests(cmd, streams)
	}
	for _, child := range cmd.Commands() {
		adopt(child, streams)
	}
}

// programName spares addresses, annotations and field managers, such as kubectl.kubernetes.io and kubectl-edit.
var programName = regexp.MustCompile("(^|[\\s'\"`(])[kK]ubectl($|[\\s'\"`,]|\\.(?:\\s|$))")

func rename(text string) string { return programName.ReplaceAllString(text, "${1}slipway${2}") }
