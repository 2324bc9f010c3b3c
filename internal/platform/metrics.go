package platform

import (
	"context"

	"github.com/slipway-project/slipway/internal/feature/metrics"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

func metricsPart() Part {
	return Part{
		Name:      "metrics",
		Groups:    []*apiserver.Group{metrics.Group},
		Manifests: metrics.Manifests,
		Serve:     func(_ context.Context, env *Env) error { return metrics.Install(env.API, env.Kube) },
	}
}
