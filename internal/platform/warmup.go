package platform

import (
	"net/http"
	"time"
)

// promptReads tries a refused read again at once. The first watch or list of each
// CRD is told to come back in a second while its cache starts, which takes milliseconds.
type promptReads struct{ next http.RoundTripper }

func (p promptReads) RoundTrip(r *http.Request) (*http.Response, error) {
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		response, err := p.next.RoundTrip(r)
		if err != nil || response.StatusCode != http.StatusTooManyRequests || r.Method != http.MethodGet || pause > 200*time.Millisecond {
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
func (p promptReads) WrappedRoundTripper() http.RoundTripper { return p.next }
