//go:build linux

// Package nodeports publishes the embedded cluster's NodePorts on the host, under their own numbers.
package nodeports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/embedded/usernet"
	"github.com/slipway-project/slipway/internal/kube/notify"
	"github.com/slipway-project/slipway/internal/kube/reflector"
)

// retryEvery is how often a port that something else holds is tried again.
const retryEvery = 10 * time.Second

// Publisher holds a host's socket for each NodePort.
type Publisher struct {
	Kube kubernetes.Interface
	// Hosts are the addresses to listen on, and Node the one to pass flows to, through Dial.
	Hosts []netip.Addr
	Node  netip.Addr
	Dial  func(ctx context.Context, network, address string) (net.Conn, error)
	// Warn records an event.
	Warn func(obj client.Object, reason, message string)
}

type socket struct {
	protocol corev1.Protocol
	address  netip.AddrPort
}

// Run follows the Services until ctx ends.
func (p Publisher) Run(ctx context.Context) error {
	source := cache.NewListWatchFromClient(p.Kube.CoreV1().RESTClient(), "services", metav1.NamespaceAll, fields.OneTermNotEqualSelector("spec.type", "ClusterIP"))
	changed := notify.New()
	services := reflector.Start(ctx, source, &corev1.Service{}, nil, func(string) { changed.Send() })

	open := map[socket]io.Closer{}
	defer p.sync(ctx, open, nil)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(retryEvery):
		}
		p.sync(ctx, open, p.wanted(services.List()))
	}
}

func (p Publisher) wanted(services []*corev1.Service) map[socket]*corev1.Service {
	wanted := map[socket]*corev1.Service{}
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			for _, host := range p.Hosts {
				if port.NodePort != 0 {
					wanted[socket{port.Protocol, netip.AddrPortFrom(host, uint16(port.NodePort))}] = service
				}
			}
		}
	}
	return wanted
}

// sync opens and closes sockets until those that are open are those that are wanted.
func (p Publisher) sync(ctx context.Context, open map[socket]io.Closer, wanted map[socket]*corev1.Service) {
	for s, closer := range open {
		if wanted[s] == nil {
			_ = closer.Close()
			delete(open, s)
		}
	}

	for s, service := range wanted {
		if open[s] != nil {
			continue
		}
		closer, err := p.publish(ctx, s)
		if err != nil {
			p.Warn(service, "NodePortNotPublished", fmt.Sprintf("the node port %d is not published on the host: %v", s.address.Port(), err))
			continue
		}
		open[s] = closer
	}
}

func (p Publisher) publish(ctx context.Context, s socket) (io.Closer, error) {
	network := strings.ToLower(string(s.protocol)) + "4"
	dial := func(net.Addr) (net.Conn, error) {
		return p.Dial(ctx, network, netip.AddrPortFrom(p.Node, s.address.Port()).String())
	}

	switch s.protocol {
	case corev1.ProtocolTCP:
		listener, err := net.Listen(network, s.address.String())
		if err == nil {
			go usernet.Forward(listener, dial)
		}
		return listener, err
	case corev1.ProtocolUDP:
		packets, err := net.ListenPacket(network, s.address.String())
		if err == nil {
			go usernet.ForwardPackets(packets, dial)
		}
		return packets, err
	default:
		return nil, errors.New("only TCP and UDP can be")
	}
}
