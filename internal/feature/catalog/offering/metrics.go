package offering

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	register = promauto.With(metrics.Registry)

	classCount = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "servicecatalog_broker_service_class_count", Help: "Classes that a broker offers.",
	}, []string{"namespace", "broker"})
	planCount = register.NewGaugeVec(prometheus.GaugeOpts{
		Name: "servicecatalog_broker_service_plan_count", Help: "Plans that a broker offers.",
	}, []string{"namespace", "broker"})
	requestCount = register.NewCounterVec(prometheus.CounterOpts{
		Name: "servicecatalog_osb_request_count", Help: "Requests to a broker, by the class of their status, or client-error.",
	}, []string{"namespace", "broker", "method", "status"})
	requestDuration = register.NewHistogramVec(prometheus.HistogramOpts{
		Name: "servicecatalog_osb_request_duration_seconds", Help: "Time until a broker begins its answer.",
		Buckets: prometheus.ExponentialBuckets(0.005, 4, 8),
	}, []string{"namespace", "broker"})
)

// metered counts the requests to one broker.
type metered struct {
	next   http.RoundTripper
	broker client.ObjectKey
}

func (m metered) RoundTrip(req *http.Request) (*http.Response, error) {
	start, class := time.Now(), "client-error"
	resp, err := m.next.RoundTrip(req)
	if err == nil {
		class = fmt.Sprintf("%dxx", resp.StatusCode/100)
	}
	requestCount.WithLabelValues(m.broker.Namespace, m.broker.Name, methodOf(req), class).Inc()
	requestDuration.WithLabelValues(m.broker.Namespace, m.broker.Name).Observe(time.Since(start).Seconds())
	return resp, err
}

var (
	instanceMethods = map[string]string{"PUT": "ProvisionInstance", "PATCH": "UpdateInstance", "DELETE": "DeprovisionInstance", "GET": "GetInstance"}
	bindingMethods  = map[string]string{"PUT": "Bind", "DELETE": "Unbind", "GET": "GetBinding"}
)

func methodOf(req *http.Request) string {
	isBinding, isPoll := strings.Contains(req.URL.Path, "/service_bindings/"), strings.HasSuffix(req.URL.Path, "/last_operation")
	switch {
	case strings.HasSuffix(req.URL.Path, "/v2/catalog"):
		return "GetCatalog"
	case isPoll && isBinding:
		return "PollBindingLastOperation"
	case isPoll:
		return "PollLastOperation"
	case isBinding:
		return bindingMethods[req.Method]
	}
	return instanceMethods[req.Method]
}

func forgetMetrics(broker client.ObjectKey) {
	for _, vector := range []*prometheus.MetricVec{classCount.MetricVec, planCount.MetricVec, requestCount.MetricVec, requestDuration.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"namespace": broker.Namespace, "broker": broker.Name})
	}
}
