package security

import (
	"context"
	"fmt"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/security/constraint"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// reviewAccounts lists those of some service accounts that could run a pod.
func (c *Constraints) reviewAccounts(ctx context.Context, r *securityv1.PodSecurityPolicyReview) (runtime.Object, error) {
	names := r.Spec.ServiceAccountNames
	if len(names) == 0 {
		names = []string{r.Spec.Template.Spec.ServiceAccountName}
	}

	r.Status.AllowedServiceAccounts = []securityv1.ServiceAccountPodSecurityPolicyReviewStatus{}
	for _, name := range names {
		who := authz.ServiceAccount(request.NamespaceValue(ctx), name)
		status, err := c.matchTemplate(ctx, r.Spec.Template, who)
		if err != nil {
			return nil, err
		}

		if status.AllowedBy != nil {
			_, name, _ = serviceaccount.SplitUsername(who.GetName())
			r.Status.AllowedServiceAccounts = append(r.Status.AllowedServiceAccounts,
				securityv1.ServiceAccountPodSecurityPolicyReviewStatus{Name: name, PodSecurityPolicySubjectReviewStatus: status})
		}
	}
	return r, nil
}

// reviewSubject says whether a user could create a pod.
func (c *Constraints) reviewSubject(ctx context.Context, r *securityv1.PodSecurityPolicySubjectReview) (_ runtime.Object, err error) {
	subjects := namedAccount(ctx, r.Spec.Template)
	if r.Spec.User != "" || len(r.Spec.Groups) > 0 {
		subjects = append(subjects, &user.DefaultInfo{Name: r.Spec.User, Groups: append([]string{user.AllAuthenticated}, r.Spec.Groups...)})
	}
	if namespace, name, err := serviceaccount.SplitUsername(r.Spec.User); err == nil {
		subjects = append(subjects, authz.ServiceAccount(namespace, name))
	} else if c.hasAccount(ctx, r.Spec.User) {
		// For -z, oc sends a service account's bare name as the user.
		subjects = append(subjects, authz.ServiceAccount(request.NamespaceValue(ctx), r.Spec.User))
	}
	if len(subjects) == 0 {
		subjects = append(subjects, authz.ServiceAccount(request.NamespaceValue(ctx), ""))
	}

	r.Status, err = c.matchTemplate(ctx, r.Spec.Template, subjects...)
	return r, err
}

func (c *Constraints) hasAccount(ctx context.Context, name string) bool {
	found := &metav1.PartialObjectMetadata{}
	found.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ServiceAccount"))
	return c.Cache.Get(ctx, client.ObjectKey{Namespace: request.NamespaceValue(ctx), Name: name}, found) == nil
}

// reviewSelf says whether the caller could create a pod.
func (c *Constraints) reviewSelf(ctx context.Context, r *securityv1.PodSecurityPolicySelfSubjectReview) (_ runtime.Object, err error) {
	caller, known := request.UserFrom(ctx)
	if !known {
		return nil, apierrors.NewBadRequest("the request has no user")
	}

	r.Status, err = c.matchTemplate(ctx, r.Spec.Template, append(namedAccount(ctx, r.Spec.Template), caller)...)
	return r, err
}

// namedAccount returns the template's service account, if it names one.
func namedAccount(ctx context.Context, template corev1.PodTemplateSpec) []user.Info {
	if template.Spec.ServiceAccountName == "" {
		return nil
	}
	return []user.Info{authz.ServiceAccount(request.NamespaceValue(ctx), template.Spec.ServiceAccountName)}
}

// matchTemplate matches a template as admission would match its pod.
func (c *Constraints) matchTemplate(ctx context.Context, template corev1.PodTemplateSpec, subjects ...user.Info) (status securityv1.PodSecurityPolicySubjectReviewStatus, _ error) {
	if len(template.Spec.Containers) == 0 {
		return status, apierrors.NewBadRequest("spec.template.spec.containers is empty; a review needs a pod")
	}

	name := request.NamespaceValue(ctx)
	ns, err := c.Namespace(ctx, name)
	if err != nil {
		return status, err
	}
	if ns == nil {
		return status, apierrors.NewBadRequest(fmt.Sprintf("namespace %q is not a project, so no constraint applies to its pods; ask in a project", name))
	}

	match, err := c.request(ctx, ns, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, subjects...)
	if err != nil {
		return status, err
	}

	chosen, admitted, refused := constraint.Match(match)
	if refused != nil {
		status.Reason = refused.Error()
	} else {
		status.AllowedBy = &corev1.ObjectReference{APIVersion: Group.Version.String(), Kind: "SecurityContextConstraints", Name: chosen.Name, UID: chosen.UID}
		status.Template = corev1.PodTemplateSpec{ObjectMeta: template.ObjectMeta, Spec: admitted.Spec}
	}
	return status, nil
}
