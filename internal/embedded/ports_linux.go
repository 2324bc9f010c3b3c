package embedded

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway-project/slipway/internal/embedded/usernet"
)

// port is one of the cluster's listeners.
type port struct {
	name string
	// inside is its number in the node. Without a node it takes a free one.
	inside int
	// host is its default number on the host, or 0 if it is not published.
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
	listeners map[port][]net.Listener
	reserved  []int
	// hosts are the addresses that are bound, and advertised is the one that users are told.
	hosts      []netip.Addr
	advertised netip.Addr
}

// openPorts binds the published ports. Nothing answers on them until publish.
func openPorts(o Options) (*ports, error) {
	hosts, advertised, err := listenAddresses(o.Listen)
	if err != nil {
		return nil, err
	}

	p := &ports{inside: map[port]int{}, listeners: map[port][]net.Listener{}, hosts: hosts, advertised: advertised}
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
		candidates = []int{last, 0, 0} // A number that is free on one address may be taken on the other.
	}

	hosts := p.hosts
	if port == registryPort { // Clients trust a registry's certificate unasked only on the loopback.
		hosts = []netip.Addr{loopbackIP}
	}

	var err error
	for _, number := range candidates {
		if p.listeners[port], err = listenOn(hosts, number); err == nil {
			return nil
		}
	}
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return fmt.Errorf("port %d, for the %s, is in use; stop what holds it, or pass --free-ports or --port %s=NUMBER", candidates[0], port.name, port.name)
	case errors.Is(err, unix.EADDRNOTAVAIL):
		return fmt.Errorf("--listen: %s is not an address of this machine", o.Listen)
	case errors.Is(err, unix.EACCES):
		return fmt.Errorf("port %d, for the %s, needs root; choose one from 1024 up", candidates[0], port.name)
	}
	return fmt.Errorf("publishing the %s: %w", port.name, err)
}

// listenOn binds one port number on all hosts, or on none.
func listenOn(hosts []netip.Addr, number int) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, host := range hosts {
		listener, err := net.Listen("tcp4", net.JoinHostPort(host.String(), strconv.Itoa(number)))
		if err != nil {
			closeAll(listeners)
			return nil, err
		}
		listeners, number = append(listeners, listener), portOf(listener)
	}
	return listeners, nil
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

// local returns the address at which components reach a port.
func (p *ports) local(port port) string { return fmt.Sprint(loopbackIP, ":", p.inside[port]) }

func (p *ports) localURL(port port) string { return "https://" + p.local(port) }

// published returns the address at which users reach a port, if they do.
func (p *ports) published(port port) string {
	switch listeners := p.listeners[port]; {
	case len(listeners) == 0:
		return ""
	case port == registryPort:
		return listeners[0].Addr().String()
	default:
		return net.JoinHostPort(p.advertised.String(), strconv.Itoa(portOf(listeners[0])))
	}
}

func (p *ports) numbers() map[string]int {
	numbers := map[string]int{}
	for port, listeners := range p.listeners {
		numbers[port.name] = portOf(listeners[0])
	}
	return numbers
}

// publish passes the host's connections on to the components, until close.
func (p *ports) publish(dial func(client net.Addr, address string) (net.Conn, error)) {
	for port, listeners := range p.listeners {
		for _, listener := range listeners {
			go usernet.Forward(listener, func(client net.Addr) (net.Conn, error) { return dial(client, p.local(port)) })
		}
	}
}

func (p *ports) close() {
	for _, listeners := range p.listeners {
		closeAll(listeners)
	}
	for _, fd := range p.reserved {
		_ = unix.Close(fd)
	}
}
