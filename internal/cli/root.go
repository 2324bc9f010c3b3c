// Package cli assembles the slipway command. commands.go lists its subcommands.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-project/slipway/internal/cli/connect"
	"github.com/slipway-project/slipway/internal/cli/deployconfig"
)

// place is where a command goes: a heading of the help, or a shared parent command.
type place struct{ heading, parent, short string }

var (
	groupCluster  = place{heading: "Run Slipway"}
	groupProjects = place{heading: "Projects"}
	groupApps     = place{heading: "Applications"}
	groupImages   = place{heading: "Images"}
	groupServices = place{heading: "Services"}
	groupObjects  = place{heading: "Any object"}
	groupDebug    = place{heading: "Troubleshooting"}
	groupSettings = place{heading: "Settings"}

	underImage = place{heading: groupImages.heading, parent: "image", short: "Manage images"}

	headings = []place{groupCluster, groupProjects, groupApps, groupImages, groupServices, groupObjects, groupDebug, groupSettings}
)

// Main runs the command line and returns the process's exit code.
func Main() int {
	ctx := context.Background()
	root := newRoot()
	// The supervisor and the platform do not pay for the client's commands.
	if cmd, _, err := root.Find(os.Args[1:]); err == nil && cmd.Annotations[localAnnotation] != "" {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		log.SetLogger(klog.Background())
	} else {
		// Left without a logger for 30 s, controller-runtime prints a stack trace.
		log.SetLogger(logr.Discard())
		addClient(root, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	}
	cmdutil.CheckErr(root.ExecuteContext(ctx))
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "OpenShift's developer platform on unmodified Kubernetes",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	setUpHelp(root)
	for at, commands := range localCommands() {
		for _, cmd := range commands {
			at.add(root, markLocal(cmd))
		}
	}
	return root
}

func addClient(root *cobra.Command, streams genericiooptions.IOStreams) {
	deployconfig.TeachKubectl()

	factory := connect.Factory(root, streams)
	for at, commands := range clientCommands() {
		for _, build := range commands {
			at.add(root, build(factory, streams))
		}
	}
	groupSettings.add(root, newOptions())
}

func (p place) add(root, cmd *cobra.Command) {
	if p.parent == "" {
		cmd.GroupID = p.heading
		root.AddCommand(cmd)
		return
	}
	parent, _, err := root.Find([]string{p.parent})
	if err != nil || parent == root {
		parent = &cobra.Command{Use: p.parent, Short: p.short, GroupID: p.heading, Run: cmdutil.DefaultSubCommandRun(os.Stderr)}
		root.AddCommand(parent)
	}
	parent.AddCommand(cmd)
}
