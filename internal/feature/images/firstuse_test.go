package images_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestTheSharedProjectOffersBuilders(t *testing.T) {
	t.Parallel()
	p := cluster(t).Project(t)
	list := p.OC("get", "is", "-n", "openshift", "-o", "name")
	contains(t, list, "/golang", "/httpd", "/java", "/nginx", "/nodejs", "/php", "/python", "/ruby")
	shows(t, p, "runs with --offline", "describe", "is", "nodejs", "-n", "openshift")
}

func TestAnOnDemandStreamIsImportedAtItsFirstUse(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	var asked atomic.Bool
	host := interceptedRegistry(t, c, func(_ http.ResponseWriter, req *http.Request) bool {
		if req.Method == http.MethodGet && strings.HasPrefix(req.URL.Path, "/v2/lazy/") {
			asked.Store(true)
		}
		return false
	})
	p, image := c.Project(t), newImage("amd64")
	publish(t, host+"/lazy/runtime:1", image)
	publish(t, host+"/eager/runtime:1", image)
	create := func(name, from string, onDemand bool) {
		p.OCWithInput(fmt.Sprintf(`{"apiVersion": "image.openshift.io/v1", "kind": "ImageStream",
			"metadata": {"name": %q, "annotations": {"slipway.io/import-on-first-use": "%t"}},
			"spec": {"tags": [{"name": "latest", "from": {"kind": "ImageStreamTag", "name": "1"}},
				{"name": "1", "from": {"kind": "DockerImage", "name": "%s/%s/runtime:1"}, "importPolicy": {"insecure": true}}]}}`,
			name, onDemand, host, from), "create", "-f", "-")
	}
	create("listed", "lazy", true)
	create("named", "lazy", true)
	create("eager", "eager", false)

	shows(t, p, "eager/runtime@", "get", "istag", "eager:latest")
	p.OC("get", "is", "--all-namespaces")
	if asked.Load() {
		t.Error("a stream was imported before anybody used it")
	}

	shows(t, p, must(image.Digest()).String(), "get", "istag", "named:latest")
	testcluster.Eventually(t, func() error {
		_, err := p.TryOC("new-app", "--image-stream=listed", "--dry-run")
		return err
	})
}
