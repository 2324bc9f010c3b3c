package embedded

import (
	"context"
	"fmt"
	"net"

	"github.com/slipway-project/slipway/internal/embedded/netpolicy"
	"github.com/slipway-project/slipway/internal/embedded/pki"
	"github.com/slipway-project/slipway/internal/embedded/supervisor"
)

// routerLookupSocket is where CoreDNS asks the router which names lead to it. The Corefile names it too.
const routerLookupSocket = "/run/slipway/router.sock"

// routerClientID is how the router reads the cluster. Its default certificate is routerID's.
var routerClientID = pki.Identity{Name: "router-client", Authority: clusterCA, User: "system:slipway:router"}

// router is `slipway router`. It keeps serving while the platform is down.
func (c *cluster) router() *supervisor.Component {
	_, tlsPort, _ := net.SplitHostPort(c.ports.published(routerTLSPort))
	args := []string{c.program(c.programs.self), "router",
		"--kubeconfig=" + c.kubeconfigOf(routerClientID),
		"--cert-dir=" + c.path("pki", routerID.Name),
		"--published-tls-port=" + tlsPort,
		"--listen=" + c.bindAddress(routerPort), "--listen-tls=" + c.bindAddress(routerTLSPort),
	}
	if !c.NoNode {
		args = append(args, fmt.Sprint("--mark=", netpolicy.RouterMark), "--lookup-socket="+routerLookupSocket)
	}

	return &supervisor.Component{
		Name: "router",
		Gate: c.probePlatform("discovery"),
		Args: args,
		Env:  c.outboundEnvironment(), // For the host's certificate authorities.
		Probe: func(ctx context.Context) error {
			conn, err := c.dial(ctx, "tcp", c.ports.local(routerPort))
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}
}
