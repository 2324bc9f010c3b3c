package images_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/slipway-project/slipway/test/testcluster"
)

// rawClient speaks to one repository of the integrated registry, as its project's builder.
type rawClient struct {
	t                 *testing.T
	repository, token string
}

func newRawClient(t *testing.T, c *testcluster.Cluster, project, stream string) rawClient {
	return rawClient{t, c.Status(t).Registry + "/" + project + "/" + stream, c.Token(t, project, "builder")}
}

func (r rawClient) open(method, path string, body []byte) *http.Response {
	r.t.Helper()
	url := "http://" + strings.Replace(r.repository, "/", "/v2/", 1) + path
	req := must(http.NewRequestWithContext(r.t.Context(), method, url, bytes.NewReader(body)))
	req.SetBasicAuth("x", r.token)
	req.Header.Set("Accept", fmt.Sprint(types.OCIImageIndex, ",", types.OCIManifestSchema1, ",", types.DockerManifestSchema2))

	var manifest struct{ MediaType string }
	if json.Unmarshal(body, &manifest) == nil {
		req.Header.Set("Content-Type", manifest.MediaType)
	}
	return must(http.DefaultClient.Do(req))
}

// expect checks an answer's status and text, and returns its body.
func (r rawClient) expect(method, path string, body []byte, status int, text string) []byte {
	r.t.Helper()
	res := r.open(method, path, body)
	defer func() { _ = res.Body.Close() }()

	answer := must(io.ReadAll(res.Body))
	if res.StatusCode != status || !bytes.Contains(answer, []byte(text)) {
		r.t.Errorf("%s %s: %s %s, want %d with %q", method, path, res.Status, answer, status, text)
	}
	return answer
}

func indexOf(entries ...v1.Descriptor) []byte {
	return must(json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: append([]v1.Descriptor{}, entries...)}))
}

