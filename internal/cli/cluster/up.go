package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

func newUp() *cobra.Command {
	var o embedded.Options
	var detach, detached bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a one-node cluster with the platform on it",
		Long: `Start a one-node Kubernetes cluster with the platform on it.

The cluster has its own network, mounts and processes, and publishes its ports
on this machine's loopback only. It keeps everything in its data folder, and
goes on from there at the next start.`,
		Example: `  # Start in the background
  sudo slipway up --detach

  # Start a second cluster beside the first
  sudo slipway up --detach --data-dir ~/other --free-ports

  # Serve the APIs alone, without root
  slipway up --no-node`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&detach, "detach", "d", false, "run in the background, and return once all is ready")
	flags.BoolVar(&o.FreePorts, "free-ports", false, "publish on unused ports instead of the usual ones")
	flags.StringToIntVar(&o.Ports, "port", nil, "publish on a given port, as NAME=NUMBER, such as api=7443")
	flags.BoolVar(&o.Offline, "offline", false, "let no packet out of the cluster")
	flags.BoolVar(&o.HostLoopback, "host-loopback", false, "let the cluster reach this machine's loopback as "+embedded.HostName)
	flags.BoolVar(&o.NoNode, "no-node", false, "run the APIs and controllers alone: no pods, and no need for root")
	flags.BoolVar(&o.Bare, "bare", false, "run Kubernetes without the platform")
	flags.DurationVar(&o.CertificateLifetime, "certificate-lifetime", 365*24*time.Hour, "how long the components' certificates last")
	flags.BoolVar(&detached, "detached", false, "be the process that --detach starts")
	_, _ = flags.MarkHidden("certificate-lifetime"), flags.MarkHidden("detached")

	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		o.Dir = dir
		if o.CertificateLifetime < 30*time.Second {
			return errors.New("--certificate-lifetime must be at least 30s")
		}
		observer := terminal{cmd.OutOrStdout()}
		switch {
		case detached:
			return embedded.RunDetached(cmd.Context(), o)
		case detach:
			return embedded.Detach(cmd.Context(), slices.Concat(os.Args[1:], []string{"--detached"}), observer)
		}
		return embedded.Run(cmd.Context(), o, observer)
	})
}

// terminal shows a start to the user.
type terminal struct{ out io.Writer }

func (t terminal) Say(line string) { fmt.Fprintln(t.out, line) }

func (t terminal) Ready(status control.Status) {
	fmt.Fprint(t.out, "\nSlipway is up.\n\n")
	printAddresses(t.out, status)
	fmt.Fprintf(t.out, "\nFor oc and kubectl:\n\n  export KUBECONFIG=%s\n", status.Kubeconfig)
	_, _ = daemon.SdNotify(true, daemon.SdNotifyReady) // Does nothing unless systemd started this.
}
