package bundle

import (
	"context"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/slipway-project/slipway/internal/cli/imagecmd"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

func (a *author) baseImage(ctx context.Context) (v1.Image, error) {
	if _, err := os.Stat(a.base); err == nil || strings.HasSuffix(a.base, ".tar") {
		return tarball.ImageFromPath(a.base, nil)
	}
	return imagecmd.Fetch(ctx, a.factory, a.registry, a.base)
}

// push returns the name under which pods pull the image.
func (a *author) push(ctx context.Context, target string, image v1.Image) (string, error) {
	return imagestream.Registry + "/" + target, imagecmd.Push(ctx, a.factory, a.registry, target, image)
}
