// Package access asks the cluster whether a user may read a Secret. The platform can read them all,
// and must not lend that right to whoever names one.
package access

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// ReadSecret returns a Problem unless user may get a Secret.
func ReadSecret(ctx context.Context, c client.Writer, info *sc.UserInfo, secret client.ObjectKey) error {
	const reason = "ErrorSecretAccessDenied"
	if info == nil {
		return status.Problemf(reason, "nobody is on record as asking for Secret %s; change the spec", secret)
	}

	who := &user.DefaultInfo{Name: info.Username, UID: info.UID, Groups: info.Groups, Extra: info.Extra}
	allowed, err := authz.Allowed(ctx, authz.Reviewer{Client: c}, who, authz.Act{Verb: "get", Resource: "secrets", Namespace: secret.Namespace, Name: secret.Name})
	if err == nil && !allowed {
		return status.Problemf(reason, "user %q may not read Secret %s, and so may not pass it on", info.Username, secret)
	}
	return err
}
