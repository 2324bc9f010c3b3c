package authz

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An Act is something done to a resource.
type Act = authorizationv1.ResourceAttributes

// An Authorizer decides on requests. The platform's API server has one, and Reviewer is another.
type Authorizer interface {
	Authorize(context.Context, authorizer.Attributes) (authorizer.Decision, string, error)
}

// Allowed reports whether who may do act. A review that fails is no verdict on the user, so its error is a 503.
func Allowed(ctx context.Context, a Authorizer, who user.Info, act Act) (bool, error) {
	decision, _, err := a.Authorize(ctx, authorizer.AttributesRecord{
		User: who, ResourceRequest: true, Verb: act.Verb, Namespace: act.Namespace, Name: act.Name,
		APIGroup: act.Group, APIVersion: act.Version, Resource: act.Resource, Subresource: act.Subresource,
	})
	if err != nil && decision == authorizer.DecisionNoOpinion {
		unavailable := apierrors.NewServiceUnavailable(fmt.Sprintf("the user's rights could not be checked; try again: %v", err))
		unavailable.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
		return false, unavailable
	}
	return decision == authorizer.DecisionAllow, nil
}

// Require returns a Forbidden error for the first of the acts that who may not do.
func Require(ctx context.Context, a Authorizer, who user.Info, acts ...Act) error {
	for _, act := range acts {
		allowed, err := Allowed(ctx, a, who, act)
		if err != nil {
			return err
		}
		if !allowed {
			resource := schema.GroupResource{Group: act.Group, Resource: act.Resource}
			return apierrors.NewForbidden(resource, act.Name, errors.New(Refusal(who, act)))
		}
	}
	return nil
}

// Refusal says that who cannot do act.
func Refusal(who user.Info, act Act) string {
	subject := "you"
	if who != nil && who != Self {
		subject = fmt.Sprintf("user %q", who.GetName())
	}

	resource := schema.GroupResource{Group: act.Group, Resource: act.Resource}.String()
	text := fmt.Sprintf("%s cannot %s %s", subject, act.Verb, strings.TrimSuffix(resource+"/"+act.Subresource, "/"))
	if act.Namespace != "" {
		text += fmt.Sprintf(" in project %q", act.Namespace)
	}
	return text
}

// Self stands for the identity of a Reviewer's own client.
var Self user.Info = &user.DefaultInfo{Name: "(self)"}

// Reviewer asks the cluster each time, through an access review.
type Reviewer struct{ Client client.Writer }

// Authorize implements Authorizer for requests on resources.
func (r Reviewer) Authorize(ctx context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
	who := asked.GetUser()
	if who == nil || who.GetName() == "" {
		return authorizer.DecisionDeny, "there is no user", nil
	}
	act := &Act{
		Verb: asked.GetVerb(), Namespace: asked.GetNamespace(), Name: asked.GetName(),
		Group: asked.GetAPIGroup(), Version: asked.GetAPIVersion(), Resource: asked.GetResource(), Subresource: asked.GetSubresource(),
	}

	review, status := newReview(who, act)
	if err := r.Client.Create(ctx, review); err != nil {
		return authorizer.DecisionNoOpinion, "", err
	}
	if status.Allowed {
		return authorizer.DecisionAllow, status.Reason, nil
	}
	return authorizer.DecisionDeny, status.Reason, nil
}

// newReview returns the review to create, and where its answer will be.
func newReview(who user.Info, act *Act) (client.Object, *authorizationv1.SubjectAccessReviewStatus) {
	if who == Self {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: act}}
		return review, &review.Status
	}

	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range who.GetExtra() {
		extra[key] = values
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: extra, ResourceAttributes: act,
	}}
	return review, &review.Status
}
