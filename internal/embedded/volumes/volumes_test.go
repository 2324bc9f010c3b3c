package volumes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
)

// The supervisor calls Run again, in the same process, whenever it returns.
func TestTheProvisionerCanBeRunAgain(t *testing.T) {
	api := httptest.NewServer(http.NotFoundHandler())
	defer api.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	for run := range 2 {
		if err := Run(ended, &rest.Config{Host: api.URL}, Disk{Dir: t.TempDir()}); err != nil {
			t.Fatalf("run %d: %v", run+1, err)
		}
	}
}
