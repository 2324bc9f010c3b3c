package builderimage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// PathPrefix starts the path of every request that Serve answers.
const PathPrefix = "/v2/" + repository + "/"

var (
	route = regexp.MustCompile(`^` + PathPrefix + `(?:([^/]+/[^/]+)/([0-9a-f]{64})/)?(manifests|blobs)/([^/]+)$`)

	manifestTypes = []string{
		string(types.OCIManifestSchema1), string(types.OCIImageIndex), string(types.DockerManifestSchema2), string(types.DockerManifestList),
	}
)

// Serve answers a node's pull. The program is no secret. All of a base comes from registry, which is
// asked with the request's own credentials, so this opens nothing that they could not pull.
func (b *Builder) Serve(w http.ResponseWriter, r *http.Request, registry http.Handler) {
	parts := route.FindStringSubmatch(r.URL.Path)
	if parts == nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		http.NotFound(w, r)
		return
	}
	base, kind, wanted := base{registry, r, parts[1]}, parts[3], parts[4]

	builder, err := b.describe()
	if err != nil {
		fail(w, err)
		return
	}
	if kind == "blobs" && wanted == builder.Digest.String() {
		if describeAnswer(w, builder.MediaType, builder.Digest, builder.Size); r.Method == http.MethodGet {
			_ = b.writeLayer(w) // The client sees that it is cut short.
		}
		return
	}

	var layers []buildjob.Layer
	if base.stream != "" {
		if layers, err = base.layers("sha256:" + parts[2]); err != nil {
			fail(w, err)
			return
		}
	}
	manifest, config, err := compose(layers, builder).Encode()

	// Any tag will do, so that a pod which an older platform made can still start.
	switch {
	case err != nil:
		fail(w, err)
	case kind == "manifests" && (!strings.Contains(wanted, ":") || wanted == buildjob.Digest(manifest).String()):
		send(w, types.OCIManifestSchema1, manifest)
	case kind == "blobs" && wanted == buildjob.Digest(config).String():
		send(w, types.OCIConfigJSON, config)
	case kind == "blobs" && base.stream != "":
		registry.ServeHTTP(w, base.request(r.Method, "blobs/"+wanted))
	default:
		http.NotFound(w, r)
	}
}

func describeAnswer(w http.ResponseWriter, mediaType types.MediaType, digest v1.Hash, size int64) {
	w.Header().Set("Content-Type", string(mediaType))
	w.Header().Set("Docker-Content-Digest", digest.String())
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
}

func send(w http.ResponseWriter, mediaType types.MediaType, content []byte) {
	describeAnswer(w, mediaType, buildjob.Digest(content), int64(len(content)))
	_, _ = w.Write(content) // Only a client that has left makes this fail.
}

// fail passes on a refusal of the registry as it is, with its challenge.
func fail(w http.ResponseWriter, err error) {
	refusal, fromRegistry := errors.AsType[*answer](err)
	if !fromRegistry {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}

	maps.Copy(w.Header(), refusal.header)
	w.WriteHeader(refusal.code)
	_, _ = refusal.WriteTo(w)
}

// base reads a stream of the registry, in this process, for the sender of a request.
type base struct {
	registry http.Handler
	asked    *http.Request
	stream   string
}

func (b base) request(method, path string) *http.Request {
	request := b.asked.Clone(b.asked.Context())
	request.Method, request.URL = method, &url.URL{Path: "/v2/" + b.stream + "/" + path}
	return request
}

func (b base) get(path string, into any) error {
	request, reply := b.request(http.MethodGet, path), &answer{header: http.Header{}, code: http.StatusOK}
	request.Header = http.Header{"Authorization": b.asked.Header["Authorization"], "Accept": manifestTypes}

	if b.registry.ServeHTTP(reply, request); reply.code != http.StatusOK {
		return reply
	}
	return json.Unmarshal(reply.Bytes(), into)
}

// layers returns those of an image or, for a list, of its entry for this architecture, as the gate will choose it.
func (b base) layers(digest string) ([]buildjob.Layer, error) {
	var manifest struct {
		v1.Manifest

		Manifests []v1.Descriptor
	}
	if err := b.get("manifests/"+digest, &manifest); err != nil {
		return nil, err
	}

	if len(manifest.Manifests) > 0 {
		i := slices.IndexFunc(manifest.Manifests, func(d v1.Descriptor) bool {
			return d.Platform == nil || d.Platform.OS == "linux" && d.Platform.Architecture == runtime.GOARCH
		})
		if i < 0 {
			return nil, fmt.Errorf("%s has no image for linux/%s", b.stream, runtime.GOARCH)
		}
		return b.layers(manifest.Manifests[i].Digest.String())
	}

	var config v1.ConfigFile
	if err := b.get("blobs/"+manifest.Config.Digest.String(), &config); err != nil {
		return nil, err
	}
	image, err := buildjob.ImageOf(&manifest.Manifest, &config)
	if err != nil {
		return nil, err
	}
	return image.Layers, nil
}

// An answer is what the registry has written. As an error, it is a refusal.
type answer struct {
	bytes.Buffer

	header http.Header
	code   int
}

func (a *answer) Header() http.Header  { return a.header }
func (a *answer) WriteHeader(code int) { a.code = code }
func (a *answer) Error() string        { return http.StatusText(a.code) }
