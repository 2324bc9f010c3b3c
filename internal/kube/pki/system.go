package pki

import (
	"errors"
	"os"
)

// SystemStores are where Linux distributions keep their certificate authorities. Go reads the first.
var SystemStores = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// SystemAuthorities returns this machine's certificate authorities, in PEM.
func SystemAuthorities() ([]byte, error) {
	for _, path := range SystemStores {
		if content, err := os.ReadFile(path); err == nil {
			return content, nil
		}
	}
	return nil, errors.New("this machine has no certificate authorities; install ca-certificates")
}
