package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"testing"
	"time"
)

func newAuthority(t *testing.T) Pair {
	t.Helper()
	authority, _, err := Authority(Pair{}, "test", AuthorityLifetime, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return authority
}

func issue(t *testing.T, authority Pair, r Request) *x509.Certificate {
	t.Helper()
	r.CommonName, r.Lifetime = "leaf", time.Hour
	pair, _, err := authority.Issue(Pair{}, r, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	cert, err := pair.Certificate()
	if err != nil {
		t.Fatal(err)
	}
	return cert
}

func accepts(root []byte, cert *x509.Certificate, usage x509.ExtKeyUsage) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(root)
	_, err := cert.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err == nil
}

func TestOnlyAClientsCertificateLogsIn(t *testing.T) {
	authority := newAuthority(t)
	if accepts(authority.Cert, issue(t, authority, Request{Hosts: []string{"web.test"}}), x509.ExtKeyUsageClientAuth) {
		t.Error("a server's certificate logs in")
	}
	if !accepts(authority.Cert, issue(t, authority, Request{Client: true}), x509.ExtKeyUsageClientAuth) {
		t.Error("a client's certificate does not log in")
	}
	if _, _, err := authority.Issue(Pair{}, Request{CommonName: "anything"}, time.Now()); err == nil {
		t.Error("a certificate with no use was issued")
	}
}

func TestRenewalKeepsTheKeyAndADamagedKeyIsNotReplaced(t *testing.T) {
	authority, now := newAuthority(t), time.Now()
	r := Request{CommonName: "web", Hosts: []string{"web.test"}, Lifetime: 90 * time.Hour}
	first, _, _ := authority.Issue(Pair{}, r, now)
	for hours, want := range map[time.Duration]bool{0: false, 59: false, 61: true, -2: true} {
		pair, issued, err := authority.Issue(first, r, now.Add(hours*time.Hour))
		if err != nil || issued != want || bytes.Equal(pair.Cert, first.Cert) == want || !bytes.Equal(pair.Key, first.Key) {
			t.Errorf("after %d hours: issued %t, %v", hours, issued, err)
		}
	}
	if _, _, err := authority.Issue(Pair{Key: []byte("junk")}, r, now); !errors.Is(err, ErrBadKey) {
		t.Errorf("a damaged key gives %v", err)
	}
}

func TestAConstrainedAuthorityVouchesOnlyForItsOwnHosts(t *testing.T) {
	authority := newAuthority(t)
	root, err := authority.Constrained(issue(t, authority, Request{Hosts: []string{"*.apps.localhost", "127.0.0.1"}}))
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]bool{
		"*.apps.localhost": true, "web.apps.localhost": true, "127.0.0.1": true,
		"example.test": false, "apps.localhost.example.test": false, "192.0.2.1": false, "2001:db8::1": false,
	} {
		if got := accepts(root, issue(t, authority, Request{Hosts: []string{host}}), x509.ExtKeyUsageServerAuth); got != want {
			t.Errorf("%s is accepted: %t", host, got)
		}
	}
	if accepts(root, issue(t, authority, Request{Client: true}), x509.ExtKeyUsageClientAuth) {
		t.Error("it vouches for a client")
	}
	if _, err := authority.Constrained(issue(t, authority, Request{Hosts: []string{"localhost"}})); err == nil {
		t.Error("an authority was left open to every address")
	}
}
