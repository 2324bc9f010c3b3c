package platform

import (
	"errors"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	requests "k8s.io/apiserver/pkg/endpoints/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// metricsHandler serves the controllers' registry and the API server's. Both
// describe the Go runtime and the clients, so the first to have a name keeps it.
func metricsHandler() http.Handler {
	requests.Register()
	both := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		ours, err := metrics.Registry.Gather()
		theirs, theirErr := legacyregistry.DefaultGatherer.Gather()
		theirs = slices.DeleteFunc(theirs, func(family *dto.MetricFamily) bool {
			return slices.ContainsFunc(ours, func(f *dto.MetricFamily) bool { return f.GetName() == family.GetName() })
		})
		return append(ours, theirs...), errors.Join(err, theirErr)
	})
	return promhttp.HandlerFor(both, promhttp.HandlerOpts{})
}
