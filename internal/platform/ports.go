package platform

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/slipway-project/slipway/internal/platform/install"
)

// ListenAddress returns where a part is to open the named listener, such as install.RouterPort.
func (e *Env) ListenAddress(name string) string {
	if address, given := e.opts.Ports[name]; given {
		return address
	}
	if e.InPod {
		return fmt.Sprint(":", install.PodPorts[name])
	}
	return "127.0.0.1:0"
}

// Published returns the host:port at which the user's machine reaches the
// named listener, or "" if only the cluster's administrator knows.
func (e *Env) Published(name string) string { return e.opts.Published[name] }

// URL returns the address at which the platform reaches its own TLS port, and so what Handle serves.
func (e *Env) URL() string {
	if e.InPod {
		return "https://" + install.ServiceHost
	}
	return "https://" + net.JoinHostPort(e.opts.ExternalName, strconv.Itoa(int(e.port)))
}

// CABundle returns the authority of the certificate in CertDir.
func (e *Env) CABundle() ([]byte, error) { return os.ReadFile(filepath.Join(e.CertDir, "ca.crt")) }

type parsedCertificate struct {
	text []byte
	pair tls.Certificate
}

// GetCertificate is for the tls.Config of a part's listener. It follows the certificate in CertDir.
func (e *Env) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	text, key := e.certificate.CurrentCertKeyContent()
	if last := e.parsed.Load(); last != nil && bytes.Equal(last.text, text) {
		return &last.pair, nil
	}
	pair, err := tls.X509KeyPair(text, key)
	if err != nil {
		return nil, err
	}
	e.parsed.Store(&parsedCertificate{text, pair})
	return &pair, nil
}

// endpoint says how the cluster reaches the platform.
func (e *Env) endpoint() (at install.Endpoint, err error) {
	if !e.InPod {
		at = install.Endpoint{ExternalName: e.opts.ExternalName, OwnServices: e.Embedded, IP: e.opts.IP, Ports: map[string]int32{install.APIPort: e.port}}
		for name, address := range e.opts.Ports {
			parsed, err := net.ResolveTCPAddr("tcp", address)
			if err != nil {
				return at, fmt.Errorf("the address of the %s: %w", name, err)
			}
			at.Ports[name] = int32(parsed.AddrPort().Port())
		}
	}
	at.CABundle, err = e.CABundle()
	return at, err
}
