package embedded

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/slipway-project/slipway/internal/embedded/pki"
)

// probeURL returns a probe that GETs url, with the certificate and authority of id.
func (c *cluster) probeURL(id pki.Identity, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		secure, err := rest.TLSConfigFor(c.restConfig(id))
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		transport := &http.Transport{DialContext: c.dial, DisableKeepAlives: true, TLSClientConfig: secure}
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
