package images_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

const legacyTemplate = `{"apiVersion": "v1", "kind": "Template", "metadata": {"name": "shop"}, "parameters": [{"name": "NAME", "required": true}], "objects": [
	{"apiVersion": "v1", "kind": "ImageStream", "metadata": {"name": "${NAME}"}}]}`

func TestCommands(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, host, image := c.Project(t), externalRegistry(t, c), newImage("amd64")
	archive, oci := testcluster.Archive(t, "localhost/web:1", image), filepath.Join(t.TempDir(), "oci.tar")
	must(testcluster.Command{Program: "skopeo", Args: []string{"--insecure-policy", "copy", "docker-archive:" + archive, "oci-archive:" + oci}}.Run(t.Context()))
	contains(t, p.Slipway("image", "push", archive, p.Name+"/web:latest"), must(image.Digest()).String())
	p.Slipway("image", "push", oci, c.Namespace(t)+"/web:oci")
	p.Slipway("tag", "web:latest", "other:1", "other:2")
	p.Slipway("tag", "-d", "other:2")
	contains(t, p.Slipway("new-app", "web", "A=b"), "deployment.apps/web created", "service/web created")
	contains(t, p.Slipway("new-app", "other:1", "--as-deployment-config"), "deploymentconfig.apps.openshift.io/other created")

	publish(t, host+"/team/db:1", image)
	testcluster.Eventually(t, func() error { // Until the dialer has read its policy.
		_, err := p.Command(testcluster.Binary("slipway"), "import-image", "imported:1", "--confirm", "--insecure", "--from="+host+"/team/db:1").Run(t.Context())
		return err
	})
	contains(t, p.Slipway("new-app", host+"/team/db:1", "--insecure-registry"), "imagestream.image.openshift.io/db created")

	file := filepath.Join(t.TempDir(), "shop.json")
	if err := os.WriteFile(file, []byte(legacyTemplate), 0o600); err != nil {
		t.Fatal(err)
	}
	p.Slipway("new-app", "-f", file, "-p", "NAME=from-file")
	for _, source := range []string{".", "./shop", "https://example.com/shop.git", "nodejs~shop"} {
		_, err := p.Command(testcluster.Binary("slipway"), "new-app", source).Run(t.Context())
		refused(t, err, "slipway deploy")
	}
	p.Slipway("create", "-f", file)
	p.Slipway("new-app", "shop", "-p", "NAME=from-stored")
	contains(t, p.OC("get", "is,istag", "-o", "name"), "from-file", "from-stored", "imported:1", "other:1")
}
