package projects

import (
	"context"
	"errors"
	"strings"

	"github.com/openshift/api/annotations"
	projectv1 "github.com/openshift/api/project/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/apiserver/pkg/warning"

	"github.com/slipway-project/slipway/internal/domain/project"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

var requestResource = projectv1.Resource("projectrequests")

// requests makes projects for users who may not create namespaces.
type requests struct {
	apiserver.Virtual[*projectv1.ProjectRequest]
	rest.TableConvertor

	members *membership
	creator *creator
}

var _ interface {
	rest.Lister
	rest.Creater //nolint:misspell // Its name upstream.
} = (*requests)(nil)

func (*requests) NewList() runtime.Object { return &metav1.Status{} }

// List is how oc asks whether its user may request a project.
func (r *requests) List(ctx context.Context, _ *internalversion.ListOptions) (runtime.Object, error) {
	allowed, err := authz.Allowed(ctx, r.members.authorizer, apiserver.Caller(ctx), authz.Act{Verb: "create", Group: requestResource.Group, Resource: requestResource.Resource})
	switch {
	case err != nil:
		return nil, err
	case !allowed:
		return nil, apierrors.NewForbidden(requestResource, "", errors.New("you may not request a project; ask a cluster administrator for one, or for the role self-provisioner"))
	}
	return &metav1.Status{Status: metav1.StatusSuccess}, nil
}

func (r *requests) Create(ctx context.Context, obj runtime.Object, admit rest.ValidateObjectFunc, opts *metav1.CreateOptions) (runtime.Object, error) {
	request, err := r.Typed(obj)
	if err != nil {
		return nil, err
	}
	if err := validateNew("ProjectRequest", &request.ObjectMeta, validateDisplayName(request.DisplayName, field.NewPath("displayName"))...); err != nil {
		return nil, err
	}
	if err := admit(ctx, request); err != nil {
		return nil, err
	}
	delete(request.Annotations, corev1.LastAppliedConfigAnnotation)
	if len(request.Labels)+len(request.Annotations)+len(request.Finalizers)+len(request.OwnerReferences) > 0 {
		warning.AddWarning(ctx, "", "a project takes only its name, displayName and description from the request; the other metadata was left out")
	}
	who := apiserver.Caller(ctx)
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: request.Name, Annotations: map[string]string{
		annotations.OpenShiftDisplayName:     request.DisplayName,
		annotations.OpenShiftDescription:     request.Description,
		projectv1.ProjectRequesterAnnotation: who.GetName(),
	}}}
	return r.creator.create(ctx, ns, who, opts.DryRun)
}

// validateNew settles a new project's name, and refuses it if there is anything wrong, with errs or beyond them.
func validateNew(kind string, meta *metav1.ObjectMeta, errs ...*field.Error) error {
	if meta.Name == "" && meta.GenerateName != "" {
		meta.Name = names.SimpleNameGenerator.GenerateName(meta.GenerateName)
	}
	errs = append(errs, validation.ValidateObjectMeta(meta, false, validation.ValidateNamespaceName, field.NewPath("metadata"))...)
	if project.Reserved(meta.Name) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), meta.Name,
			`"openshift" and names that start with "openshift-", "kube-" or "slipway-" are reserved for the cluster; choose another`))
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(Group.Version.WithKind(kind).GroupKind(), meta.Name, errs)
	}
	return nil
}

func validateDisplayName(name string, path *field.Path) field.ErrorList {
	if strings.ContainsAny(name, "\t\r\n") {
		return field.ErrorList{field.Invalid(path, name, "must be one line, without tabs")}
	}
	return nil
}
