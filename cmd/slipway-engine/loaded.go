//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/images/archive"
	"github.com/containerd/containerd/v2/pkg/labels"
	"github.com/containerd/errdefs"
	"github.com/containerd/platforms"
	"github.com/distribution/reference"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-project/slipway/internal/embedded/control"
)

// pinnedLabel keeps the kubelet from deleting an image, however full the disk is.
const (
	pinnedLabel = "io.cri-containerd.pinned"
	pinned      = "pinned"
)

// loadedImages returns the images that came from an archive, and so cannot be pulled again.
// containerd notes on all that it pulls where it came from.
func loadedImages(ctx context.Context, client *containerd.Client) ([]images.Image, error) {
	all, err := client.ImageService().List(ctx)
	if err != nil {
		return nil, err
	}

	var loaded []images.Image
	isSource := func(label string) bool { return strings.HasPrefix(label, labels.LabelDistributionSource) }
	for _, image := range all {
		info, err := client.ContentStore().Info(ctx, image.Target.Digest)
		if errdefs.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !isID(image.Name) && !slices.ContainsFunc(slices.Collect(maps.Keys(info.Labels)), isSource) {
			loaded = append(loaded, image)
		}
	}
	return loaded, nil
}

// isID recognises the second name that containerd gives each image for the kubelet.
func isID(name string) bool { return strings.HasPrefix(name, "sha256:") }

// pinLoaded pins the images that an earlier version loaded without doing so.
func pinLoaded(ctx context.Context, client *containerd.Client) error {
	loaded, err := loadedImages(ctx, client)
	if err != nil {
		return err
	}
	for _, image := range loaded {
		if image.Labels[pinnedLabel] == pinned {
			continue
		}
		image.Labels = map[string]string{pinnedLabel: pinned}
		if _, err := client.ImageService().Update(ctx, image, "labels."+pinnedLabel); err != nil && !errdefs.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// listImages prints the loaded images as JSON.
func listImages(ctx context.Context, client *containerd.Client, _ []string) error {
	loaded, err := loadedImages(ctx, client)
	if err != nil {
		return err
	}

	list := []control.Image{}
	service := cri.NewImageServiceClient(criConn(client))
	for _, image := range loaded {
		status, err := service.ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: image.Name}})
		if err != nil {
			return err
		}
		seen := status.GetImage()
		list = append(list, control.Image{Name: image.Name, ID: seen.GetId(), Size: seen.GetSize(), Pinned: seen.GetPinned(), Loaded: image.UpdatedAt})
	}
	return json.NewEncoder(os.Stdout).Encode(list)
}

// exportImages writes the named images to standard output, as an OCI archive.
func exportImages(ctx context.Context, client *containerd.Client, names []string) error {
	options := []archive.ExportOpt{archive.WithPlatform(platforms.Default()), archive.WithSkipDockerManifest()}
	for _, name := range names {
		options = append(options, archive.WithImage(client.ImageService(), name))
	}
	return archive.Export(ctx, client.ContentStore(), os.Stdout, options...)
}

// removeImage removes a loaded image that no container runs.
func removeImage(ctx context.Context, client *containerd.Client, args []string) error {
	if len(args) != 1 {
		return errors.New("give the image's name as the second argument")
	}
	name, err := reference.ParseDockerRef(args[0])
	if err != nil {
		return fmt.Errorf("%q is not the name of an image: %w", args[0], err)
	}
	loaded, err := loadedImages(ctx, client)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(loaded, func(image images.Image) bool { return image.Name == name.String() })
	if i < 0 {
		return fmt.Errorf("%s is not a loaded image; `slipway image list` shows them", name)
	}
	image := loaded[i]
	if err := checkUnused(ctx, client, image.Name); err != nil {
		return err
	}

	// The content stays for as long as any name does, so the last of the user's names takes the image's ID with it.
	doomed := []string{image.Name}
	if !slices.ContainsFunc(loaded, func(other images.Image) bool {
		return other.Name != image.Name && other.Target.Digest == image.Target.Digest
	}) {
		config, err := image.Config(ctx, client.ContentStore(), platforms.Default())
		if err != nil {
			return err
		}
		doomed = append(doomed, config.Digest.String())
	}
	for _, name := range doomed {
		if err := client.ImageService().Delete(ctx, name, images.SynchronousDelete()); err != nil && !errdefs.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func checkUnused(ctx context.Context, client *containerd.Client, name string) error {
	running := &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}}
	list, err := cri.NewRuntimeServiceClient(criConn(client)).ListContainers(ctx, &cri.ListContainersRequest{Filter: running})
	if err != nil {
		return err
	}
	for _, container := range list.GetContainers() {
		if asked, err := reference.ParseDockerRef(container.GetImage().GetUserSpecifiedImage()); err == nil && asked.String() == name {
			pod := container.GetLabels()
			return fmt.Errorf("pod %s/%s runs %s, and could not start again without it; remove its workload first",
				pod["io.kubernetes.pod.namespace"], pod["io.kubernetes.pod.name"], name)
		}
	}
	return nil
}
