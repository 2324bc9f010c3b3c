package images_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/test/testcluster"
)

func TestPushedImagesAreTaggedAndDescribed(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	first := c.PushImage(t, p.Name+"/web:latest", newImage("amd64"))
	p.OC("tag", "web:latest", "web:pinned")
	p.OC("tag", "--alias", "web:latest", "web:alias")
	second := c.PushImage(t, p.Name+"/web:latest", newImage("amd64"))

	repository := imagestream.Registry + "/" + p.Name + "/web@"
	contains(t, strings.Join(strings.Fields(p.OC("get", "istag")), " "), "web:pinned "+repository+first, "web:alias "+repository+second)
	contains(t, p.OC("describe", "is", "web"), first, second, c.Status(t).Registry+"/"+p.Name+"/web")
	contains(t, p.OC("describe", "istag", "web:latest"), "team=blue", "8080/tcp")
	contains(t, p.OC("get", "isimage", "web@"+first[:19], "-o", "yaml"), "team: blue")
	p.OC("new-app", "web")
	contains(t, p.OC("get", "deployment", "web", "-o", "jsonpath={..image}"), repository+second)

	p.OC("tag", "-d", "web:pinned")
	refused(t, pull(c.Status(t).Registry+"/"+p.Name+"/web:pinned", c.Token(t, p.Name, "default")), "MANIFEST_UNKNOWN")
}

func TestSkopeoPushesAndPulls(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	target, layout := "docker://"+c.Status(t).Registry+"/"+p.Name+"/app:1", "oci:"+t.TempDir()+":app"
	skopeo := func(args ...string) (string, error) {
		return testcluster.Command{Program: "skopeo", Args: append([]string{"--insecure-policy"}, args...)}.Run(t.Context())
	}
	archive, builder := testcluster.Archive(t, "localhost/app:1", newImage("amd64")), c.Token(t, p.Name, "builder")
	testcluster.Eventually(t, func() error {
		_, err := skopeo("copy", "--dest-tls-verify=false", "--dest-creds=x:"+builder, "docker-archive:"+archive, target)
		return err
	})
	must(skopeo("copy", "--src-tls-verify=false", "--src-creds=x:"+c.Token(t, p.Name, "default"), target, layout))
	contains(t, must(skopeo("inspect", layout)), `"team": "blue"`)
}

func TestRolesDecideAndDigestsOpenNothing(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	owner, other, host, image := c.Project(t), c.Project(t), c.Status(t).Registry+"/", newImage("amd64")
	id, layer := c.PushImage(t, owner.Name+"/app:1", image), must(must(image.Layers())[0].Digest()).String()
	c.PushImage(t, other.Name+"/app:1", newImage("amd64"))
	member, stranger := c.Token(t, owner.Name, "default"), c.Token(t, other.Name, "builder")

	testcluster.Eventually(t, func() error { return pull(host+owner.Name+"/app:1", member) })
	refused(t, remote.Write(must(name.NewTag(host+owner.Name+"/app:2")), image, as(member)), "may not push")
	refused(t, pull(host+owner.Name+"/app:1", stranger), "may not pull")
	refused(t, pull(host+owner.Name+"/app:1", "nonsense"), "UNAUTHORIZED")
	refused(t, pull(host+owner.Name+"/app:1", "slipway-pull~"+owner.Name+"~default~guess"), "UNAUTHORIZED")
	refused(t, pull(host+other.Name+"/app@"+id, stranger), "MANIFEST_UNKNOWN")
	for _, step := range []struct {
		method, path string
		want         int
	}{
		{http.MethodPost, "/app/blobs/uploads/?mount=" + layer + "&from=" + owner.Name + "/app", http.StatusAccepted},
		{http.MethodGet, "/app/blobs/" + layer, http.StatusNotFound},
	} {
		req := must(http.NewRequestWithContext(t.Context(), step.method, "http://"+host+"v2/"+other.Name+step.path, nil))
		req.SetBasicAuth("x", stranger)
		res := must(http.DefaultClient.Do(req))
		if _ = res.Body.Close(); res.StatusCode != step.want {
			t.Errorf("%s %s: %s, want %d", step.method, step.path, res.Status, step.want)
		}
	}
	_, err := other.TryOC("tag", "--as=system:serviceaccount:"+other.Name+":deployer", owner.Name+"/app@"+id, "app:taken")
	refused(t, err, "may not pull")
	_, err = other.TryOC("tag", "app@"+id, "app:taken")
	refused(t, err, "there is no image")

	// Someone who may pull the image can promote it, and everyone can pull from "openshift".
	other.OC("tag", owner.Name+"/app:1", "promoted:1", "openshift/"+other.Name+":1")
	for _, ref := range []string{other.Name + "/promoted:1", "openshift/" + other.Name + ":1"} {
		if err := pull(host+ref, stranger); err != nil {
			t.Errorf("pulling %s: %v", ref, err)
		}
	}
}
