package images_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/internal/kube/dialer"
	"github.com/slipway-project/slipway/test/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newImage returns an image like no other.
func newImage(arch string) v1.Image {
	config := v1.Config{Labels: map[string]string{"team": "blue"}, ExposedPorts: map[string]struct{}{"8080/tcp": {}}}
	return must(imagefile.Build(arch, config, map[string]imagefile.File{"id": {Mode: 0o644, Content: []byte(rand.String(20))}}))
}

func as(token string) remote.Option {
	return remote.WithAuth(&authn.Basic{Username: "someone", Password: token})
}

// pull reads all of an image, and checks it against its digests.
func pull(ref, token string) error {
	image, err := remote.Image(must(name.ParseReference(ref)), as(token))
	if err != nil {
		return err
	}
	return validate.Image(image)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func refused(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v, want an error with %q", err, why)
	}
}

// shows waits until oc prints want.
func shows(t *testing.T, p *testcluster.Project, want string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		out, err := p.TryOC(args...)
		if err == nil && !strings.Contains(out, want) {
			return &missing{want, out}
		}
		return err
	})
}

type missing struct{ want, got string }

func (m *missing) Error() string { return m.want + " is missing from: " + m.got }

var allowLoopback sync.Once

// externalRegistry starts a registry that takes only the password "secret" for repositories under private/.
func externalRegistry(t *testing.T, c *testcluster.Cluster) string {
	t.Helper()
	return interceptedRegistry(t, c, func(http.ResponseWriter, *http.Request) bool { return false })
}

// interceptedRegistry is externalRegistry, but for the requests that intercept answers itself.
func interceptedRegistry(t *testing.T, c *testcluster.Cluster, intercept func(http.ResponseWriter, *http.Request) bool) string {
	t.Helper()
	allowLoopback.Do(func() {
		policy := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "slipway-system", Name: dialer.ConfigMapName}, Data: map[string]string{"allow": "127.0.0.1"}}
		if err := c.Client.Create(context.Background(), policy); client.IgnoreAlreadyExists(err) != nil {
			t.Fatal(err)
		}
	})
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" && (r.URL.Path == "/v2/" || strings.HasPrefix(r.URL.Path, "/v2/private/")) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if !intercept(w, r) {
			inner.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

func publish(t *testing.T, ref string, image remote.Taggable) {
	t.Helper()
	if err := remote.Push(must(name.ParseReference(ref)), image, as("secret")); err != nil {
		t.Fatal(err)
	}
}
