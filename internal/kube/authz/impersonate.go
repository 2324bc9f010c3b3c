// Package authz asks what a user may do, and lets the platform act with a user's rights in place of its own.
package authz

import (
	"errors"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Impersonate returns a copy of config whose requests the cluster authorizes and admits as who's.
func Impersonate(config *rest.Config, who user.Info) (*rest.Config, error) {
	// Without a name, the requests would be the platform's own.
	if who == nil || who.GetName() == "" {
		return nil, errors.New("there is no user to act for")
	}
	config = rest.CopyConfig(config)
	config.Impersonate = rest.ImpersonationConfig{UserName: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: who.GetExtra()}
	return config, nil
}

// ClientAs returns a client that impersonates who. It shares the scheme and the REST mapper of like.
func ClientAs(config *rest.Config, who user.Info, like client.Client) (client.Client, error) {
	config, err := Impersonate(config, who)
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: like.Scheme(), Mapper: like.RESTMapper()})
}
