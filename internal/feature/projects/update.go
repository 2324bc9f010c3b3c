package projects

import (
	"context"
	"maps"
	"slices"

	"github.com/openshift/api/annotations"
	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
)

// editable are the annotations that a project's admins may change. The rest of
// a namespace's metadata is policy, such as its Pod Security level.
var editable = sets.New(annotations.OpenShiftDisplayName, annotations.OpenShiftDescription, corev1.LastAppliedConfigAnnotation)

func (p *projects) Update(ctx context.Context, name string, change rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc,
	admit rest.ValidateObjectUpdateFunc, mayCreate bool, opts *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	for {
		ns, err := p.namespace(ctx, "update", name)
		if apierrors.IsNotFound(err) && mayCreate {
			obj, err := change.UpdatedObject(ctx, p.New())
			if err == nil {
				obj, err = p.Create(ctx, obj, admitCreate, &metav1.CreateOptions{DryRun: opts.DryRun})
			}
			return obj, true, err
		}
		if err != nil {
			return nil, false, err
		}
		if ns.Annotations, err = p.updatedAnnotations(ctx, projectOf(ns), change, admit); err != nil {
			return nil, false, err
		}
		switch ns, err = p.namespaces.Update(ctx, ns, metav1.UpdateOptions{DryRun: opts.DryRun}); {
		case err == nil:
			return projectOf(ns), false, nil
		case !apierrors.IsConflict(err):
			return nil, false, projectError(err, name)
		}
	}
}

func (p *projects) updatedAnnotations(ctx context.Context, old *projectv1.Project, change rest.UpdatedObjectInfo, admit rest.ValidateObjectUpdateFunc) (map[string]string, error) {
	obj, err := change.UpdatedObject(ctx, old.DeepCopy())
	if err != nil {
		return nil, err
	}
	project, err := p.Typed(obj)
	if err != nil {
		return nil, err
	}
	if project.ResourceVersion != "" && project.ResourceVersion != old.ResourceVersion || project.UID != "" && project.UID != old.UID {
		return nil, modified(old.Name)
	}
	if errs := validateUpdate(project, old); len(errs) > 0 {
		return nil, apierrors.NewInvalid(Group.Version.WithKind("Project").GroupKind(), old.Name, errs)
	}
	return project.Annotations, admit(ctx, project, old)
}

func validateUpdate(project, old *projectv1.Project) field.ErrorList {
	const remedy = "only the display name and description of a project can be changed; a cluster administrator can edit its namespace"
	metadata := field.NewPath("metadata")
	errs := validateDisplayName(project.Annotations[annotations.OpenShiftDisplayName], metadata.Child("annotations").Key(annotations.OpenShiftDisplayName))
	for _, key := range changedKeys(project.Annotations, old.Annotations) {
		if !editable.Has(key) {
			errs = append(errs, field.Forbidden(metadata.Child("annotations").Key(key), remedy))
		}
	}
	for _, key := range changedKeys(project.Labels, old.Labels) {
		errs = append(errs, field.Forbidden(metadata.Child("labels").Key(key), remedy))
	}
	if len(project.Finalizers) > 0 {
		errs = append(errs, field.Forbidden(metadata.Child("finalizers"), remedy))
	}
	if len(project.OwnerReferences) > 0 {
		errs = append(errs, field.Forbidden(metadata.Child("ownerReferences"), remedy))
	}
	if project.Spec.Finalizers != nil && !slices.Equal(project.Spec.Finalizers, old.Spec.Finalizers) {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "finalizers"), remedy))
	}
	return errs
}

func changedKeys(a, b map[string]string) []string {
	keys := sets.KeySet(a).Union(sets.KeySet(b))
	maps.DeleteFunc(keys, func(key string, _ sets.Empty) bool {
		was, inB := b[key]
		is, inA := a[key]
		return inA == inB && is == was
	})
	return sets.List(keys)
}
