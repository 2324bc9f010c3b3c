package router

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/feature/routes/admit"
)

const namespace = "shop"

// rig is a router on loopback, with test servers for pods.
type rig struct {
	*Router
	t             testing.TB
	plain, secure net.Listener
	client        *http.Transport

	snapshot
}

// wildcards is the admit.Inputs of a cluster that allows them, and has no Secrets.
type wildcards struct{}

func (wildcards) WildcardsAllowed() bool { return true }

func (wildcards) Certificate(types.NamespacedName) (*tls.Certificate, error) {
	return nil, admit.ErrPending
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyPair(name string) (pair tls.Certificate, certPEM, keyPEM []byte) {
	certPEM, keyPEM, _ = cert.GenerateSelfSignedCertKey(name, nil, nil)
	return must(tls.X509KeyPair(certPEM, keyPEM)), certPEM, keyPEM
}

var routerPair, _, _ = keyPair("router")

func newRig(t testing.TB) *rig {
	r := &rig{t: t, plain: must(net.Listen("tcp", "127.0.0.1:0")), secure: must(net.Listen("tcp", "127.0.0.1:0"))}
	r.Router = newRouter(func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &routerPair, nil }, "8443", 0)
	r.inputs = wildcards{}
	r.client = &http.Transport{MaxIdleConnsPerHost: 64, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			if strings.HasSuffix(address, ":443") {
				return net.Dial("tcp", r.secure.Addr().String())
			}
			return net.Dial("tcp", r.plain.Addr().String())
		}}
	r.sync()
	done := make(chan error)
	go func() { done <- r.serve(t.Context(), r.plain, r.secure) }()
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) sync() { r.update(r.snapshot) }

// route adds a route from the YAML of its spec, and pairs of haproxy annotations.
func (r *rig) route(spec string, annotations ...string) {
	route := &routev1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, UID: uuid.NewUUID(), Annotations: map[string]string{}}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &route.Spec); err != nil {
		r.t.Fatal(err)
	}
	for i := 0; i < len(annotations); i += 2 {
		route.Annotations["haproxy.router.openshift.io/"+annotations[i]] = annotations[i+1]
	}
	r.routes = append(r.routes, route)
	r.sync()
}

// pod puts a server behind a service.
func (r *rig) pod(service string, server *httptest.Server) *httptest.Server {
	r.t.Cleanup(server.Close)
	r.services = append(r.services, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: service}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	r.slices = append(r.slices, &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{"127.0.0.1"}}},
		Ports:      []discoveryv1.EndpointPort{{Port: new(int32(server.Listener.Addr().(*net.TCPAddr).Port))}},
	})
	r.sync()
	return server
}

// echo answers with its name, the request's URI and its body.
func echo(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, name, " ", r.RequestURI, string(body))
	}
}

type answer struct {
	*http.Response
	// text is the status code and the body.
	text string
}

func (r *rig) send(method, url, body string, headers ...string) answer {
	r.t.Helper()
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := r.client.RoundTrip(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return answer{response, fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))}
}

// expect gets a URL, and checks how the answer's text starts.
func (r *rig) expect(url, want string, headers ...string) answer {
	r.t.Helper()
	got := r.send(http.MethodGet, url, "", headers...)
	if !strings.HasPrefix(got.text, want) {
		r.t.Errorf("%s: got %q, want %q", url, got.text, want)
	}
	return got
}
