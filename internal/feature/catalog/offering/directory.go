package offering

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/calls"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/dialer"
	"github.com/slipway-project/slipway/osb"
)

// Concurrency is the most calls that one broker gets at a time, beside that for its catalog.
const Concurrency = 16

// A Connection is the way to one broker.
type Connection struct {
	*osb.Client
	// Slots hold the broker to its Concurrency.
	Slots calls.Slots
	// Leaving is true if the broker is being deleted.
	Leaving bool
	// Relist has the broker's catalog fetched again.
	Relist func()
}

// Secrets returns the forms of the broker's login that its messages must not show.
func (c *Connection) Secrets() []string { return secretsOf(c.Client) }

func secretsOf(c *osb.Client) []string {
	if c.Password == "" {
		return []string{c.Token}
	}
	return []string{c.Password, c.Username + ":" + c.Password}
}

// A Directory hands out connections to brokers.
type Directory struct {
	// Client reads all but Secrets from Cache, which has only their metadata. Live reads from the API server.
	Client client.Client
	Cache  client.Reader
	Live   client.Reader
	// Guard dials the brokers that tenants register.
	Guard *dialer.Dialer
	// Namespace is the platform's own.
	Namespace string

	relist func(client.ObjectKey)

	mu      sync.Mutex
	clients map[client.ObjectKey]cachedClient
}

// A cachedClient is what is kept of a broker between calls.
type cachedClient struct {
	settings  string // all that went into the client
	client    *osb.Client
	transport *http.Transport
	slots     calls.Slots
}

// Connect returns the connection to a broker, or a Problem. A caller that is cleaning up gets one
// even if the broker's Secret has been deleted.
func (d *Directory) Connect(ctx context.Context, key client.ObjectKey, cleaningUp bool) (*Connection, error) {
	s := Scope(key.Namespace)
	broker, err := get(ctx, d.Client, key, s.newBroker())
	if err != nil {
		return nil, err
	}
	if broker == nil {
		return nil, status.Problemf("ReferencesNonexistentBroker", "%s %q does not exist; register it again", s.Kind("Broker"), key.Name)
	}
	return d.connect(ctx, broker, cleaningUp)
}

func (d *Directory) connect(ctx context.Context, broker sc.Broker, cleaningUp bool) (*Connection, error) {
	key, spec := client.ObjectKeyFromObject(broker), broker.BrokerSpec()
	// The cache tells whether the Secret has changed, so most calls need not read it.
	secret := SecretMetadata()
	ref, bearer := broker.AuthSecret()
	if ref != nil {
		if err := d.Cache.Get(ctx, client.ObjectKey(*ref), secret); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	missing := ref != nil && secret.ResourceVersion == ""
	settings := fmt.Sprintln(broker.GetUID(), spec.URL, spec.InsecureSkipTLSVerify, string(spec.CABundle), ref, bearer, secret.ResourceVersion)

	d.mu.Lock()
	current := d.clients[key]
	d.mu.Unlock()
	if current.settings != settings || missing {
		fresh, err := d.open(ctx, broker, cleaningUp)
		if err != nil {
			return nil, err
		}
		fresh.settings = settings
		current = d.replace(key, fresh)
	}
	return &Connection{current.client, current.slots, broker.GetDeletionTimestamp() != nil, func() { d.relist(key) }}, nil
}

func (d *Directory) open(ctx context.Context, broker sc.Broker, cleaningUp bool) (cachedClient, error) {
	spec := broker.BrokerSpec()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if Scope(broker.GetNamespace()) != Cluster {
		transport = d.Guard.For(broker.GetNamespace()).Transport()
	}
	transport.MaxIdleConnsPerHost = Concurrency
	transport.MaxResponseHeaderBytes = 64 << 10
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: spec.InsecureSkipTLSVerify}
	if len(spec.CABundle) > 0 {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(spec.CABundle) {
			return cachedClient{}, status.Problemf(reasonFetch, "spec.caBundle of broker %q holds no PEM certificate", broker.GetName())
		}
	}
	opened := &osb.Client{URL: spec.URL, Transport: metered{transport, client.ObjectKeyFromObject(broker)}}
	return cachedClient{client: opened, transport: transport}, d.authenticate(ctx, broker, opened, cleaningUp)
}

// replace keeps the slots of the client before, whose calls may still be under way.
func (d *Directory) replace(key client.ObjectKey, fresh cachedClient) cachedClient {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.clients == nil {
		d.clients = map[client.ObjectKey]cachedClient{}
	}
	fresh.slots = make(calls.Slots, Concurrency)
	if old, found := d.clients[key]; found {
		old.transport.CloseIdleConnections()
		fresh.slots = old.slots
	}
	d.clients[key] = fresh
	return fresh
}

// forget drops all that is kept for a broker that is gone.
func (d *Directory) forget(ctx context.Context, key client.ObjectKey) error {
	d.mu.Lock()
	if old, found := d.clients[key]; found {
		old.transport.CloseIdleConnections()
		delete(d.clients, key)
	}
	d.mu.Unlock()
	forgetMetrics(key)
	return client.IgnoreNotFound(d.Client.Delete(ctx, d.spareSecret(key)))
}

// SecretMetadata returns an empty object through which to read or watch Secrets without their contents.
func SecretMetadata() *metav1.PartialObjectMetadata {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	return secret
}
