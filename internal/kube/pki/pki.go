// Package pki issues and renews certificates in memory. Where they are kept is the caller's business.
//
// Renewal keeps the key, so what a renewed authority signed before stays valid.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// AuthorityLifetime is the usual lifetime of an authority.
const AuthorityLifetime = 10 * 365 * 24 * time.Hour

// backdate lets a certificate work after the clock is set back a little.
const backdate = time.Hour

// ErrBadKey says that a stored key cannot be read. It is never replaced unasked.
var ErrBadKey = errors.New("is not a private key")

// Pair is a certificate and its key, in PEM. Either may be empty.
type Pair struct{ Cert, Key []byte }

// Request describes a certificate.
type Request struct {
	CommonName string
	Groups     []string
	// Hosts are the names and addresses that it serves, if any.
	Hosts []string
	// Client lets it authenticate as CommonName, in Groups.
	Client   bool
	Lifetime time.Duration
}

// Authority returns old if it is still a good self-signed authority of that name, and otherwise a renewed or new one.
func Authority(old Pair, commonName string, lifetime time.Duration, now time.Time) (pair Pair, issued bool, err error) {
	want := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	return ensure(old, want, nil, lifetime, now)
}

// Issue returns old if the authority p signed it, it is what r describes, and it is not yet due.
// Otherwise it returns a renewed or new pair.
func (p Pair) Issue(old Pair, r Request, now time.Time) (pair Pair, issued bool, err error) {
	issuer, err := p.signer()
	if err != nil {
		return Pair{}, false, err
	}

	want := &x509.Certificate{Subject: pkix.Name{CommonName: r.CommonName, Organization: r.Groups}, KeyUsage: x509.KeyUsageDigitalSignature}
	if r.Client {
		want.ExtKeyUsage = append(want.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	if len(r.Hosts) > 0 {
		want.ExtKeyUsage = append(want.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if len(want.ExtKeyUsage) == 0 { // A certificate that names no use is good for all.
		return Pair{}, false, fmt.Errorf("the certificate %s is for neither a client nor a host", r.CommonName)
	}

	for _, host := range r.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			want.IPAddresses = append(want.IPAddresses, ip)
		} else {
			want.DNSNames = append(want.DNSNames, host)
		}
	}
	return ensure(old, want, issuer, r.Lifetime, now)
}

// Certificate parses the pair's certificate.
func (p Pair) Certificate() (*x509.Certificate, error) {
	certs, err := certutil.ParseCertsPEM(p.Cert)
	if err != nil {
		return nil, err
	}
	return certs[0], nil
}

// RenewAt returns when a certificate is due: at the start of the last third of its life.
func RenewAt(cert *x509.Certificate) time.Time {
	lifetime := cert.NotAfter.Sub(cert.NotBefore) - backdate
	return cert.NotAfter.Add(-lifetime / 3)
}

// EnsureKey returns old, or a new key if old is empty.
func EnsureKey(old []byte) ([]byte, error) {
	if len(old) == 0 {
		return keyutil.MakeEllipticPrivateKeyPEM()
	}
	_, err := parseKey(old)
	return old, err
}

func parseKey(text []byte) (crypto.Signer, error) {
	parsed, err := keyutil.ParsePrivateKeyPEM(text)
	key, ok := parsed.(crypto.Signer)
	if err != nil || !ok {
		return nil, ErrBadKey
	}
	return key, nil
}

type signer struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func (p Pair) signer() (*signer, error) {
	cert, certErr := p.Certificate()
	key, keyErr := parseKey(p.Key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("reading the authority: %w", err)
	}
	return &signer{cert, key}, nil
}

func (s *signer) sign(want *x509.Certificate, public crypto.PublicKey) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, want, s.cert, public, s.key)
	if err != nil {
		return nil, fmt.Errorf("issuing the certificate %s: %w", want.Subject.CommonName, err)
	}
	return certutil.EncodeCertificates(&x509.Certificate{Raw: der})
}

// ensure keeps one certificate valid. Without an issuer it signs itself.
func ensure(old Pair, want *x509.Certificate, issuer *signer, lifetime time.Duration, now time.Time) (Pair, bool, error) {
	keyText, err := EnsureKey(old.Key)
	if err != nil {
		return Pair{}, false, fmt.Errorf("the key of %s %w", want.Subject.CommonName, err)
	}
	key, err := parseKey(keyText)
	if err != nil {
		return Pair{}, false, err
	}
	if issuer == nil {
		issuer = &signer{want, key}
	}

	cert, err := old.Certificate()
	if err == nil && matches(cert, want, key, issuer) && !now.Before(cert.NotBefore) && !now.After(RenewAt(cert)) {
		return old, false, nil
	}

	want.NotBefore, want.NotAfter = now.Add(-backdate), now.Add(lifetime)
	certText, err := issuer.sign(want, key.Public())
	return Pair{Cert: certText, Key: keyText}, err == nil, err
}

func matches(cert, want *x509.Certificate, key crypto.Signer, issuer *signer) bool {
	public, ok := cert.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	issuerKey := x509.Certificate{PublicKey: issuer.key.Public()}
	return ok && public.Equal(key.Public()) &&
		issuerKey.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil &&
		cert.Issuer.String() == issuer.cert.Subject.String() &&
		cert.Subject.String() == want.Subject.String() &&
		slices.Equal(cert.ExtKeyUsage, want.ExtKeyUsage) &&
		slices.Equal(cert.DNSNames, want.DNSNames) &&
		slices.EqualFunc(cert.IPAddresses, want.IPAddresses, net.IP.Equal)
}
