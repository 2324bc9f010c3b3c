package router

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// maxIdle is for each pod.
	maxIdle = 512
	// App servers drop idle connections after as little as two seconds, and a POST that meets the drop is lost.
	idleTimeout     = 1500 * time.Millisecond
	maxAnswerHeader = 1 << 20
)

// A pod that has gone may not even refuse the connection.
var dialer = net.Dialer{Timeout: 3 * time.Second}

// errUnreached marks a failure before any of the request was sent.
var errUnreached = errors.New("the pod could not be reached")

// poolKey is all that two routes must have in common to share connections.
type poolKey struct {
	service   types.NamespacedName
	address   string
	timeout   time.Duration
	secure    bool
	authority string
}

// pool holds the connections to one pod.
type pool struct {
	transport *http.Transport

	scheme, address string
	// id stands for the pod in a cookie.
	id string
}

func newPool(key poolKey, roots *x509.CertPool) *pool {
	id := sha256.Sum256([]byte(key.service.String() + "/" + key.address))
	p := &pool{
		scheme: "http", address: key.address, id: hex.EncodeToString(id[:16]),
		transport: &http.Transport{
			DialContext: dial, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: maxAnswerHeader,
			ResponseHeaderTimeout: key.timeout, TLSHandshakeTimeout: headerTimeout, DisableCompression: true,
		},
	}
	if key.secure {
		p.scheme, p.transport.TLSClientConfig = "https", backendTLS(key.service, roots)
	}
	return p
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, errors.Join(errUnreached, err)
	}
	return conn, nil
}

// backendTLS accepts any name from a route's own authority, as OpenShift does. Other authorities must name the service.
func backendTLS(service types.NamespacedName, roots *x509.CertPool) *tls.Config {
	config := &tls.Config{ServerName: service.Name + "." + service.Namespace + ".svc", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if roots == nil {
		return config
	}
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			opts.Intermediates.AddCert(cert)
		}
		_, err := state.PeerCertificates[0].Verify(opts)
		return err
	}
	return config
}

const bufferSize = 32 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// buffers lends the proxies their copy buffers. It pools arrays, since putting back a slice would allocate.
type buffers struct{}

func (buffers) Get() []byte  { return bufferPool.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(b []byte) { bufferPool.Put((*[bufferSize]byte)(b)) }
