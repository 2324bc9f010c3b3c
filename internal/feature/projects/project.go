package projects

import (
	"context"

	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-project/slipway/internal/kube/apiserver"
)

// projects serves namespaces as projects. Every user's requests reach it, so
// it authorizes each of them itself, except for create.
type projects struct {
	apiserver.Virtual[*projectv1.Project]
	rest.TableConvertor

	namespaces corev1client.NamespaceInterface
	members    *membership
	creator    *creator
}

var _ interface {
	rest.Patcher
	rest.Lister
	rest.Watcher
	rest.Creater //nolint:misspell // Its name upstream.
	rest.GracefulDeleter
} = (*projects)(nil)

func (*projects) NewList() runtime.Object { return &projectv1.ProjectList{} }

// namespace returns the project's namespace, if the caller may do verb to it.
func (p *projects) namespace(ctx context.Context, verb, name string) (*corev1.Namespace, error) {
	if err := p.members.require(ctx, verb, name); err != nil {
		return nil, err
	}
	ns, err := p.namespaces.Get(ctx, name, metav1.GetOptions{})
	return ns, projectError(err, name)
}

func (p *projects) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	ns, err := p.namespace(ctx, "get", name)
	if err != nil {
		return nil, err
	}
	return projectOf(ns), nil
}

func namespaceQuery(opts *internalversion.ListOptions) (query metav1.ListOptions, err error) {
	err = internalversion.Convert_internalversion_ListOptions_To_v1_ListOptions(opts, &query, nil)
	return query, err
}

func (p *projects) List(ctx context.Context, opts *internalversion.ListOptions) (runtime.Object, error) {
	query, err := namespaceQuery(opts)
	if err != nil {
		return nil, err
	}
	seen, err := p.members.viewOf(ctx, apiserver.Caller(ctx))
	if err != nil {
		return nil, err
	}
	if !seen.all {
		query.Limit = 0 // A continue token would name someone else's project.
	}
	namespaces, err := p.namespaces.List(ctx, query)
	if err != nil {
		return nil, err
	}
	list := &projectv1.ProjectList{ListMeta: namespaces.ListMeta}
	for i := range namespaces.Items {
		if ns := &namespaces.Items[i]; seen.has(ns.Name) {
			list.Items = append(list.Items, *projectOf(ns))
		}
	}
	return list, nil
}

// Create is for cluster administrators: it takes labels, and makes nobody admin.
func (p *projects) Create(ctx context.Context, obj runtime.Object, admit rest.ValidateObjectFunc, opts *metav1.CreateOptions) (runtime.Object, error) {
	project, err := p.Typed(obj)
	if err != nil {
		return nil, err
	}
	if err := validateNew("Project", &project.ObjectMeta); err != nil {
		return nil, err
	}
	if err := admit(ctx, project); err != nil {
		return nil, err
	}
	ns := &corev1.Namespace{ObjectMeta: project.ObjectMeta, Spec: corev1.NamespaceSpec{Finalizers: project.Spec.Finalizers}}
	ns.ManagedFields = nil
	return p.creator.create(ctx, ns, nil, opts.DryRun)
}

func (p *projects) Delete(ctx context.Context, name string, admit rest.ValidateObjectFunc, opts *metav1.DeleteOptions) (runtime.Object, bool, error) {
	ns, err := p.namespace(ctx, "delete", name)
	if err != nil {
		return nil, false, err
	}
	project := projectOf(ns)
	exactly := &metav1.Preconditions{UID: &ns.UID}
	if want := opts.Preconditions; want != nil {
		if want.UID != nil && *want.UID != project.UID {
			return nil, false, modified(name)
		}
		exactly.ResourceVersion = want.ResourceVersion
	}
	if err := admit(ctx, project); err != nil {
		return nil, false, err
	}
	if err := p.namespaces.Delete(ctx, name, metav1.DeleteOptions{DryRun: opts.DryRun, Preconditions: exactly}); err != nil {
		return nil, false, projectError(err, name)
	}
	details := &metav1.StatusDetails{Group: projectResource.Group, Kind: projectResource.Resource, Name: name, UID: project.UID}
	return &metav1.Status{Status: metav1.StatusSuccess, Details: details}, false, nil
}
