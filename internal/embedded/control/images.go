package control

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Image is an image that was loaded on the node. It is the output of `slipway image list -o json`.
type Image struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Size is in bytes.
	Size uint64 `json:"size"`
	// Pinned is the node's word that the kubelet will not delete it.
	Pinned bool      `json:"pinned"`
	Loaded time.Time `json:"loaded"`
}

// ListImages implements Supervisor.
func (c Client) ListImages(ctx context.Context) ([]Image, error) {
	var images []Image
	err := c.call(ctx, http.MethodGet, "/images", nil, into(&images))
	return images, err
}

// UnloadImage implements Supervisor.
func (c Client) UnloadImage(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, "/images?name="+url.QueryEscape(name), nil, into(&struct{}{}))
}
