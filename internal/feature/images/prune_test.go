package images_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/test/testcluster"
)

// helmRelease encodes a manifest as Helm stores it.
func helmRelease(manifest string) string {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	must(fmt.Fprintf(writer, `{"manifest": %q}`, manifest))
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(zipped.Bytes())
}

// This test is not parallel, because pruning covers the cluster.
func TestPruneFreesOnlyWhatNothingUses(t *testing.T) {
	c := cluster(t)
	p := c.Project(t)
	ids, layers := map[string]string{}, map[string]string{}
	for _, use := range []string{"running", "unused", "released", "promoted", "newest"} {
		image := newImage("amd64")
		ids[use], layers[use] = c.PushImage(t, p.Name+"/web:latest", image), must(must(image.Layers())[0].Digest()).Hex
	}
	repository := imagestream.Registry + "/" + p.Name + "/web@"
	p.OC("create", "deployment", "old", "--image="+repository+ids["running"])
	p.OC("create", "secret", "generic", "release", "--type=helm.sh/release.v1", "--from-literal=release="+helmRelease("image: "+repository+ids["released"]))
	p.OC("tag", "web@"+ids["promoted"], "stable:latest")

	onDisk := func(hex string) bool {
		return len(must(filepath.Glob(filepath.Join(c.Dir, "platform/registry/docker/registry/v2/blobs/sha256/*", hex)))) > 0
	}
	prune := []string{"image", "prune", "--keep-tag-revisions=1", "--keep-younger-than=0"}
	contains(t, p.Slipway(append(prune, "--dry-run")...), ids["unused"])
	p.OC("annotate", "is/web", imagestream.KeepAnnotation+"=5")
	p.Slipway(prune...)
	if !onDisk(layers["unused"]) {
		t.Error("a layer went in a dry run, or although its stream keeps five revisions")
	}

	p.OC("annotate", "is/web", imagestream.KeepAnnotation+"-")
	p.Slipway(prune...)
	if onDisk(layers["unused"]) || strings.Contains(p.OC("get", "images,is", "-o", "yaml"), ids["unused"]) {
		t.Error("the unused image is still there")
	}

	pullable := func(stream, use string) {
		t.Helper()
		if err := pull(c.Status(t).Registry+"/"+p.Name+"/"+stream+"@"+ids[use], c.Token(t, p.Name, "default")); err != nil {
			t.Errorf("the %s image: %v", use, err)
		}
	}
	pullable("web", "newest")
	p.OC("delete", "is/web")
	p.Slipway(prune...)
	pullable("web", "running")
	pullable("web", "released")
	pullable("stable", "promoted")
}

func TestTheRegistryPrunesItself(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	oldest := c.PushImage(t, p.Name+"/web:latest", newImage("amd64"))
	p.OC("create", "deployment", "old", "--image="+imagestream.Registry+"/"+p.Name+"/web@"+oldest)
	r := newRawClient(t, c, p.Name, "web")
	push := func(tag string, times int) {
		for range times {
			if err := remote.Write(must(name.NewTag(r.repository+":"+tag)), newImage("amd64"), as(r.token)); err != nil {
				t.Fatal(err)
			}
		}
	}
	push("latest", 12)

	stream, key := &imagev1.ImageStream{}, client.ObjectKey{Namespace: p.Name, Name: "web"}
	testcluster.Eventually(t, func() error {
		if err := c.Client.Get(t.Context(), key, stream); err != nil {
			return err
		}
		for i := range stream.Status.Tags[0].Items {
			stream.Status.Tags[0].Items[i].Created = metav1.Unix(1e9, 0)
		}
		return c.Client.Status().Update(t.Context(), stream)
	})
	push("other", 20)

	testcluster.Eventually(t, func() error {
		if err := c.Client.Get(t.Context(), key, stream); err != nil {
			return err
		}
		if history := imagestream.History(stream, "latest").Items; len(history) != 11 || history[10].Image != oldest {
			return fmt.Errorf("the tag has %d revisions, want the last ten and the one that runs", len(history))
		}
		return nil
	})
}
