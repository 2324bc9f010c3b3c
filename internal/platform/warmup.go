package platform

import (
	"net/http"
	"time"
)

// promptWatches tries a refused watch again at once. The first watch of each
// CRD is told to come back in a second while its cache starts, which takes milliseconds.
type promptWatches struct{ next http.RoundTripper }

func (p promptWatches) RoundTrip(r *http.Request) (*http.Response, error) {
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		response, err := p.next.RoundTrip(r)
		if err != nil || response.StatusCode != http.StatusTooManyRequests || r.URL.Query().Get("watch") != "true" || pause > 200*time.Millisecond {
			return response, err
		}
		_ = response.Body.Close()
		select {
		case <-r.Context().Done():
			return nil, r.Context().Err()
		case <-time.After(pause):
		}
	}
}

// WrappedRoundTripper lets client-go reach the transport beneath.
func (p promptWatches) WrappedRoundTripper() http.RoundTripper { return p.next }
