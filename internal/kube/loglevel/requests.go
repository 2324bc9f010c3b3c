package loglevel

import (
	"net/http"
	"time"

	"github.com/felixge/httpsnoop"
	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// Served logs each request that next answers, from Debug on. Queries are left out, since they may hold credentials.
func Served(logger logr.Logger, next http.Handler) http.Handler {
	debug := logger.V(Debug)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !debug.Enabled() {
			next.ServeHTTP(w, r)
			return
		}
		answer := httpsnoop.CaptureMetrics(next, w, r.WithContext(klog.NewContext(r.Context(), logger)))
		debug.Info("Served a request", "method", r.Method, "host", r.Host, "path", r.URL.Path, "status", answer.Code, "took", answer.Duration)
	})
}

// Sent logs each request to the logger of its context: writes from Debug on, and reads from Trace on.
func Sent(next http.RoundTripper) http.RoundTripper { return sent{next} }

type sent struct{ next http.RoundTripper }

func (s sent) WrappedRoundTripper() http.RoundTripper { return s.next }

func (s sent) RoundTrip(r *http.Request) (*http.Response, error) {
	verbosity := Debug
	if r.Method == http.MethodGet {
		verbosity = Trace
	}
	logger := klog.FromContext(r.Context()).V(verbosity)
	if !logger.Enabled() {
		return s.next.RoundTrip(r)
	}
	began := time.Now()
	response, err := s.next.RoundTrip(r)
	if err != nil {
		logger.Info("Sent a request", "method", r.Method, "path", r.URL.Path, "err", err)
		return nil, err
	}
	logger.Info("Sent a request", "method", r.Method, "path", r.URL.Path, "status", response.StatusCode, "took", time.Since(began))
	return response, nil
}
