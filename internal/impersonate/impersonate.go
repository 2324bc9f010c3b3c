// Package impersonate lets the platform act with a user's rights in place of its own.
package impersonate

import (
	"errors"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
)

// Config returns a copy of config whose requests the cluster authorizes and admits as who's.
func Config(config *rest.Config, who user.Info) (*rest.Config, error) {
	// Without a name, the requests would be the platform's own.
	if who == nil || who.GetName() == "" {
		return nil, errors.New("there is no user to act for")
	}
	config = rest.CopyConfig(config)
	config.Impersonate = rest.ImpersonationConfig{UserName: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: who.GetExtra()}
	return config, nil
}
