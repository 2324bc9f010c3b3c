package images_test

import (
	"testing"

	"github.com/slipway-project/slipway/test/testcluster"
)

func TestAFailedImportShowsAndRecoversWithAPullSecret(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, host, image := c.Project(t), externalRegistry(t, c), newImage("amd64")
	publish(t, host+"/private/db:1", image)
	p.OC("tag", "--insecure", "--reference-policy=local", host+"/private/db:1", "db:1")
	shows(t, p, "add a pull secret", "describe", "is", "db")
	p.OC("create", "secret", "docker-registry", "login", "--docker-server="+host, "--docker-username=me", "--docker-password=secret")
	first := must(image.Digest()).String()
	shows(t, p, p.Name+"/db@"+first, "get", "istag", "db:1")
	if err := pull(c.Status(t).Registry+"/"+p.Name+"/db:1", c.Token(t, p.Name, "default")); err != nil {
		t.Errorf("pulling through the integrated registry: %v", err)
	}

	image = newImage("amd64")
	publish(t, host+"/private/db:1", image)
	contains(t, p.OC("import-image", "db:1"), first, must(image.Digest()).String())
	_, err := p.TryOC("import-image", "plain", "--confirm", "--from="+host+"/private/db:1")
	refused(t, err, "HTTPS")
	_, err = p.TryOC("import-image", "denied", "--confirm", "--insecure", "--from=127.0.0.2"+host[len("127.0.0.1"):]+"/private/db:1")
	refused(t, err, "may not connect")
}

func TestManifestListsAndRepositories(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, host := c.Project(t), externalRegistry(t, c)
	list := newIndex("s390x", "amd64", "arm64")
	publish(t, host+"/team/app:1", list)
	publish(t, host+"/team/app:2", newImage("amd64"))
	testcluster.Eventually(t, func() error { // Until the dialer has read its policy.
		_, err := p.TryOC("import-image", "whole:1", "--confirm", "--insecure", "--import-mode=PreserveOriginal", "--from="+host+"/team/app:1")
		return err
	})
	contains(t, p.OC("describe", "istag", "whole:1"), must(list.Digest()).String(), "linux/s390x")
	p.OC("get", "isimage", "whole@"+must(list.IndexManifest()).Manifests[0].Digest.String())
	p.OC("import-image", "all", "--all", "--confirm", "--insecure", "--from="+host+"/team/app")
	contains(t, p.OC("get", "istag", "-o", "name"), "all:1", "all:2")
	if arch := p.OC("get", "istag", "all:1", "-o", "jsonpath={.image.dockerImageMetadata.Architecture}"); arch != "amd64" && arch != "arm64" {
		t.Errorf("a legacy import chose the architecture %q", arch)
	}
	p.OCWithInput(`{"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "spec": {"dockerImageRepository": "`+host+`/team/app"},
		"metadata": {"name": "repo", "annotations": {"openshift.io/image.insecureRepository": "true"}}}`, "apply", "-f", "-")
	shows(t, p, "repo:2", "get", "istag")
	p.OC("new-app", "--insecure-registry", "--name=external", "--image="+host+"/team/app:2")
	shows(t, p, host+"/team/app@sha256:", "get", "deployment", "external", "-o", "jsonpath={..image}")
}

func TestAnImportTakesThePreferredPlatform(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, host := c.Project(t), externalRegistry(t, c)
	publish(t, host+"/team/app:1", newIndex("amd64", "arm64", "s390x", "ppc64le", "riscv64"))
	const prefer = "importer.image.openshift.io/prefer-arch"
	has := func(tag, arch string) {
		t.Helper()
		shows(t, p, arch, "get", "istag", tag, "-o", "jsonpath={.image.dockerImageMetadata.Architecture}")
	}
	from := `"from": {"kind": "DockerImage", "name": "` + host + `/team/app:1"}, "importPolicy": {"insecure": true}`

	p.OCWithInput(`{"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": "app", "annotations": {"`+prefer+`": "s390x"}},
		"spec": {"tags": [{"name": "plain", `+from+`}, {"name": "own", "annotations": {"`+prefer+`": "ppc64le"}, `+from+`}]}}`, "create", "-f", "-")
	has("app:plain", "s390x")
	has("app:own", "ppc64le")
	contains(t, p.OC("get", "is/app", "-o", "jsonpath={.metadata.annotations}"), "dockerRepositoryCheck")

	p.OC("annotate", "--overwrite", "is/app", prefer+"=riscv64")
	has("app:plain", "riscv64")

	p.OCWithInput(`{"apiVersion": "image.openshift.io/v1", "kind": "ImageStreamImport", "metadata": {"name": "asked", "annotations": {"`+prefer+`": "s390x"}},
		"spec": {"import": true, "images": [{`+from+`}]}}`, "create", "-f", "-")
	has("asked:1", "s390x")
	contains(t, p.OC("get", "is/asked", "-o", "jsonpath={.metadata.annotations}"), "dockerRepositoryCheck")
}
