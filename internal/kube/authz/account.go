package authz

import (
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

// ServiceAccount returns the identity of a service account. The empty name is "default", as in a pod.
func ServiceAccount(namespace, name string) user.Info {
	if name == "" {
		name = "default"
	}
	return &user.DefaultInfo{
		Name:   serviceaccount.MakeUsername(namespace, name),
		Groups: append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated),
	}
}
