//go:build linux

package main

import (
	"context"
	"slices"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/log"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// The node keeps this many images that no container uses. Those of the cluster's own registry are quick to pull again.
const (
	keptOwnImages   = 20
	keptOtherImages = 100
)

// trimImagesForever bounds the node's images by their number. The kubelet cannot: it goes by a
// share of the disk, which is the host's, or by an age that begins again at each start.
func trimImagesForever(ctx context.Context) {
	for range time.Tick(30 * time.Second) {
		client, err := connect(defaults.DefaultAddress)
		if err == nil {
			err = trimImages(ctx, client)
			_ = client.Close()
		}
		if err != nil {
			log.G(ctx).WithError(err).Warn("removing unused images")
		}
	}
}

// trimImages removes the unused images that are over the bounds, those pulled first going first.
func trimImages(ctx context.Context, client *containerd.Client) error {
	unused, err := unusedImages(ctx, client)
	if err != nil {
		return err
	}

	service := cri.NewImageServiceClient(criConn(client))
	ownRoom, otherRoom := keptOwnImages, keptOtherImages
	for _, image := range unused {
		room := &ownRoom
		if slices.ContainsFunc(slices.Concat(image.RepoTags, image.RepoDigests), func(name string) bool { return !imagestream.Integrated(name) }) {
			room = &otherRoom
		}
		if *room > 0 {
			*room--
			continue
		}

		if _, err := service.RemoveImage(ctx, &cri.RemoveImageRequest{Image: &cri.ImageSpec{Image: image.Id}}); err != nil {
			return err
		}
	}
	return nil
}

// unusedImages returns the images that are not pinned and that no container has, running or not, the newest first.
func unusedImages(ctx context.Context, client *containerd.Client) ([]*cri.Image, error) {
	offered, err := cri.NewImageServiceClient(criConn(client)).ListImages(ctx, &cri.ListImagesRequest{})
	if err != nil {
		return nil, err
	}
	records, err := client.ImageService().List(ctx)
	if err != nil {
		return nil, err
	}
	containers, err := cri.NewRuntimeServiceClient(criConn(client)).ListContainers(ctx, &cri.ListContainersRequest{})
	if err != nil {
		return nil, err
	}

	used := map[string]bool{}
	for _, container := range containers.Containers {
		used[container.ImageId] = true
	}
	unused := slices.DeleteFunc(offered.Images, func(image *cri.Image) bool { return image.Pinned || used[image.Id] })

	pulled := map[string]time.Time{}
	for _, record := range records {
		pulled[record.Name] = record.UpdatedAt
	}
	slices.SortFunc(unused, func(a, b *cri.Image) int { return pulled[b.Id].Compare(pulled[a.Id]) })
	return unused, nil
}
