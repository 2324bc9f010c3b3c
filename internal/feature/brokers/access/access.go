// Package access asks whether the user behind a request to a broker may do what the broker is about
// to do for them.
package access

import (
	"context"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/kube/authz"
	"github.com/slipway-project/slipway/osb"
)

// ErrForbidden matches the refusal of a user.
var ErrForbidden = &osb.Error{Status: http.StatusForbidden}

// An Act is something done to a resource.
type Act = authz.Act

// Require refuses a user who may not do all of the acts.
func Require(ctx context.Context, c client.Client, requester *osb.User, acts ...Act) error {
	if requester == nil || requester.Username == "" {
		return osb.ErrBadRequest.Describe("this broker acts for a user, so it needs a Kubernetes originating identity")
	}

	who := infoOf(requester)
	for _, act := range acts {
		allowed, err := authz.Allowed(ctx, authz.Reviewer{Client: c}, who, act)
		if err != nil {
			return err
		}
		if !allowed {
			return ErrForbidden.Describe("%s", authz.Refusal(who, act))
		}
	}
	return nil
}

func infoOf(requester *osb.User) user.Info {
	return &user.DefaultInfo{Name: requester.Username, UID: requester.UID, Groups: requester.Groups, Extra: requester.Extra}
}
