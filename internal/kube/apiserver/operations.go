package apiserver

import (
	"strings"

	restful "github.com/emicklei/go-restful/v3"
	"k8s.io/apiserver/pkg/endpoints/openapi"
)

// operationID tells processedtemplates from templates, which have the same kind.
func operationID(route *restful.Route) (string, []string, error) {
	id, tags, err := openapi.GetOperationIDAndTags(route)
	if strings.HasSuffix(route.Path, "/processedtemplates") {
		id = strings.Replace(id, "NamespacedTemplate", "NamespacedProcessedTemplate", 1)
	}
	return id, tags, err
}
