// Package access asks whether the user behind a request to a broker may do what the broker is about
// to do for them.
package access

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/osb"
)

// ErrForbidden matches the refusal of a user.
var ErrForbidden = &osb.Error{Status: http.StatusForbidden}

// An Act is something done to a resource.
type Act = authorizationv1.ResourceAttributes

// Require refuses a user who may not do all of the acts.
func Require(ctx context.Context, c client.Client, user *osb.User, acts ...Act) error {
	if user == nil || user.Username == "" {
		return osb.ErrBadRequest.Describe("this broker acts for a user, so it needs a Kubernetes originating identity")
	}
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = values
	}
	for _, act := range acts {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra, ResourceAttributes: &act,
		}}
		if err := c.Create(ctx, review); err != nil {
			return fmt.Errorf("checking the requester's rights: %w", err)
		}
		if !review.Status.Allowed {
			what := strings.TrimSuffix(strings.TrimSuffix(act.Resource+"."+act.Group, ".")+"/"+act.Subresource, "/")
			return ErrForbidden.Describe("user %q cannot %s %s in project %q", user.Username, act.Verb, what, act.Namespace)
		}
	}
	return nil
}
