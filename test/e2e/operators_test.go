package e2e

import (
	"bytes"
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

	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/test/testcluster"
)

// It is not parallel: an allow list holds for the whole cluster.
func TestRegistrySourcesGovernTheNodesPulls(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	for _, repository := range []string{"team/app", "other/app"} {
		tag, _ := name.NewTag(address.Host + "/" + repository + ":1")
		if err := remote.Write(tag, testcluster.BusyboxImage(t, "echo pulled")); err != nil {
			t.Fatal(err)
		}
	}
	host := c.Host + ":" + address.Port()

	const config = "images.config.openshift.io/cluster"
	set := func(sources string) {
		p.OC("patch", config, "--type=json", "-p", `[{"op": "add", "path": "/spec/registrySources", "value": `+strings.ReplaceAll(sources, "HOST", host)+`}]`)
	}
	defer set(`{}`)
	const blocked, unlisted, pulled = "among this cluster's blocked registries", "not among this cluster's allowed registries", "pulled"
	for i, step := range []struct{ sources, repository, want string }{
		{`{"insecureRegistries": ["HOST"], "blockedRegistries": ["*.slipway.internal"]}`, "team/app", blocked},
		{`{"insecureRegistries": ["HOST"], "allowedRegistries": ["HOST/team"]}`, "other/app", unlisted},
		{`{"insecureRegistries": ["*.slipway.internal"], "allowedRegistries": ["HOST/team"]}`, "team/app", pulled},
		{`{"insecureRegistries": ["HOST/team"], "blockedRegistries": ["HOST/third"]}`, "other/app", "HTTP response to HTTPS client"},
	} {
		file := filepath.Join(c.Dir, "platform", "node", registrysources.File)
		var before []byte
		testcluster.Eventually(t, func() (err error) { before, err = os.ReadFile(file); return err })
		set(step.sources)
		testcluster.Eventually(t, func() error {
			content, err := os.ReadFile(file)
			if bytes.Equal(content, before) {
				return fmt.Errorf("the node still has %s", content)
			}
			return err
		})
		pod := fmt.Sprint("pull-", i)
		p.OC("run", pod, "--image", host+"/"+step.repository+":1", "--restart=Never", "--image-pull-policy=Always")
		if step.want == pulled {
			awaitOutput(t, p, pulled, "logs", pod)
		} else {
			awaitOutput(t, p, step.want, "describe", "pod", pod)
		}
		p.OC("delete", "pod", pod, "--wait=false")
	}
	awaitOutput(t, p, "10.128.0.0/16", "get", "networks.config.openshift.io/cluster", "-o", "jsonpath={.status.clusterNetwork[0].cidr}")
}
