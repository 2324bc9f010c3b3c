package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/registrysources"
)

var errPlainHTTP = errors.New("plain HTTP is used only for the cluster's insecureRegistries")

// parallelUploads is how many layers are pushed at once.
const parallelUploads = 4

// remoteOptions returns how to get to an image, under the cluster's lists of registries, with the first login that covers it.
func (g *gate) remoteOptions(assignment *buildjob.Assignment, image string, logins []registrysources.Login) (name.Reference, []remote.Option, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(assignment.Integrated, ref.Context().RegistryStr()) {
		ticket := &authn.Basic{Username: userName, Password: g.platform.ticket}
		return ref, []remote.Option{remote.WithTransport(registrysources.TLSOnly{Next: g.platform.transport, Refusal: errPlainHTTP}), remote.WithAuth(ticket)}, nil
	}

	repository := registrysources.Canonical(ref.Context().Name())
	if err := assignment.Registries.Check(repository); err != nil {
		return nil, nil, err
	}

	auth := authn.Anonymous
	if i := slices.IndexFunc(logins, func(l registrysources.Login) bool { return l.Covers(repository) }); i >= 0 {
		auth = authn.FromConfig(logins[i].Auth)
	}
	if !registrysources.InScope(assignment.Registries.Insecure, repository) {
		return ref, []remote.Option{remote.WithTransport(registrysources.TLSOnly{Next: remote.DefaultTransport, Refusal: errPlainHTTP}), remote.WithAuth(auth)}, nil
	}

	unverified := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	ref, err = name.ParseReference(image, name.Insecure)
	return ref, []remote.Option{remote.WithTransport(unverified), remote.WithAuth(auth)}, err
}

func (g *gate) getImage(ctx context.Context, r *http.Request) (any, error) {
	return g.image(ctx, r.FormValue("name"))
}

// image describes an image. A name means the same image for the whole build.
func (g *gate) image(ctx context.Context, image string) (*buildjob.Image, error) {
	type lookup = func() (*buildjob.Image, error)
	found, _ := g.images.LoadOrStore(image, sync.OnceValues(func() (*buildjob.Image, error) { return g.describe(ctx, image) }))
	describe, _ := found.(lookup)
	return describe()
}

func (g *gate) describe(ctx context.Context, image string) (*buildjob.Image, error) {
	assignment, err := g.assignment()
	if err != nil {
		return nil, err
	}
	logins := assignment.PullLogins
	if image == assignment.Job.Output { // An incremental build reads what it will replace.
		logins = assignment.PushLogins
	}
	ref, options, err := g.remoteOptions(assignment, image, logins)
	if err != nil {
		return nil, err
	}

	found, err := remote.Image(ref, append(options, remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))...)
	if err != nil {
		return nil, err
	}
	manifest, manifestErr := found.Manifest()
	config, configErr := found.ConfigFile()
	if err := errors.Join(manifestErr, configErr); err != nil {
		return nil, err
	}

	// These layers know where they came from, so a push to the same registry mounts them.
	for _, entry := range manifest.Layers {
		layer, err := found.LayerByDigest(entry.Digest)
		if err != nil {
			return nil, err
		}
		g.layers.LoadOrStore(entry.Digest.String(), layer)
	}
	return buildjob.ImageOf(manifest, config)
}

// ociManifest is a manifest whose layers and configuration the registry has.
type ociManifest []byte

func (m ociManifest) RawManifest() ([]byte, error)      { return m, nil }
func (ociManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

// push sends the finished image to the job's output, which is the only place that the gate writes to.
func (g *gate) push(ctx context.Context, r *http.Request) (any, error) {
	var image buildjob.Image
	assignment, err := g.assignment()
	if err := errors.Join(err, buildjob.ReadJSON(r.Body, &image)); err != nil {
		return nil, err
	}
	manifest, config, err := image.Encode()
	if err != nil {
		return nil, err
	}

	ref, options, err := g.remoteOptions(assignment, assignment.Job.Output, assignment.PushLogins)
	if err != nil {
		return nil, err
	}
	pusher, err := remote.NewPusher(options...)
	if err != nil {
		return nil, err
	}
	if err := g.upload(ctx, pusher, ref.Context(), image.Layers, config); err != nil {
		return nil, err
	}
	if err := pusher.Put(ctx, ref, ociManifest(manifest)); err != nil {
		return nil, fmt.Errorf("writing the manifest: %w", err)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.digest = buildjob.Digest(manifest).String()
	return g.digest, nil
}

func (g *gate) upload(ctx context.Context, pusher *remote.Pusher, to name.Repository, layers []buildjob.Layer, config []byte) error {
	var uploads errgroup.Group
	uploads.SetLimit(parallelUploads)
	uploads.Go(func() error { return pusher.Upload(ctx, to, static.NewLayer(config, types.OCIConfigJSON)) })

	// The newest layers are the ones that must be sent, so they go first.
	for _, described := range slices.Backward(layers) {
		uploads.Go(func() error {
			layer, err := g.layer(described.Digest.String())
			if err != nil {
				return err
			}
			return pusher.Upload(ctx, to, layer)
		})
	}
	return uploads.Wait()
}
