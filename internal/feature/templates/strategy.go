package templates

import (
	"context"
	"fmt"
	"slices"

	templatev1 "github.com/openshift/api/template/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-project/slipway/internal/domain/templating"
	"github.com/slipway-project/slipway/internal/kube/apiserver"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// instanceStrategy guards spec.requester, whose rights the controller borrows.
type instanceStrategy struct {
	apiserver.DefaultStrategy[*templatev1.TemplateInstance]

	authorizer authz.Authorizer
}

func (instanceStrategy) ResetFields() []string { return []string{"status"} }

func (instanceStrategy) PrepareForCreate(ctx context.Context, ti *templatev1.TemplateInstance) {
	ti.Status = templatev1.TemplateInstanceStatus{}
	controllerutil.AddFinalizer(ti, templatev1.TemplateInstanceFinalizer)
	if me := caller(ctx); ti.Spec.Requester == nil || claimsNoMoreThan(ti.Spec.Requester, me) {
		ti.Spec.Requester = me
	}
}

func (instanceStrategy) PrepareForUpdate(_ context.Context, ti, old *templatev1.TemplateInstance) {
	ti.Status = old.Status
	if ti.Spec.Requester == nil || claimsNoMoreThan(ti.Spec.Requester, old.Spec.Requester) {
		ti.Spec.Requester = old.Spec.Requester
	}
	switch {
	case old.DeletionTimestamp == nil:
		controllerutil.AddFinalizer(ti, templatev1.TemplateInstanceFinalizer)
	case controllerutil.ContainsFinalizer(old, metav1.FinalizerOrphanDependents):
		// The controller might not see that finalizer before it goes, and would then delete the objects.
		controllerutil.RemoveFinalizer(ti, templatev1.TemplateInstanceFinalizer)
	}
}

func (s instanceStrategy) Validate(ctx context.Context, ti *templatev1.TemplateInstance) field.ErrorList {
	spec := field.NewPath("spec")
	errs := append(apiserver.ValidateName(ti), templating.ValidateStored(&ti.Spec.Template, spec.Child("template"))...)
	if ti.Spec.Secret != nil && ti.Spec.Secret.Name == "" {
		errs = append(errs, field.Required(spec.Child("secret", "name"), ""))
	}
	switch at := spec.Child("requester"); {
	case ti.Spec.Requester.Username == "":
		errs = append(errs, field.Required(at.Child("username"), ""))
	case !claimsNoMoreThan(ti.Spec.Requester, caller(ctx)):
		errs = append(errs, s.mayAssign(ctx, ti, at)...)
	}
	return errs
}

func (s instanceStrategy) mayAssign(ctx context.Context, ti *templatev1.TemplateInstance, at *field.Path) field.ErrorList {
	who, _ := request.UserFrom(ctx)
	allowed, err := authz.Allowed(ctx, s.authorizer, who, authz.Act{
		Verb: "assign", Group: templatev1.GroupName, Resource: "templateinstances", Namespace: ti.Namespace, Name: ti.Name,
	})
	switch {
	case allowed:
		return nil
	case err != nil:
		return field.ErrorList{field.InternalError(at, fmt.Errorf("checking who may be named: %w", err))}
	}
	return field.ErrorList{field.Forbidden(at, `only you, with your own groups, unless you may "assign" templateinstances; leave it out`)}
}

func (instanceStrategy) ValidateUpdate(_ context.Context, ti, old *templatev1.TemplateInstance) field.ErrorList {
	// As maps, the objects compare equal however their JSON is spelled.
	now, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&ti.Spec)
	before, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&old.Spec)
	if err != nil || !equality.Semantic.DeepEqual(now, before) {
		return field.ErrorList{field.Forbidden(field.NewPath("spec"), "cannot be changed; edit the objects, or delete the instance and make another")}
	}
	return nil
}

func caller(ctx context.Context) *templatev1.TemplateInstanceRequester {
	r := &templatev1.TemplateInstanceRequester{}
	if who, ok := request.UserFrom(ctx); ok {
		r.Username, r.UID, r.Groups, r.Extra = who.GetName(), who.GetUID(), who.GetGroups(), map[string]templatev1.ExtraValue{}
		for key, values := range who.GetExtra() {
			r.Extra[key] = values
		}
	}
	return r
}

// claimsNoMoreThan says whether claim is the same person as actual, perhaps with details left out.
func claimsNoMoreThan(claim, actual *templatev1.TemplateInstanceRequester) bool {
	if actual == nil || claim.Username != actual.Username || claim.UID != "" && claim.UID != actual.UID {
		return false
	}
	for key, values := range claim.Extra {
		if !slices.Equal(values, actual.Extra[key]) {
			return false
		}
	}
	return !slices.ContainsFunc(claim.Groups, func(group string) bool { return !slices.Contains(actual.Groups, group) })
}

type instanceStatusStrategy struct {
	apiserver.DefaultStrategy[*templatev1.TemplateInstance]
}

func (instanceStatusStrategy) ResetFields() []string { return []string{"spec"} }

func (instanceStatusStrategy) PrepareForUpdate(_ context.Context, ti, old *templatev1.TemplateInstance) {
	ti.Spec = old.Spec
	metav1.ResetObjectMetaForStatus(ti, old)
}
