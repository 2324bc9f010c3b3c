package embedded

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/slipway-project/slipway/internal/embedded/pki"
)

// probeURL returns a probe that GETs url, with the certificate and authority of id.
func (c *cluster) probeURL(id pki.Identity, url string) func(context.Context) error {
	file := func(name string) string { return c.Dir.Path("pki", id.Name, name) }
	return func(ctx context.Context) error {
		pair, err := tls.LoadX509KeyPair(file(pki.CertFile), file(pki.KeyFile))
		if err != nil {
			return err
		}
		authority, err := os.ReadFile(file(pki.CAFile))
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(authority)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		transport := &http.Transport{DialContext: c.dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode == http.StatusOK {
			return nil
		}
		body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		return fmt.Errorf("%s: %.300s", response.Status, failedChecks(string(body)))
	}
}

// failedChecks drops the checks that passed from a Kubernetes health report.
func failedChecks(report string) string {
	var failed []string
	for line := range strings.Lines(report) {
		if !strings.HasPrefix(line, "[+]") {
			failed = append(failed, strings.TrimSpace(line))
		}
	}
	return strings.Join(failed, "; ")
}
