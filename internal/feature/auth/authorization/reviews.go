package authorization

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	kubev1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reviews answers whether someone may do something. Anyone may ask about
// themselves; Kubernetes decides who may ask about others.
type reviews struct {
	connect connect
	local   bool
}

func (r reviews) NamespaceScoped() bool { return r.local }
func (reviews) Destroy()                {}

func (r reviews) New() runtime.Object {
	if r.local {
		return &authorizationv1.LocalSubjectAccessReview{}
	}
	return &authorizationv1.SubjectAccessReview{}
}

func (r reviews) GetSingularName() string {
	if r.local {
		return "localsubjectaccessreview"
	}
	return "subjectaccessreview"
}

func (r reviews) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	var review *authorizationv1.SubjectAccessReview
	switch obj := obj.(type) {
	case *authorizationv1.SubjectAccessReview:
		review = obj
	case *authorizationv1.LocalSubjectAccessReview:
		review = (*authorizationv1.SubjectAccessReview)(obj)
		namespace := request.NamespaceValue(ctx)
		if review.Action.Namespace = cmp.Or(review.Action.Namespace, namespace); review.Action.Namespace != namespace {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("a local review can only ask about its own namespace, %s", namespace))
		}
	default:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("expected an access review, not %T", obj))
	}
	if len(review.Scopes) > 0 {
		return nil, apierrors.NewBadRequest("tokens have no scopes here, so a review cannot ask about them")
	}
	c, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	question, answer := translate(review)
	if err := c.Create(ctx, question); err != nil {
		return nil, err
	}
	return &authorizationv1.SubjectAccessReviewResponse{
		Namespace: review.Action.Namespace, Allowed: answer.Allowed, Reason: answer.Reason, EvaluationError: answer.EvaluationError,
	}, nil
}

// translate returns the review that Kubernetes has for the purpose, and where its answer will be.
func translate(review *authorizationv1.SubjectAccessReview) (client.Object, *kubev1.SubjectAccessReviewStatus) {
	action := review.Action
	spec := kubev1.SubjectAccessReviewSpec{User: review.User, Groups: review.GroupsSlice}
	if action.IsNonResourceURL {
		spec.NonResourceAttributes = &kubev1.NonResourceAttributes{Path: action.Path, Verb: action.Verb}
	} else {
		resource, subresource, _ := strings.Cut(action.Resource, "/")
		spec.ResourceAttributes = &kubev1.ResourceAttributes{
			Namespace: action.Namespace, Verb: action.Verb, Group: cmp.Or(action.Group, legacyGroup(resource)), Version: action.Version,
			Resource: resource, Subresource: subresource, Name: action.ResourceName,
		}
	}
	switch {
	case spec.User == "" && len(spec.Groups) == 0:
		self := &kubev1.SelfSubjectAccessReview{Spec: kubev1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: spec.ResourceAttributes, NonResourceAttributes: spec.NonResourceAttributes,
		}}
		return self, &self.Status
	case action.Namespace != "" && !action.IsNonResourceURL:
		local := &kubev1.LocalSubjectAccessReview{ObjectMeta: metav1.ObjectMeta{Namespace: action.Namespace}, Spec: spec}
		return local, &local.Status
	}
	other := &kubev1.SubjectAccessReview{Spec: spec}
	return other, &other.Status
}
