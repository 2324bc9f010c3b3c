// Package admission is the webhook that refuses configuration that cannot work, and warns of every field that would have no effect.
package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/slipway-project/slipway/internal/feature/operators/kinds"
	"github.com/slipway-project/slipway/internal/feature/operators/render"
)

// Path is where the webhook's configuration expects it.
const Path = "/webhooks/configuration"

var specPath = field.NewPath("spec")

// New returns the webhook. Only on the embedded cluster does the platform run kube-apiserver and the node.
func New(embedded bool) http.Handler {
	return &webhook.Webhook{Handler: webhook.HandlerFunc(func(_ context.Context, req webhook.Request) webhook.Response {
		all := kinds.All()
		i := slices.IndexFunc(all, func(k *kinds.Kind) bool { return k.GVK() == schema.GroupVersionKind(req.Kind) })
		if i < 0 {
			return webhook.Allowed("")
		}
		r := &review{kind: all[i], embedded: embedded}
		if req.Namespace != r.kind.Key.Namespace {
			r.refuse(field.NotSupported(field.NewPath("metadata", "namespace"), req.Namespace, []string{r.kind.Key.Namespace}))
		}
		spec := specOf(req.Object.Raw)
		r.check(spec)
		response := webhook.Allowed("").WithWarnings(r.warnings...)
		// What is stored already must not stand in the way of a label or a finalizer.
		if len(r.problems) > 0 && (req.OldObject.Raw == nil || !reflect.DeepEqual(spec, specOf(req.OldObject.Raw))) {
			response.Allowed, response.Result = false, &apierrors.NewInvalid(r.kind.GVK().GroupKind(), req.Name, r.problems).ErrStatus
		}
		return response
	})}
}

func specOf(raw []byte) map[string]any {
	var obj struct{ Spec map[string]any }
	_ = json.Unmarshal(raw, &obj) // The schema has been checked.
	return obj.Spec
}

// A review is the admission of one write.
type review struct {
	kind     *kinds.Kind
	embedded bool
	problems field.ErrorList
	warnings []string
}

func (r *review) refuse(problem *field.Error) { r.problems = append(r.problems, problem) }

func (r *review) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

func (r *review) check(spec map[string]any) {
	for _, path := range r.kind.Ignored(spec) {
		r.warn("%s is stored, but Slipway does not act on it", path)
	}
	switch r.kind {
	case kinds.Image:
		as(r, spec, r.image)
	case kinds.APIServer:
		as(r, spec, r.apiserver)
	case kinds.Ingress:
		as(r, spec, r.ingress)
	case kinds.Project:
		as(r, spec, r.project)
	case kinds.Proxy:
		as(r, spec, r.proxy)
	case kinds.Network, kinds.ClusterVersion, kinds.Infrastructure, kinds.DNS, kinds.Authentication, kinds.OAuth, kinds.Console, kinds.FeatureGate:
	default:
		as(r, spec, r.operator)
	}
}

// as decodes as every reader of the object will, so a field of the wrong type breaks none of them.
func as[T any](r *review, spec map[string]any, check func(*T)) {
	typed, err := render.Decode[T](spec)
	if err != nil {
		r.refuse(field.Invalid(specPath, field.OmitValueType{}, err.Error()))
		return
	}
	check(&typed)
}
