package apiserver

import (
	"maps"
	"strings"
	"sync"

	openshift "github.com/openshift/api/openapi/generated_openapi"
	extensions "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"
)

// definitions returns the OpenAPI definitions that the groups can reach. The
// library has thousands more, which would stay in memory for good.
func definitions(groups []*Group) common.GetOpenAPIDefinitions {
	roots := []string{"io.k8s.apimachinery.", "io.k8s.api.autoscaling.v1.Scale"}
	for _, g := range groups {
		roots = append(roots, "com.github.openshift.api."+g.shortName()+"."+g.Version.Version+".")
	}
	var (
		mu    sync.Mutex
		built = map[string]map[string]common.OpenAPIDefinition{}
	)
	return func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		mu.Lock()
		defer mu.Unlock()
		// Definitions differ only in the form of their references: one for v2, one for v3.
		sample := ref("")
		form := sample.String()
		if built[form] == nil {
			all := extensions.GetOpenAPIDefinitions(ref) // For Scale and version.Info.
			maps.Copy(all, openshift.GetOpenAPIDefinitions(ref))
			built[form] = reachable(all, roots)
			for _, g := range groups {
				if g.Definitions != nil {
					maps.Copy(built[form], g.Definitions(ref))
				}
			}
		}
		return built[form]
	}
}

// reachable returns the definitions whose names start with a root, and all that they refer to.
func reachable(all map[string]common.OpenAPIDefinition, roots []string) map[string]common.OpenAPIDefinition {
	kept := map[string]common.OpenAPIDefinition{}
	var keep func(name string)
	keep = func(name string) {
		definition, known := all[name]
		if _, seen := kept[name]; seen || !known {
			return
		}
		kept[name] = definition
		for _, dependency := range definition.Dependencies {
			keep(dependency)
		}
	}
	for name := range all {
		for _, root := range roots {
			if strings.HasPrefix(name, root) {
				keep(name)
			}
		}
	}
	return kept
}
