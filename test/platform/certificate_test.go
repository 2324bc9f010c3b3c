package platform_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"

	"github.com/slipway-project/slipway/internal/platform/certificate"
	"github.com/slipway-project/slipway/internal/platform/install"
)

func TestReplicasShareACertificateAndRenewItWithoutLosingTrust(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	secrets := kubernetes.NewForConfigOrDie(c.Config).CoreV1().Secrets(c.Namespace(t))
	dirs := []string{t.TempDir(), t.TempDir()}
	// ensure runs both replicas at once, and returns what they serve.
	ensure := func(now time.Time) (leaf *x509.Certificate, newAuthority bool) {
		t.Helper()
		var replicas errgroup.Group
		var leaves [2]*x509.Certificate
		var changed [2]bool
		for i, dir := range dirs {
			replicas.Go(func() (err error) {
				keeper := certificate.Keeper{Secrets: secrets, Dir: dir, Hosts: []string{install.ServiceHost}, RouterHosts: []string{"*.apps.test"}}
				if changed[i], err = keeper.Ensure(t.Context(), now); err != nil {
					return err
				}
				pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
				leaves[i] = pair.Leaf
				return err
			})
		}
		must(t, replicas.Wait())
		if !leaves[0].Equal(leaves[1]) || changed[0] != changed[1] {
			t.Fatal("the replicas disagree")
		}
		return leaves[0], changed[0]
	}

	now := time.Now()
	first, _ := ensure(now)
	trusted, err := cert.NewPool(filepath.Join(dirs[0], "ca.crt"))
	must(t, err)
	stored, err := secrets.Get(t.Context(), certificate.RouterSecretName, metav1.GetOptions{})
	must(t, err)
	router, err := tls.X509KeyPair(stored.Data["tls.crt"], stored.Data["tls.key"])
	must(t, err)
	_, err = router.Leaf.Verify(x509.VerifyOptions{Roots: trusted, DNSName: "web.apps.test"})
	if shared := bytes.Equal(router.Leaf.RawSubjectPublicKeyInfo, first.RawSubjectPublicKeyInfo); err != nil || shared {
		t.Errorf("the router's certificate: %v; it has the platform's key: %t", err, shared)
	}
	if same, _ := ensure(now.Add(certificate.Lifetime / 2)); !same.Equal(first) {
		t.Error("renewed too early")
	}
	renewed, newAuthority := ensure(now.Add(certificate.Lifetime * 3 / 4))
	_, err = renewed.Verify(x509.VerifyOptions{Roots: trusted, DNSName: install.ServiceHost, CurrentTime: first.NotAfter.Add(time.Hour)})
	if err != nil || newAuthority {
		t.Errorf("after the first certificate's end: %v; a new authority: %t", err, newAuthority)
	}
	must(t, secrets.Delete(t.Context(), certificate.SecretName, metav1.DeleteOptions{}))
	if _, newAuthority := ensure(now); !newAuthority {
		t.Error("deleting the Secret made no new authority")
	}
}
