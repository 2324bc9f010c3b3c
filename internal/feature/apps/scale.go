package apps

import (
	"context"
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/openshift/library-go/pkg/apps/appsutil"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

var (
	scaleKind    = autoscalingv1.SchemeGroupVersion.WithKind("Scale")
	replicasPath = managedfields.ResourcePathMappings{appsv1.GroupVersion.String(): fieldpath.MakePathOrDie("spec", "replicas")}
)

// scaleREST serves deploymentconfigs/scale, for `oc scale` and autoscalers.
type scaleREST struct {
	apiserver.Virtual[*autoscalingv1.Scale]
	configs *store
}

var _ rest.Patcher = scaleREST{}

func (scaleREST) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind { return scaleKind }

func (r scaleREST) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	dc, err := r.configs.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	return scaleOf(dc), nil
}

func (r scaleREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	admit rest.ValidateObjectUpdateFunc, _ bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	dc, err := r.configs.Modify(ctx, name, opts, func(dc *appsv1.DeploymentConfig) error {
		owners, before := managedfields.NewScaleHandler(dc.ManagedFields, appsv1.GroupVersion, replicasPath), scaleOf(dc)
		var err error
		if before.ManagedFields, err = owners.ToSubresource(); err != nil {
			return fmt.Errorf("reading who manages spec.replicas: %w", err)
		}
		obj, err := info.UpdatedObject(ctx, before)
		if err != nil {
			return err
		}
		scale, ok := obj.(*autoscalingv1.Scale)
		if !ok {
			return apierrors.NewBadRequest(fmt.Sprintf("expected a Scale, got %T", obj))
		}
		if errs := validation.ValidateNonnegativeField(int64(scale.Spec.Replicas), field.NewPath("spec", "replicas")); len(errs) > 0 {
			return apierrors.NewInvalid(scaleKind.GroupKind(), name, errs)
		}
		if err := admit(ctx, scale, before); err != nil {
			return err
		}
		dc.Spec.Replicas, dc.ResourceVersion = scale.Spec.Replicas, scale.ResourceVersion
		if scale.UID != "" {
			dc.UID = scale.UID
		}
		dc.ManagedFields, err = owners.ToParent(scale.ManagedFields)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	return scaleOf(dc), false, nil
}

func scaleOf(dc *appsv1.DeploymentConfig) *autoscalingv1.Scale {
	// The name keeps out the pods of another config with the same selector.
	pods := labels.Merge(dc.Spec.Selector, labels.Set{appsutil.DeploymentConfigLabel: dc.Name})
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name: dc.Name, Namespace: dc.Namespace, UID: dc.UID,
			ResourceVersion: dc.ResourceVersion, CreationTimestamp: dc.CreationTimestamp,
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: dc.Spec.Replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: dc.Status.Replicas, Selector: pods.String()},
	}
}
