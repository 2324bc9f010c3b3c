package importer

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

var errOffline = errors.New("this cluster runs with --offline, so it looks up no registry's name")

// Offline makes a transport refuse the hosts that only a name server could find, and returns it.
// A cluster without a node needs this, since its platform shares the host's network.
func Offline(transport *http.Transport) *http.Transport {
	dial := transport.DialContext
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address)
		if _, err := netip.ParseAddr(host); err != nil && !strings.HasSuffix("."+host, ".localhost") {
			return nil, errOffline
		}
		return dial(ctx, network, address)
	}
	return transport
}
