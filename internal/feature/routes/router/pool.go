package router

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// maxIdle is for each pod.
	maxIdle = 512
	// App servers drop idle connections after as little as two seconds, and a POST that meets the drop may be lost.
	idleTimeout     = 1500 * time.Millisecond
	maxAnswerHeader = 1 << 20
	// A pod that has gone may not even refuse the connection.
	dialTimeout = 3 * time.Second
)

// errUnreached marks a failure before the pod got any of the request.
var errUnreached = errors.New("the pod could not be reached")

// poolKey is all that two routes must have in common to share connections.
type poolKey struct {
	service types.NamespacedName
	address string
	timeout time.Duration

	secure bool
	// authority is the route's own, or else the service CA.
	authority    string
	ownAuthority bool
}

// pool holds the connections to one pod.
type pool struct {
	transport *http.Transport
	address   string
	// id stands for the pod in a cookie.
	id string
}

// newPool makes one that speaks TLS, unless config is nil. That happens beneath the transport,
// so that a podConn stands between it and every kind of connection.
func newPool(key poolKey, dialer *net.Dialer, config *tls.Config) *pool {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, errors.Join(errUnreached, err)
		}
		if config == nil {
			return newPodConn(socket, socket), nil
		}

		conn, err := handshake(ctx, socket, config)
		if err != nil {
			_ = socket.Close()
			return nil, err
		}
		return newPodConn(conn, socket), nil
	}

	id := sha256.Sum256([]byte(key.service.String() + "/" + key.address))
	return &pool{address: key.address, id: hex.EncodeToString(id[:16]), transport: &http.Transport{
		DialContext: dial, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout,
		MaxResponseHeaderBytes: maxAnswerHeader, ResponseHeaderTimeout: key.timeout, DisableCompression: true,
	}}
}

func handshake(ctx context.Context, socket net.Conn, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, headerTimeout)
	defer cancel()

	conn := tls.Client(socket, config)
	err := conn.HandshakeContext(ctx)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) { // The pod is shutting down.
		return nil, errors.Join(errUnreached, err)
	}
	return conn, err
}

// backendTLS accepts any name from a route's own authority, as OpenShift does.
// The service CA, like the system's authorities, must name the service.
func backendTLS(key poolKey, own *x509.CertPool) *tls.Config {
	if !key.secure {
		return nil
	}

	config := &tls.Config{ServerName: key.service.Name + "." + key.service.Namespace + ".svc", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if !key.ownAuthority {
		config.RootCAs = x509.NewCertPool()
		if system, err := x509.SystemCertPool(); err == nil {
			config.RootCAs = system
		}
		config.RootCAs.AppendCertsFromPEM([]byte(key.authority))
		return config
	}

	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		opts := x509.VerifyOptions{Roots: own, Intermediates: x509.NewCertPool()}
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
