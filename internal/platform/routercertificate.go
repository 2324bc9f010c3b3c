package platform

import (
	"crypto/tls"
	"fmt"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/slipway-project/slipway/internal/platform/certificate"
)

// routerCertificate follows the router's default certificate. Its key is good for nothing but serving routes.
func routerCertificate(env *Env) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	dir := filepath.Join(env.CertDir, certificate.RouterDir)
	watcher, err := certwatcher.New(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("reading the router's default certificate: %w", err)
	}

	env.Go("router certificate", watcher.Start)
	return watcher.GetCertificate, nil
}
