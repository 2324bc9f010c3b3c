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
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errScopes = apierrors.NewBadRequest("tokens have no scopes here, so a review cannot ask about them")

// localize points a local review's action at the request's namespace.
func localize(ctx context.Context, action *authorizationv1.Action) error {
	namespace := request.NamespaceValue(ctx)
	if action.Namespace = cmp.Or(action.Namespace, namespace); action.Namespace != namespace {
		return apierrors.NewBadRequest(fmt.Sprintf("a local review can only ask about its own namespace, %s", namespace))
	}
	return nil
}

func (asCaller connect) reviewLocalAccess(ctx context.Context, review *authorizationv1.LocalSubjectAccessReview) (runtime.Object, error) {
	if err := localize(ctx, &review.Action); err != nil {
		return nil, err
	}
	return asCaller.reviewAccess(ctx, (*authorizationv1.SubjectAccessReview)(review))
}

// reviewAccess answers whether someone may do something. Anyone may ask about
// themselves; Kubernetes decides who may ask about others.
func (asCaller connect) reviewAccess(ctx context.Context, review *authorizationv1.SubjectAccessReview) (runtime.Object, error) {
	if len(review.Scopes) > 0 {
		return nil, errScopes
	}
	c, err := asCaller(ctx)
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