func TestTheDistributionProtocol(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, image := c.Project(t), newImage("amd64")
	id := c.PushImage(t, p.Name+"/web:1", image)
	r, manifest, subject := newRawClient(t, c, p.Name, "web"), must(image.Manifest()), *must(partial.Descriptor(image))

	t.Run("referrers", func(t *testing.T) {
		r.expect(http.MethodGet, "/referrers/"+id, nil, http.StatusNotFound, "")

		signature, _ := mutate.Subject(mutate.MediaType(newImage("amd64"), types.OCIManifestSchema1), subject).(v1.Image)
		signed := must(signature.Digest())
		if err := remote.Write(must(name.NewDigest(r.repository+"@"+signed.String())), signature, as(r.token)); err != nil {
			t.Fatal(err)
		}
		found := must(must(remote.Referrers(must(name.NewDigest(r.repository+"@"+id)), as(r.token))).IndexManifest()).Manifests
		if len(found) != 1 || found[0].Digest != signed {
			t.Errorf("the referrers are %v, want %s", found, signed)
		}
	})

	t.Run("indexes", func(*testing.T) {
		config := manifest.Config
		config.MediaType = "application/vnd.buildkit.cacheconfig.v0"
		inner := indexOf(subject)
		for _, index := range []struct {
			tag     string
			content []byte
		}{
			{"cache", indexOf(manifest.Layers[0], config)},
			{"empty", indexOf()},
			{"inner", inner},
			{"outer", indexOf(v1.Descriptor{MediaType: types.OCIImageIndex, Size: int64(len(inner)), Digest: must(v1.NewHash(digest.FromBytes(inner).String()))})},
		} {
			r.expect(http.MethodPut, "/manifests/"+index.tag, index.content, http.StatusCreated, "")
			r.expect(http.MethodGet, "/manifests/"+index.tag, nil, http.StatusOK, string(index.content))
		}

		other := newRawClient(t, c, p.Name, "other")
		other.expect(http.MethodPut, "/manifests/cache", indexOf(manifest.Layers[0]), http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN")
		other.expect(http.MethodPut, "/manifests/list", inner, http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN")
	})

	t.Run("names of other depths", func(t *testing.T) {
		for _, repository := range []string{r.repository + "/deep", c.Status(t).Registry + "/shallow"} {
			tag := must(name.NewTag(repository + ":1"))
			refused(t, remote.Write(tag, image, as(r.token)), "exactly these two levels")
			refused(t, pull(tag.String(), r.token), "exactly these two levels")
		}
	})

	t.Run("size", func(*testing.T) {
		huge := manifest.DeepCopy()
		huge.Layers[0].Size = 21 << 30
		r.expect(http.MethodPut, "/manifests/huge", must(json.Marshal(huge)), http.StatusRequestEntityTooLarge, "at most 20 GiB")
	})
}

func TestNewAppFindsThePortsOfAnIndex(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p := c.Project(t)
	c.PushImage(t, p.Name+"/web:other", newImage("amd64")) // Once this works, so do the builder's rights.

	r := newRawClient(t, c, p.Name, "web")
	if err := remote.WriteIndex(must(name.NewTag(r.repository+":latest")), newIndex("s390x", "amd64", "arm64"), as(r.token)); err != nil {
		t.Fatal(err)
	}
	contains(t, p.OC("new-app", "web"), `service "web" created`)
	contains(t, p.Slipway("new-app", "web", "--name=second"), "service/second created")
}

func newIndex(architectures ...string) v1.ImageIndex {
	var list v1.ImageIndex = empty.Index
	for _, arch := range architectures {
		list = mutate.AppendManifests(list, mutate.IndexAddendum{Add: newImage(arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	return list
}

func TestPullThroughAnswersAsTheLayerArrives(t *testing.T) {
	t.Parallel()
	c := cluster(t)
	p, image := c.Project(t), newImage("amd64")
	layer := must(image.Layers())[0]
	path, content := "/blobs/"+must(layer.Digest()).String(), must(io.ReadAll(must(layer.Compressed())))

	// The other registry sends half of the layer, and then waits to be told the rest.
	rest := make(chan []byte, 1)
	var downloads atomic.Int32
	host := interceptedRegistry(t, c, func(w http.ResponseWriter, req *http.Request) bool {
		if req.Method != http.MethodGet || !strings.HasSuffix(req.URL.Path, path) {
			return false
		}
		downloads.Add(1)
		_, _ = w.Write(content[:len(content)/2])
		_ = http.NewResponseController(w).Flush()
		select {
		case end := <-rest:
			_, _ = w.Write(end)
		case <-req.Context().Done():
		}
		return true
	})
	publish(t, host+"/team/db:1", image)
	p.OC("tag", "--insecure", "--reference-policy=local", host+"/team/db:1", "db:1")
	shows(t, p, "db@sha256:", "get", "istag", "db:1")

	r := newRawClient(t, c, p.Name, "db")
	testcluster.Eventually(t, func() error { // Until the builder has its rights.
		_, err := remote.Get(must(name.NewTag(r.repository+":1")), as(r.token))
		return err
	})
	r.expect(http.MethodHead, path, nil, http.StatusOK, "")
	download := func(end []byte) ([]byte, error) {
		res := r.open(http.MethodGet, path, nil)
		defer func() { _ = res.Body.Close() }()

		start := make([]byte, len(content)/2)
		must(io.ReadFull(res.Body, start))
		rest <- end
		received, err := io.ReadAll(res.Body)
		return append(start, received...), err
	}

	end := content[len(content)/2:]
	if _, err := download(make([]byte, len(end))); err == nil {
		t.Error("a damaged layer was served whole")
	}
	if got, err := download(end); err != nil || !bytes.Equal(got, content) {
		t.Errorf("the layer did not come through: %v", err)
	}

	before := downloads.Load()
	if got := r.expect(http.MethodGet, path, nil, http.StatusOK, ""); !bytes.Equal(got, content) || downloads.Load() != before {
		t.Error("the layer was not kept")
	}
}
