package images_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/test/testcluster"
)

const legacyTemplate = `{"apiVersion": "v1", "kind": "Template", "metadata": {"name": "shop"}, "parameters": [{"name": "NAME", "required": true}], "objects": [
	{"apiVersion": "v1", "kind": "BuildConfig", "metadata": {"name": "${NAME}"}},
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
	p.Slipway("create", "-f", file)
	p.Slipway("new-app", "shop", "-p", "NAME=from-stored")
	contains(t, p.OC("get", "is,istag", "-o", "name"), "from-file", "from-stored", "imported:1", "other:1")
}

// This test is not parallel, because pruning covers the cluster.
func TestPruneFreesOnlyWhatNothingUses(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	var ids, layers []string
	for range 3 {
		image := newImage("amd64")
		ids, layers = append(ids, c.PushImage(t, p.Name+"/web:latest", image)), append(layers, must(must(image.Layers())[0].Digest()).Hex)
	}
	p.OC("create", "deployment", "old", "--image="+imagestream.Registry+"/"+p.Name+"/web@"+ids[0])
	onDisk := func(hex string) bool {
		return len(must(filepath.Glob(filepath.Join(c.Dir, "platform/registry/docker/registry/v2/blobs/sha256/*", hex)))) > 0
	}
	prune := []string{"image", "prune", "--keep-tag-revisions=1", "--keep-younger-than=0"}
	if contains(t, p.Slipway(append(prune, "--dry-run")...), ids[1]); !onDisk(layers[1]) {
		t.Error("a dry run removed a layer")
	}
	if p.Slipway(prune...); onDisk(layers[1]) || strings.Contains(p.OC("get", "images,is", "-o", "yaml"), ids[1]) {
		t.Error("the unused image is still there")
	}
	for _, id := range []string{ids[0], ids[2]} {
		if err := pull(c.Status(t).Registry+"/"+p.Name+"/web@"+id, c.Token(t, p.Name, "default")); err != nil {
			t.Errorf("an image that is in use: %v", err)
		}
	}
}
