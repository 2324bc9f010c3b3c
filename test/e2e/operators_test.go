package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-project/slipway/internal/testcluster"
)

// It is not parallel: an allow list holds for the whole cluster.
func TestRegistrySourcesGovernTheNodesPulls(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	tag, _ := name.NewTag(address.Host + "/app:1")
	if err := remote.Write(tag, testcluster.BusyboxImage(t, "echo pulled")); err != nil {
		t.Fatal(err)
	}
	host := c.Host + ":" + address.Port()

	const config = "images.config.openshift.io/cluster"
	set := func(sources string) {
		p.OC("patch", config, "--type=json", "-p", `[{"op": "add", "path": "/spec/registrySources", "value": `+strings.ReplaceAll(sources, "HOST", host)+`}]`)
	}
	defer set(`{}`)
	const refused = "refused-by-registrySources"
	for i, step := range []struct{ sources, folder, want string }{
		{`{"insecureRegistries": ["HOST"], "allowedRegistries": ["other.invalid"]}`, "_default", refused},
		{`{"insecureRegistries": ["HOST"], "allowedRegistries": ["HOST"]}`, host, "skip_verify"},
		{`{"insecureRegistries": ["HOST"], "blockedRegistries": ["HOST"]}`, host, refused},
	} {
		set(step.sources)
		testcluster.Eventually(t, func() error {
			content, err := os.ReadFile(filepath.Join(c.Dir, "platform", "node", "registries", step.folder, "hosts.toml"))
			if err == nil && !strings.Contains(string(content), step.want) {
				return fmt.Errorf("the node still has %q", content)
			}
			return err
		})
		pod := fmt.Sprint("pull-", i)
		p.OC("run", pod, "--image", host+"/app:1", "--restart=Never", "--image-pull-policy=Always")
		if step.want == refused {
			awaitOutput(t, p, refused, "describe", "pod", pod)
		} else {
			awaitOutput(t, p, "pulled", "logs", pod)
		}
		p.OC("delete", "pod", pod, "--wait=false")
	}
	awaitOutput(t, p, "10.128.0.0/16", "get", "networks.config.openshift.io/cluster", "-o", "jsonpath={.status.clusterNetwork[0].cidr}")
}
