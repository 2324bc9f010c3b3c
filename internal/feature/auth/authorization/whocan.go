package authorization

import (
	"cmp"
	"context"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/slipway-project/slipway/internal/kube/rbac"
)

// cachedRoles answers the reviews that Kubernetes has no equal of, from RBAC alone.
type cachedRoles struct{ *rbac.Policy }

// whoCan names the users and groups that may do something.
func (p cachedRoles) whoCan(_ context.Context, review *authorizationv1.ResourceAccessReview) (runtime.Object, error) {
	action := review.Action
	if action.Verb == "" || action.IsNonResourceURL && action.Path == "" || !action.IsNonResourceURL && action.Resource == "" {
		return nil, apierrors.NewBadRequest("a review needs a verb, and a resource or a path")
	}
	if err := p.Ready(); err != nil {
		return nil, err
	}

	// Kubernetes lets the privileged group do anything, with or without a binding.
	named := map[string]sets.Set[string]{rbacv1.UserKind: {}, rbacv1.GroupKind: sets.New(user.SystemPrivilegedGroup)}
	for _, binding := range p.BindingsIn(action.Namespace) {
		if !p.grants(binding, action) {
			continue
		}
		for _, subject := range binding.Subjects() {
			named[subject.Kind].Insert(subject.Name)
		}
	}
	return &authorizationv1.ResourceAccessReviewResponse{
		Namespace: action.Namespace, UsersSlice: sets.List(named[rbacv1.UserKind]), GroupsSlice: sets.List(named[rbacv1.GroupKind]),
	}, nil
}

func (p cachedRoles) grants(binding rbac.Binding, action authorizationv1.Action) bool {
	if action.IsNonResourceURL {
		return binding.Namespace == "" && p.Rules(binding).AllowURL(action.Verb, action.Path)
	}
	return p.Rules(binding).Allow(action.Verb, cmp.Or(action.Group, legacyGroup(action.Resource)), action.Resource, action.ResourceName)
}

func (p cachedRoles) whoCanLocally(ctx context.Context, review *authorizationv1.LocalResourceAccessReview) (runtime.Object, error) {
	if err := localize(ctx, &review.Action); err != nil {
		return nil, err
	}
	return p.whoCan(ctx, (*authorizationv1.ResourceAccessReview)(review))
}

// subjectRules lists what a user or some groups may do in a namespace.
func (p cachedRoles) subjectRules(ctx context.Context, review *authorizationv1.SubjectRulesReview) (_ runtime.Object, err error) {
	if review.Spec.User == "" && len(review.Spec.Groups) == 0 {
		return nil, apierrors.NewBadRequest("a review needs spec.user or spec.groups")
	}

	review.Status, err = p.rulesOf(ctx, &user.DefaultInfo{Name: review.Spec.User, Groups: review.Spec.Groups}, review.Spec.Scopes)
	return review, err
}

// ownRules lists what the caller may do in a namespace.
func (p cachedRoles) ownRules(ctx context.Context, review *authorizationv1.SelfSubjectRulesReview) (_ runtime.Object, err error) {
	caller, known := request.UserFrom(ctx)
	if !known {
		return nil, apierrors.NewBadRequest("the request has no user")
	}

	review.Status, err = p.rulesOf(ctx, caller, review.Spec.Scopes)
	return review, err
}

func (p cachedRoles) rulesOf(ctx context.Context, who user.Info, scopes []string) (status authorizationv1.SubjectRulesReviewStatus, _ error) {
	if len(scopes) > 0 {
		return status, errScopes
	}
	if err := p.Ready(); err != nil {
		return status, err
	}

	status.Rules = rulesFromRBAC(p.RulesOf(who, request.NamespaceValue(ctx)))
	return status, nil
}
