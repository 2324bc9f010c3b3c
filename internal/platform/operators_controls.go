package platform

import (
	"context"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/slipway-project/slipway/internal/feature/brokers/bundle"
	"github.com/slipway-project/slipway/internal/feature/brokers/template"
	"github.com/slipway-project/slipway/internal/feature/catalog/admission"
	"github.com/slipway-project/slipway/internal/feature/operators"
	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
)

// operatorOf returns the operator that answers for a part's controllers, a task or a handler's pattern.
func operatorOf(name string) *kinds.Kind {
	switch name {
	case admission.Path:
		return kinds.CatalogAPIServer
	case "catalog":
		return kinds.CatalogControllers
	case bundleBrokerName, brokerPath(bundle.Name) + "/":
		return kinds.BundleBroker
	case templateBrokerName, brokerPath(template.Name) + "/":
		return kinds.TemplateBroker
	case "routes":
		return kinds.IngressController
	case registryOperator:
		return kinds.ImageRegistry
	}
	return kinds.OpenShiftAPIServer
}

func newControls() map[*kinds.Kind]*operators.Controls {
	controls := map[*kinds.Kind]*operators.Controls{}
	for _, kind := range kinds.Operators() {
		controls[kind] = &operators.Controls{}
	}
	return controls
}

// logger follows the logLevel of the operator that answers for name.
func (e *Env) logger(name string) logr.Logger {
	return e.controls[operatorOf(name)].OperandLog.Logger(klog.Background()).WithName(strings.Trim(name, "/"))
}

// operated returns the context for a part's controllers, whose logs and writes their operator controls.
func (e *Env) operated(ctx context.Context, part string) context.Context {
	return klog.NewContext(e.controls[operatorOf(part)].Writes.Context(ctx, "a controller of "+part), e.logger(part))
}
