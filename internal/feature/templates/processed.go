package templates

import (
	"context"

	templatev1 "github.com/openshift/api/template/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// processed answers a template with the same template, processed. It stores nothing.
type processed struct {
	apiserver.Virtual[*templatev1.Template]
}

func (processed) GetSingularName() string { return "processedtemplate" }

func (p processed) Create(ctx context.Context, obj runtime.Object, admit rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	t, err := p.Typed(obj)
	if err != nil {
		return nil, err
	}
	if err := admit(ctx, t); err != nil {
		return nil, err
	}
	if errs := templating.Template(t); len(errs) > 0 {
		return nil, apierrors.NewInvalid(Group.Version.WithKind("Template").GroupKind(), t.Name, errs)
	}

	t.ManagedFields = nil
	return t, nil
}
