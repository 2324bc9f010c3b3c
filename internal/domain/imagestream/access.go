package imagestream

import (
	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/slipway-project/slipway/internal/kube/authz"
)

// The verbs on imagestreams/layers that roles grant.
const (
	Pull = "get"
	Push = "update"
)

// Access is what someone must be allowed before they pull from a stream, or push to it.
func Access(verb string, stream types.NamespacedName) authz.Act {
	return authz.Act{
		Verb: verb, Namespace: stream.Namespace, Name: stream.Name,
		Group: imagev1.GroupName, Version: "v1", Resource: "imagestreams", Subresource: "layers",
	}
}

// Account returns the identity of a service account. The empty name is "default", as in a pod.
func Account(namespace, name string) user.Info {
	if name == "" {
		name = "default"
	}
	return &user.DefaultInfo{
		Name:   serviceaccount.MakeUsername(namespace, name),
		Groups: append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated),
	}
}
