// Package access asks the cluster whether a user may read a Secret. The platform can read them all,
// and must not lend that right to whoever names one.
package access

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

// ReadSecret returns a Problem unless user may get a Secret.
func ReadSecret(ctx context.Context, c client.Writer, user *sc.UserInfo, secret client.ObjectKey) error {
	const reason = "ErrorSecretAccessDenied"
	if user == nil {
		return status.Problemf(reason, "nobody is on record as asking for Secret %s; change the spec", secret)
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Namespace: secret.Namespace, Name: secret.Name},
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = values
	}
	if err := c.Create(ctx, review); err != nil {
		return fmt.Errorf("asking whether %s may read Secret %s: %w", user.Username, secret, err)
	}
	if !review.Status.Allowed {
		return status.Problemf(reason, "user %q may not read Secret %s, and so may not pass it on", user.Username, secret)
	}
	return nil
}
