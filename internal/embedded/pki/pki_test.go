package pki

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

const day = 24 * time.Hour

func verify(t *testing.T, s Store, now time.Time, host string) {
	t.Helper()
	roots, err := certutil.NewPool(filepath.Join(s.Dir, "web", CAFile))
	if err != nil {
		t.Fatal(err)
	}
	certs, err := certutil.CertsFromFile(filepath.Join(s.Dir, "web", CertFile))
	if err == nil {
		_, err = certs[0].Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, DNSName: host})
	}
	if err != nil {
		t.Fatalf("at %v: %v", now, err)
	}
}

func TestCertificatesStayValidPastTheAuthoritysLife(t *testing.T) {
	s := Store{Dir: t.TempDir(), Lifetime: 360 * day}
	web := []Identity{{Name: "web", Authority: "ca", User: "web", Hosts: []string{"web.test"}}}
	now, renewals := time.Now(), 0
	for range 12 * 12 {
		issued, err := s.Ensure(now, web)
		if err != nil {
			t.Fatal(err)
		}
		if issued {
			renewals++
		}
		now = now.Add(30 * day)
		verify(t, s, now, "web.test")
	}
	if renewals > 20 {
		t.Errorf("%d renewals in 12 years", renewals)
	}
}

func TestEnsureMends(t *testing.T) {
	for name, spoil := range map[string]func(Store, *Identity, *time.Time) error{
		"a new host":       func(_ Store, id *Identity, _ *time.Time) error { id.Hosts = []string{"10.0.0.1"}; return nil },
		"a clock set back": func(_ Store, _ *Identity, now *time.Time) error { *now = now.Add(-day); return nil },
		"a damaged certificate": func(s Store, _ *Identity, _ *time.Time) error {
			return os.WriteFile(filepath.Join(s.Dir, "web", CertFile), []byte("junk"), 0o600)
		},
		"a lost authority": func(s Store, _ *Identity, _ *time.Time) error { return os.RemoveAll(filepath.Join(s.Dir, "ca")) },
	} {
		t.Run(name, func(t *testing.T) {
			s, now := Store{Dir: t.TempDir(), Lifetime: 360 * day}, time.Now()
			id := Identity{Name: "web", Authority: "ca", User: "web", Hosts: []string{"web.test"}}
			if _, err := s.Ensure(now, []Identity{id}); err != nil {
				t.Fatal(err)
			}
			if err := spoil(s, &id, &now); err != nil {
				t.Fatal(err)
			}
			if issued, err := s.Ensure(now, []Identity{id}); err != nil || !issued {
				t.Fatalf("issued: %t, %v", issued, err)
			}
			verify(t, s, now, id.Hosts[0])
		})
	}
}
