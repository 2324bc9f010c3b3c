package registrysources

import "net/http"

// TLSOnly stops a registry's client from falling back to plain HTTP, as it does for private addresses.
type TLSOnly struct {
	Next http.RoundTripper
	// Refusal answers a plain request.
	Refusal error
}

// RoundTrip implements http.RoundTripper.
func (t TLSOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		return nil, t.Refusal
	}
	return t.Next.RoundTrip(r)
}
