package cluster

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-project/slipway/internal/embedded"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

func newUp() *cobra.Command {
	var o embedded.Options
	var child bool
	var mirrors []string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a one-node cluster with the platform on it",
		Long: `Start a one-node Kubernetes cluster with the platform on it.

The cluster has its own network, mounts and processes, and publishes its ports
on this machine's loopback. It keeps everything in its data folder, and goes on
from there at the next start.

It runs with or without root. See what this machine lacks with: slipway doctor`,
		Example: `  # Start in the background
  slipway up --detach

  # Start a second cluster beside the first
  slipway up --detach --data-dir ~/other --free-ports

  # In CI: give up after five minutes, and keep pulled images for the next run
  slipway up --detach --timeout 5m --image-cache ~/.cache/slipway-images

  # Serve the APIs alone
  slipway up --no-node`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.Detach, "detach", "d", false, "run in the background, and return once all is ready")
	flags.DurationVar(&o.Timeout, "timeout", 15*time.Minute, "stop and fail if the cluster is not ready in this time")
	flags.TextVar(&o.Listen, "listen", netip.MustParseAddr("127.0.0.1"), "also publish the API, router, console and node ports on this `IP` of the machine; 0.0.0.0 for all")
	flags.BoolVar(&o.FreePorts, "free-ports", false, "publish on unused ports instead of the usual ones")
	flags.StringToIntVar(&o.Ports, "port", nil, "publish on a given port, as NAME=NUMBER, such as api=7443")
	flags.BoolVar(&o.Offline, "offline", false, "let no packet out of the cluster")
	flags.BoolVar(&o.HostLoopback, "host-loopback", false, "let the cluster reach this machine's loopback as "+embedded.HostName)
	flags.StringArrayVar(&mirrors, "registry-mirror", nil, "pull a registry's images from a mirror first, as `REGISTRY=URL`; may be repeated")
	flags.StringVar(&o.ImageCache, "image-cache", "", "a `folder` that keeps pulled layers for later clusters")
	flags.StringVar(&o.OpenShiftVersion, "openshift-version", "", "the `version` of OpenShift to report, such as 4.18.0")
	flags.BoolVar(&o.NoNode, "no-node", false, "run the APIs and controllers alone, and no pods")
	flags.BoolVar(&o.Bare, "bare", false, "run Kubernetes without the platform")
	flags.DurationVar(&o.CertificateLifetime, "certificate-lifetime", 365*24*time.Hour, "how long the components' certificates last")
	flags.BoolVar(&child, "child", false, "be the supervisor that another up has started")
	_, _, _ = flags.MarkHidden("certificate-lifetime"), flags.MarkHidden("child"), cmd.MarkFlagDirname("image-cache")

	return WithDataDir(cmd, func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		o.Dir = dir
		if err := complete(&o, mirrors); err != nil {
			return err
		}

		if child {
			embedded.RunChild(cmd.Context(), o)
			return nil
		}
		return embedded.Up(cmd.Context(), o, slices.Concat(os.Args[1:], []string{"--child"}), terminal{cmd.OutOrStdout(), dir})
	})
}

// complete fills in the options that flags cannot, and checks them all.
func complete(o *embedded.Options, mirrors []string) (err error) {
	for _, setting := range mirrors {
		mirror, err := embedded.ParseMirror(setting)
		if err != nil {
			return err
		}
		o.Mirrors = append(o.Mirrors, mirror)
	}

	if o.ImageCache != "" {
		if o.ImageCache, err = filepath.Abs(o.ImageCache); err != nil {
			return err
		}
	}
	return o.Validate()
}
