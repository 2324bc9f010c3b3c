package embedded

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/usernet"
)

// port is one of the cluster's listeners.
type port struct {
	name string
	// inside is its number in the node. Without a node it takes a free one.
	inside int
	// host is its default number on the host's loopback, or 0 if it is not published.
	host int
	// platform is set if `slipway serve` listens on it.
	platform bool
}

var (
	apiPort         = port{name: "api", inside: 6443, host: 6443}
	etcdPort        = port{name: "etcd", inside: 2379}
	etcdPeerPort    = port{name: "etcd-peer", inside: 2380}
	controllersPort = port{name: "controllers", inside: 10257}
	schedulerPort   = port{name: "scheduler", inside: 10259}
	platformPort    = port{name: "platform", inside: 9443, platform: true}
	registryPort    = port{name: "registry", inside: 5000, host: 5000, platform: true}
	consolePort     = port{name: "console", inside: 8444, host: 8444, platform: true}
	routerPort      = port{name: "router", inside: 80, host: 8080, platform: true}
	routerTLSPort   = port{name: "router-tls", inside: 443, host: 8443, platform: true}

	allPorts = []port{apiPort, etcdPort, etcdPeerPort, controllersPort, schedulerPort, platformPort, registryPort, routerPort, routerTLSPort, consolePort}
)

// portsFile remembers the last ports, so that copies of the kubeconfig outlive a restart.
const portsFile = "ports.json"

// ports are the numbers in use by one cluster.
type ports struct {
	inside    map[port]int
	listeners map[port]net.Listener
	reserved  []int
}

// openPorts binds the published ports. Nothing answers on them until publish.
func openPorts(o Options) (*ports, error) {
	p := &ports{inside: map[port]int{}, listeners: map[port]net.Listener{}}
	last := map[string]int{}
	if err := o.Dir.ReadJSON(portsFile, &last); err != nil {
		return nil, err
	}
	var names []string
	for _, port := range allPorts {
		if o.Bare && port.platform {
			continue
		}
		err := p.assignInside(port, o.NoNode)
		if err == nil && port.host != 0 {
			names = append(names, port.name)
			err = p.listen(port, o, last[port.name])
		}
		if err != nil {
			p.close()
			return nil, err
		}
	}
	for name := range o.Ports {
		if !slices.Contains(names, name) {
			p.close()
			return nil, fmt.Errorf("--port: this cluster has no port %q; its ports are %s", name, strings.Join(names, ", "))
		}
	}
	return p, nil
}

// assignInside picks a component's own port. Without a node that is on the
// host, and is held by a socket that is bound but does not listen: the component
// can still bind it, and the kernel gives it to no one else, even during a restart.
func (p *ports) assignInside(port port, onHost bool) error {
	if !onHost {
		p.inside[port] = port.inside
		return nil
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	p.reserved = append(p.reserved, fd)
	bindErr := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	reuseErr := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	bound, err := unix.Getsockname(fd)
	if err := errors.Join(bindErr, reuseErr, err); err != nil {
		return fmt.Errorf("finding a free port for %s: %w", port.name, err)
	}
	p.inside[port] = bound.(*unix.SockaddrInet4).Port
	return nil
}

func (p *ports) listen(port port, o Options, last int) error {
	candidates := []int{port.host}
	if chosen, ok := o.Ports[port.name]; ok {
		candidates = []int{chosen}
	} else if o.FreePorts {
		candidates = []int{last, 0}
	}
	var err error
	for _, number := range candidates {
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopback(number)); err == nil {
			p.listeners[port] = listener
			return nil
		}
	}
	if errors.Is(err, unix.EADDRINUSE) {
		return fmt.Errorf("port %d, for the %s, %w; stop what holds it, or pass --free-ports or --port %s=NUMBER", candidates[0], port.name, ErrPortInUse, port.name)
	}
	return fmt.Errorf("publishing the %s: %w", port.name, err)
}

func loopback(number int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(number)) }

// local returns the address at which components reach a port.
func (p *ports) local(port port) string { return loopback(p.inside[port]) }

// published returns the address at which the host reaches a port, if it does.
func (p *ports) published(port port) string {
	if listener := p.listeners[port]; listener != nil {
		return listener.Addr().String()
	}
	return ""
}

func (p *ports) numbers() map[string]int {
	numbers := map[string]int{}
	for port, listener := range p.listeners {
		numbers[port.name] = listener.Addr().(*net.TCPAddr).Port
	}
	return numbers
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// publish passes the host's connections on to the components, until close.
func (p *ports) publish(dial dialFunc) {
	for port, listener := range p.listeners {
		go forward(listener, p.local(port), dial)
	}
}

func forward(listener net.Listener, target string, dial dialFunc) {
	for {
		outside, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // Out of descriptors, most likely.
			continue
		}
		go func() {
			if inside, err := dial(context.Background(), "tcp", target); err == nil {
				usernet.Splice(outside, inside)
			}
			_ = outside.Close()
		}()
	}
}

func (p *ports) close() {
	for listener := range maps.Values(p.listeners) {
		_ = listener.Close()
	}
	for _, fd := range p.reserved {
		_ = unix.Close(fd)
	}
}
