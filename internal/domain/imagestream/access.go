package imagestream

import (
	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apimachinery/pkg/types"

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
