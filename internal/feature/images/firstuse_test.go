package images_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestTheSharedProjectOffersBuilders(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	list := p.OC("get", "is", "-n", "openshift", "-o", "name")
	contains(t, list, "/golang", "/httpd", "/java", "/nginx", "/nodejs", "/php", "/python", "/ruby")
	shows(t, p, "runs with --offline", "describe", "is", "nodejs", "-n", "openshift")

	// Stand-ins take the place of the images that cannot be imported here.
	for file, tag := range map[string]string{"requirements.txt": "python:3.12-ubi9", "pom.xml": "java:openjdk-21-ubi9"} {
		c.PushImage(t, "openshift/"+tag, newImage("amd64"))
		source := t.TempDir()
		if err := os.WriteFile(filepath.Join(source, file), nil, 0o600); err != nil {
			t.Fatal(err)
		}

		stream, _, _ := strings.Cut(tag, ":")
		for _, arg := range []string{source, stream + "~" + source} {
			contains(t, p.OC("new-app", arg, "--name=app", "-o", "yaml"), "sourceStrategy", "name: "+tag, "namespace: openshift")
		}
	}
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
