// Package pki keeps an embedded cluster's certificates on disk and valid.
//
// Renewal keeps the key. A certificate is then replaced by one rename, and what
// a renewed authority signed before stays valid.
package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

// The files in the folder of each authority and identity.
const (
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
	CAFile   = "ca.crt"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// backdate lets a certificate work after the clock is set back a little.
	backdate = time.Hour
)

// Identity describes one certificate.
type Identity struct {
	// Name is its folder.
	Name string
	// Authority is the folder of the authority that signs it.
	Authority string
	User      string
	Groups    []string
	// Hosts are the names and addresses that it serves, if any.
	Hosts []string
}

// Store is a folder of certificates.
type Store struct {
	Dir string
	// Lifetime is that of an identity's certificate.
	Lifetime time.Duration
}

type pair struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// Ensure issues each certificate that is missing, no longer matches its
// description, or is in the last third of its life. It reports whether it did.
func (s Store) Ensure(now time.Time, identities []Identity) (bool, error) {
	issued := false
	authorities := map[string]*pair{}
	for _, id := range identities {
		if authorities[id.Authority] == nil {
			authority, fresh, err := s.ensure(id.Authority, authorityTemplate(id.Authority), nil, now, authorityLifetime)
			if err != nil {
				return issued, err
			}
			authorities[id.Authority], issued = authority, issued || fresh
		}
		authority := authorities[id.Authority]
		_, fresh, err := s.ensure(id.Name, id.template(), authority, now, s.Lifetime)
		if err != nil {
			return issued, err
		}
		issued = issued || fresh
		if err := writeCert(filepath.Join(s.Dir, id.Name, CAFile), authority.cert); err != nil {
			return issued, err
		}
	}
	return issued, nil
}

// Key returns the key in the named folder, making it first if there is none.
func (s Store) Key(name string) (crypto.Signer, error) {
	path := filepath.Join(s.Dir, name, KeyFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if content, err = keyutil.MakeEllipticPrivateKeyPEM(); err == nil {
			err = datadir.WriteFile(path, content)
		}
	}
	if err != nil {
		return nil, err
	}
	parsed, err := keyutil.ParsePrivateKeyPEM(content)
	key, ok := parsed.(crypto.Signer)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is not a private key; restore it from a backup", path)
	}
	return key, nil
}

// ensure keeps one certificate valid. Without an issuer it signs itself.
func (s Store) ensure(name string, want *x509.Certificate, issuer *pair, now time.Time, lifetime time.Duration) (*pair, bool, error) {
	key, err := s.Key(name)
	if err != nil {
		return nil, false, err
	}
	if issuer == nil {
		issuer = &pair{want, key}
	}
	path := filepath.Join(s.Dir, name, CertFile)
	if found, err := certutil.CertsFromFile(path); err == nil {
		if cert := found[0]; matches(cert, want, key, issuer.key) && !due(cert, now) {
			return &pair{cert, key}, false, nil
		}
	}
	want.NotBefore, want.NotAfter = now.Add(-backdate), now.Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, want, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, false, fmt.Errorf("issuing the certificate %s: %w", name, err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, false, err
	}
	return &pair{cert, key}, true, writeCert(path, cert)
}

func due(cert *x509.Certificate, now time.Time) bool {
	lifetime := cert.NotAfter.Sub(cert.NotBefore) - backdate
	return now.Before(cert.NotBefore) || cert.NotAfter.Sub(now) < lifetime/3
}

func matches(cert, want *x509.Certificate, key, issuerKey crypto.Signer) bool {
	public, ok := cert.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	signer := x509.Certificate{PublicKey: issuerKey.Public()}
	return ok && public.Equal(key.Public()) &&
		signer.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil &&
		cert.Subject.String() == want.Subject.String() &&
		slices.Equal(cert.DNSNames, want.DNSNames) &&
		slices.EqualFunc(cert.IPAddresses, want.IPAddresses, net.IP.Equal)
}

func authorityTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: "slipway-" + name},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
}

func (id Identity) template() *x509.Certificate {
	cert := &x509.Certificate{
		Subject:     pkix.Name{CommonName: id.User, Organization: id.Groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(id.Hosts) > 0 {
		cert.ExtKeyUsage = append(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range id.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	return cert
}

func writeCert(path string, cert *x509.Certificate) error {
	content, err := certutil.EncodeCertificates(cert)
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	return datadir.WriteFile(path, content)
}
