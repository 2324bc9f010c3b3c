package apps

import (
	"context"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// triggerManager is the field manager under which the controller writes a trigger's image. It is never
// stored: the fields stay with whoever applied the manifest, so applying it again meets no conflict.
const triggerManager = "slipway-image-trigger"

func writtenByTrigger(dc *appsv1.DeploymentConfig) bool {
	return slices.ContainsFunc(dc.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == triggerManager })
}

// configREST serves deploymentconfigs.
type configREST struct{ *store }

// Update checks for conflicts against a config whose images the platform does not own.
func (r configREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc,
	admitUpdate rest.ValidateObjectUpdateFunc, allowCreate bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return r.store.Update(ctx, name, onReleasedImages{info}, admitCreate, admitUpdate, allowCreate, opts)
}

type onReleasedImages struct{ rest.UpdatedObjectInfo }

func (i onReleasedImages) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	if dc, ok := old.(*appsv1.DeploymentConfig); ok {
		released := *dc
		imagestream.ReleaseImages(&released)
		old = &released
	}
	return i.UpdatedObjectInfo.UpdatedObject(ctx, old)
}
