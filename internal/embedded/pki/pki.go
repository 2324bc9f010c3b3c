// Package pki keeps an embedded cluster's certificates on disk and valid.
package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-project/slipway/internal/kube/atomicfile"
	"github.com/slipway-project/slipway/internal/kube/pki"
)

// The files in the folder of each authority and identity.
const (
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
	CAFile   = "ca.crt"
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
	// ServerOnly keeps it from authenticating as User.
	ServerOnly bool
}

// Store is a folder of certificates.
type Store struct {
	Dir string
	// Lifetime is that of an identity's certificate.
	Lifetime time.Duration
}

// Ensure issues each certificate that is missing, no longer matches its
// description, or is in the last third of its life. It reports whether it did.
func (s Store) Ensure(now time.Time, identities []Identity) (issued bool, err error) {
	for _, id := range identities {
		authority, newAuthority, err := s.update(id.Authority, func(old pki.Pair) (pki.Pair, bool, error) {
			return pki.Authority(old, authorityName(id.Authority, old), pki.AuthorityLifetime, now)
		})
		if err != nil {
			return issued, err
		}

		request := pki.Request{CommonName: id.User, Groups: id.Groups, Hosts: id.Hosts, Client: !id.ServerOnly, Lifetime: s.Lifetime}
		_, renewed, err := s.update(id.Name, func(old pki.Pair) (pki.Pair, bool, error) { return authority.Issue(old, request, now) })
		issued = issued || newAuthority || renewed
		if err != nil {
			return issued, err
		}

		if err := s.write(id.Name, CAFile, authority.Cert); err != nil {
			return issued, err
		}
	}
	return issued, nil
}

// authorityName keeps the name that an authority has. A new one gets a name of its own,
// since a browser's store cannot tell apart the authorities of two clusters that share one.
func authorityName(folder string, old pki.Pair) string {
	if cert, err := old.Certificate(); err == nil {
		return cert.Subject.CommonName
	}
	return "slipway-" + folder + "-" + rand.Text()[:8]
}

// EnsureKey makes a key in the named folder, if there is none.
func (s Store) EnsureKey(name string) error {
	_, _, err := s.update(name, func(old pki.Pair) (pki.Pair, bool, error) {
		key, err := pki.EnsureKey(old.Key)
		return pki.Pair{Key: key}, false, err
	})
	return err
}

// Constrained returns a certificate of the identities' authority that vouches for their hosts alone.
func (s Store) Constrained(identities ...Identity) ([]byte, error) {
	var served []*x509.Certificate
	for _, id := range identities {
		pair, readErr := s.read(id.Name)
		cert, err := pair.Certificate()
		if err := errors.Join(readErr, err); err != nil {
			return nil, fmt.Errorf("reading the certificate %s: %w", id.Name, err)
		}
		served = append(served, cert)
	}

	authority, err := s.read(identities[0].Authority)
	if err != nil {
		return nil, err
	}
	return authority.Constrained(served...)
}

// update stores what next makes of the pair in the named folder.
func (s Store) update(name string, next func(old pki.Pair) (pki.Pair, bool, error)) (pki.Pair, bool, error) {
	old, err := s.read(name)
	if err != nil {
		return old, false, err
	}

	pair, issued, err := next(old)
	if errors.Is(err, pki.ErrBadKey) {
		err = fmt.Errorf("%s %w; restore it from a backup", filepath.Join(s.Dir, name, KeyFile), pki.ErrBadKey)
	}
	if err != nil {
		return pair, false, err
	}
	return pair, issued, errors.Join(s.write(name, KeyFile, pair.Key), s.write(name, CertFile, pair.Cert))
}

// read leaves empty what is missing.
func (s Store) read(name string) (pki.Pair, error) {
	cert, _ := os.ReadFile(filepath.Join(s.Dir, name, CertFile)) // It can be issued again.
	key, err := os.ReadFile(filepath.Join(s.Dir, name, KeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return pki.Pair{Cert: cert, Key: key}, err
}

func (s Store) write(name, file string, content []byte) error {
	path := filepath.Join(s.Dir, name, file)
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) {
		return nil
	}
	return atomicfile.Write(path, content)
}
