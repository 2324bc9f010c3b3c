//go:build linux

package main

import (
	"os"

	"github.com/containerd/containerd/v2/plugins"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/plugin"
	"github.com/containerd/plugin/registry"

	"github.com/slipway-project/slipway/internal/embedded/imagecache"
	"github.com/slipway-project/slipway/internal/embedded/node"
)

// This takes the place, and so the folder, of containerd's own content plugin.
func init() {
	registry.Register(&plugin.Registration{Type: plugins.ContentPlugin, ID: "content", InitFn: newContentStore})
}

func newContentStore(ic *plugin.InitContext) (any, error) {
	store, err := local.NewStore(ic.Properties[plugins.PropertyRootDir])
	if _, noCache := os.Stat(node.ImageCache); err != nil || noCache != nil {
		return store, err
	}
	return imagecache.Store{Store: store, Dir: node.ImageCache}, nil
}
