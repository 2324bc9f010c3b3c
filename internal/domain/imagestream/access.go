package imagestream

import (
	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// The verbs on imagestreams/layers that roles grant.
const (
	Pull = "get"
	Push = "update"
)

// Access is the question to ask before someone pulls from a stream, or pushes to it.
func Access(who user.Info, verb string, stream types.NamespacedName) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{
		User: who, Verb: verb, ResourceRequest: true, Namespace: stream.Namespace, Name: stream.Name,
		APIGroup: imagev1.GroupName, APIVersion: "v1", Resource: "imagestreams", Subresource: "layers",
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
