package apiserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	restful "github.com/emicklei/go-restful/v3"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/handler"
)

// OwnService names a Service that leads to the server for this group alone.
//
// kube-apiserver asks for the OpenAPI v2 document once for each group, without saying for which,
// and keeps every copy. Through such a Service it gets only the group's part.
func (g *Group) OwnService() string { return "slipway-" + g.shortName() }

func (g *Group) shortName() string {
	name, _, _ := strings.Cut(g.Version.Group, ".")
	return name
}

type swagger struct {
	content []byte
	tag     string
}

// serveSwagger serves OpenAPI v2 to kube-apiserver, which is where clients get it.
func (s *Server) serveSwagger(config *common.Config, groups []*Group) {
	document := func(groups ...*Group) func() (swagger, error) {
		return sync.OnceValues(func() (swagger, error) { return s.buildSwagger(config, groups) })
	}
	whole, parts := document(groups...), map[string]func() (swagger, error){}
	for _, g := range groups {
		parts[g.OwnService()] = document(g)
		// The deprecated way to watch would only make the copies larger.
		config.IgnorePrefixes = append(config.IgnorePrefixes, "/apis/"+g.Version.String()+"/watch/")
	}
	s.HandleGuarded("/openapi/v2", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		service, _, _ := strings.Cut(r.TLS.ServerName, ".")
		wanted, found := parts[service]
		if !found {
			wanted = whole
		}
		doc, err := wanted()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Etag", doc.tag)
		http.ServeContent(w, r, "swagger.json", time.Time{}, bytes.NewReader(doc.content))
	}))
}

func (s *Server) buildSwagger(config *common.Config, groups []*Group) (swagger, error) {
	services := slices.DeleteFunc(s.generic.Handler.GoRestfulContainer.RegisteredWebServices(), func(service *restful.WebService) bool {
		return !slices.ContainsFunc(groups, func(g *Group) bool { return service.RootPath() == "/apis/"+g.Version.String() })
	})
	built, err := builder.BuildOpenAPISpecFromRoutes(restfuladapter.AdaptWebServices(services), config)
	if err != nil {
		return swagger{}, fmt.Errorf("building OpenAPI v2: %w", err)
	}
	built.Definitions = handler.PruneDefaults(built.Definitions)
	content, err := built.MarshalJSON()
	return swagger{content, fmt.Sprintf(`"%x"`, sha256.Sum256(content))}, err
}
