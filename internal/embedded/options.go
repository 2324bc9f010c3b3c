// Package embedded says what a one-node Kubernetes with the platform on it consists of, and runs it.
// components_linux.go lists the parts, and package supervisor keeps them running.
package embedded

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"time"

	"github.com/slipway-project/slipway/internal/embedded/control"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// Options are the flags of `slipway up`.
type Options struct {
	Dir datadir.Dir
	// Detach leaves the cluster running in the background, once it is ready.
	Detach bool
	// Timeout is how long the start may take.
	Timeout time.Duration
	// Ports overrides the host's ports, by name.
	Ports     map[string]int
	FreePorts bool
	// Listen is where other machines reach the cluster. The loopback always does.
	Listen netip.Addr
	// Offline lets no packet out.
	Offline bool
	// HostLoopback lets the cluster reach the host's loopback by HostName.
	HostLoopback bool
	// Mirrors are asked for images before their registries, in order.
	Mirrors []Mirror
	// ImageCache, if set, is a folder that keeps what the node pulls for other clusters.
	ImageCache string
	// OpenShiftVersion, if set, is the version that the cluster reports.
	OpenShiftVersion string
	// NoNode runs the APIs and controllers alone.
	NoNode bool
	// Bare leaves the platform out.
	Bare                bool
	CertificateLifetime time.Duration
}

var openShiftVersion = regexp.MustCompile(`^4\.(0|[1-9]\d{0,2})\.(0|[1-9]\d{0,2})$`)

// Validate refuses options that cannot work, or would do nothing.
func (o Options) Validate() error {
	switch {
	case o.Timeout <= 0:
		return errors.New("--timeout must be more than 0, such as 5m")
	case o.CertificateLifetime < 30*time.Second:
		return errors.New("--certificate-lifetime must be at least 30s")
	case !o.Listen.Is4() || o.Listen.IsMulticast():
		return fmt.Errorf("--listen takes an IPv4 address of this machine, or 0.0.0.0 for all of them, not %s", o.Listen)
	case o.OpenShiftVersion != "" && !openShiftVersion.MatchString(o.OpenShiftVersion):
		return fmt.Errorf("--openshift-version takes a whole version of OpenShift 4, such as 4.18.0, not %q", o.OpenShiftVersion)
	case o.OpenShiftVersion != "" && o.Bare:
		return errors.New("--openshift-version needs the platform, which --bare leaves out")
	case o.NoNode && (len(o.Mirrors) > 0 || o.ImageCache != ""):
		return errors.New("--registry-mirror and --image-cache need the node, which --no-node leaves out")
	}
	return nil
}

// Observer is told how a start goes.
type Observer interface {
	// Say passes on one line for the user.
	Say(line string)
	// Ready is called once, when every component serves, with the accounts that this start has made.
	Ready(control.Status, []Account)
}

// Account is a user that a cluster is given at its first start.
type Account struct {
	Name, Password string
	Admin          bool
}

// Check is one thing that a cluster needs of the machine.
type Check struct {
	Name string `json:"name"`
	// Problem is empty if the machine has it.
	Problem string `json:"problem,omitempty"`
	// Fix is the command that mends the problem, if one can.
	Fix string `json:"fix,omitempty"`
}

// HostName is the name under which the cluster reaches the host's loopback.
const HostName = "host.slipway.internal"
