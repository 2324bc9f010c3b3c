package authorization

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// view serves the RBAC kind R as the OpenShift kind T. It has no watch, which
// keeps the garbage collector and quota from counting each object twice.
type view[T, R client.Object] struct {
	apiserver.Virtual[T]
	rest.TableConvertor

	connect  connect
	list     client.ObjectList
	rbacList client.ObjectList
	fromRBAC func(R) T
	// toRBAC is given a nil old for a new object.
	toRBAC func(obj, old T) (R, field.ErrorList)
}

func (v *view[T, R]) NewList() runtime.Object { return v.list.DeepCopyObject() }

// show leaves out the managed fields, which describe the RBAC kind.
func (v *view[T, R]) show(stored R) T {
	obj := v.fromRBAC(stored)
	obj.SetManagedFields(nil)
	return obj
}

func (v *view[T, R]) convert(obj runtime.Object, old T) (stored R, err error) {
	typed, err := v.Typed(obj)
	if err != nil {
		return stored, err
	}
	stored, errs := v.toRBAC(typed, old)
	if len(errs) > 0 {
		return stored, apierrors.NewInvalid(Group.Version.WithKind(apiserver.KindOf[T]()).GroupKind(), typed.GetName(), errs)
	}
	stored.SetManagedFields(nil)
	return stored, nil
}

func (v *view[T, R]) read(ctx context.Context, name string) (client.Client, R, error) {
	stored := apiserver.NewObject[R]()
	c, err := v.connect(ctx)
	if err == nil {
		err = c.Get(ctx, client.ObjectKey{Namespace: request.NamespaceValue(ctx), Name: name}, stored)
	}
	return c, stored, err
}

func (v *view[T, R]) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	_, stored, err := v.read(ctx, name)
	if err != nil {
		return nil, err
	}
	return v.show(stored), nil
}

func (v *view[T, R]) List(ctx context.Context, opts *internalversion.ListOptions) (runtime.Object, error) {
	c, err := v.connect(ctx)
	if err != nil {
		return nil, err
	}
	stored, _ := v.rbacList.DeepCopyObject().(client.ObjectList)
	if err := c.List(ctx, stored, &client.ListOptions{
		Namespace: request.NamespaceValue(ctx), LabelSelector: opts.LabelSelector, FieldSelector: opts.FieldSelector, Limit: opts.Limit, Continue: opts.Continue,
	}); err != nil {
		return nil, err
	}
	items, err := meta.ExtractList(stored)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		typed, _ := item.(R)
		items[i] = v.show(typed)
	}
	list, _ := v.NewList().(client.ObjectList)
	list.SetResourceVersion(stored.GetResourceVersion())
	list.SetContinue(stored.GetContinue())
	return list, meta.SetList(list, items)
}

func (v *view[T, R]) Create(ctx context.Context, obj runtime.Object, admit rest.ValidateObjectFunc, opts *metav1.CreateOptions) (runtime.Object, error) {
	var none T
	stored, err := v.convert(obj, none)
	if err != nil {
		return nil, err
	}
	if err := admit(ctx, obj); err != nil {
		return nil, err
	}
	c, err := v.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.Create(ctx, stored, &client.CreateOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager}); err != nil {
		return nil, err
	}
	return v.show(stored), nil
}

func (v *view[T, R]) Update(ctx context.Context, name string, change rest.UpdatedObjectInfo, admitNew rest.ValidateObjectFunc,
	admit rest.ValidateObjectUpdateFunc, mayCreate bool, opts *metav1.UpdateOptions,
) (result runtime.Object, created bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		c, stored, err := v.read(ctx, name)
		if created = mayCreate && apierrors.IsNotFound(err); err != nil && !created {
			return err
		}
		old := v.show(stored)
		obj, err := change.UpdatedObject(ctx, old.DeepCopyObject())
		if err != nil {
			return err
		}
		if created {
			result, err = v.Create(ctx, obj, admitNew, &metav1.CreateOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager})
			return err
		}
		if stored, err = v.convert(obj, old); err != nil {
			return err
		}
		if err := admit(ctx, obj, old); err != nil {
			return err
		}
		err = c.Update(ctx, stored, &client.UpdateOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager})
		result = v.show(stored)
		return err
	})
	return result, created, err
}

func (v *view[T, R]) Delete(ctx context.Context, name string, admit rest.ValidateObjectFunc, opts *metav1.DeleteOptions) (runtime.Object, bool, error) {
	c, stored, err := v.read(ctx, name)
	if err != nil {
		return nil, false, err
	}
	if err := admit(ctx, v.show(stored)); err != nil {
		return nil, false, err
	}
	err = c.Delete(ctx, stored, &client.DeleteOptions{DryRun: opts.DryRun, Preconditions: opts.Preconditions, PropagationPolicy: opts.PropagationPolicy})
	return &metav1.Status{Status: metav1.StatusSuccess}, len(stored.GetFinalizers()) == 0, err
}
