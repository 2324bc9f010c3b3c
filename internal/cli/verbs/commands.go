package verbs

import (
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubectl/pkg/cmd/config"
	"k8s.io/kubectl/pkg/cmd/exec"
	"k8s.io/kubectl/pkg/cmd/get"
	"k8s.io/kubectl/pkg/cmd/scale"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"
)

// Get makes kubectl's get.
func Get(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := get.NewCmdGet("slipway", f, streams)
	cmd.ValidArgsFunction = completion.ResourceTypeAndNameCompletionFunc(f)
	return cmd
}

// Scale makes kubectl's scale.
func Scale(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := scale.NewCmdScale(f, streams)
	cmd.Short = "Set the number of pods of a deployment config or another workload"
	cmd.ValidArgsFunction = completion.SpecifiedResourceTypeAndNameCompletionFunc(f,
		[]string{"deploymentconfig", "deployment", "replicaset", "replicationcontroller", "statefulset"})
	return cmd
}

// Config makes kubectl's config.
func Config(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	return config.NewCmdConfig(f, clientcmd.NewDefaultPathOptions(), streams)
}

// Rsh makes an exec that takes its command without a "--", passes the input on, and has a terminal if the user does.
func Rsh(f cmdutil.Factory, streams genericiooptions.IOStreams) *cobra.Command {
	options := &exec.ExecOptions{
		StreamOptions: exec.StreamOptions{IOStreams: streams, Stdin: true},
		Executor:      &exec.DefaultRemoteExecutor{},
	}
	var shell string
	var noTTY bool
	cmd := &cobra.Command{
		Use:   "rsh [flags] (POD | TYPE/NAME) [COMMAND [ARG...]]",
		Short: "Open a shell in a container",
		Example: `  # Open a shell in a pod of a deployment config
  slipway rsh dc/web

  # Run one command there. Flags of rsh come before the pod
  slipway rsh -c app dc/web ls -l /`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completion.PodResourceNameCompletionFunc(f),
		RunE: func(cmd *cobra.Command, args []string) error {
			command := args[1:]
			if len(command) > 0 && command[0] == "--" {
				command = command[1:]
			}
			options.TTY = !noTTY && (options.TTY || printers.IsTerminal(streams.In) && printers.IsTerminal(streams.Out))
			if term := os.Getenv("TERM"); len(command) == 0 && options.TTY && term != "" {
				command = []string{shell, "-c", `TERM="$1" exec "$0"`, shell, term}
			} else if len(command) == 0 {
				command = []string{shell}
			}
			if err := options.Complete(f, cmd, append([]string{args[0]}, command...), 1); err != nil {
				return err
			}
			return options.Run()
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&shell, "shell", "/bin/sh", "the shell to run when no command is given")
	flags.BoolVarP(&options.TTY, "tty", "t", false, "use a terminal even if the output is not one")
	flags.BoolVarP(&noTTY, "no-tty", "T", false, "use no terminal")
	cmd.MarkFlagsMutuallyExclusive("tty", "no-tty")
	cmdutil.AddContainerVarFlags(cmd, &options.ContainerName, "")
	cmdutil.AddPodRunningTimeoutFlag(cmd, time.Minute)
	return cmd
}
