//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/images/archive"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	"github.com/containerd/errdefs"
	"github.com/containerd/platforms"
	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// importImages reads an archive from standard input, unpacks its images for a
// snapshotter, and prints their names once the kubelet can see them.
func importImages(ctx context.Context, client *containerd.Client, args []string) error {
	if len(args) != 1 {
		return errors.New("give the snapshotter as the second argument")
	}
	ctx, release, err := client.WithLease(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = release(ctx) }()
	found, err := readArchive(ctx, client.ContentStore(), os.Stdin)
	if err != nil {
		return fmt.Errorf("this is not a whole docker or OCI image archive: %w", err)
	}
	if len(found) == 0 {
		return errors.New("the archive names no image; save it with a full name, such as localhost/app:1")
	}
	for _, image := range found {
		if err := offer(ctx, client, image, args[0]); err != nil {
			return fmt.Errorf("loading %s for %s: %w", image.Name, platforms.DefaultString(), err)
		}
		fmt.Println(image.Name)
	}
	return pinLoaded(ctx, client)
}

// readArchive stores an archive's content, and returns the images that it names.
func readArchive(ctx context.Context, store content.Store, r io.Reader) ([]images.Image, error) {
	plain, err := compression.DecompressStream(r)
	if err != nil {
		return nil, err
	}
	root, err := archive.ImportIndex(ctx, store, plain)
	if err != nil {
		return nil, err
	}
	var index oci.Index
	raw, err := content.ReadBlob(ctx, store, root)
	if err := errors.Join(err, json.Unmarshal(raw, &index)); err != nil {
		return nil, err
	}
	var found []images.Image
	for _, entry := range index.Manifests {
		if name := fullName(cmp.Or(entry.Annotations[images.AnnotationImageName], entry.Annotations[oci.AnnotationRefName])); name != "" {
			found = append(found, images.Image{Name: name, Target: entry, Labels: map[string]string{pinnedLabel: pinned}})
		}
	}
	return found, nil
}

// fullName returns the name by which pods ask for an image of an OCI archive,
// or nothing if the archive gives only a tag.
func fullName(name string) string {
	parsed, err := reference.ParseDockerRef(name)
	if err != nil || !strings.ContainsAny(name, "/:") {
		return ""
	}
	return parsed.String()
}

// offer returns once pods can run a stored image by its name.
func offer(ctx context.Context, client *containerd.Client, image images.Image, snapshotter string) (err error) {
	var id digest.Digest
	if image.Target, id, err = withOwnID(ctx, client.ContentStore(), image.Target); err != nil {
		return err
	}
	if err := containerd.NewImage(client, image).Unpack(ctx, snapshotter); err != nil {
		return err
	}
	if _, err = client.ImageService().Create(ctx, image); errdefs.IsAlreadyExists(err) {
		_, err = client.ImageService().Update(ctx, image)
	}
	if err != nil {
		return err
	}
	service := cri.NewImageServiceClient(criConn(client))
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		status, err := service.ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: image.Name}})
		if err == nil && status.GetImage().GetId() == id.String() {
			return nil
		}
	}
	return errors.New("it is stored, but the node does not offer it to pods; see containerd's log")
}

// withOwnID stores a copy of an image whose configuration ends in one more newline.
//
// The kubelet remembers pulls by the digest of that configuration. Once it has
// pulled an image under one name, it lets a pod have it under another only after
// pulling that too, which a loaded image's name does not allow.
func withOwnID(ctx context.Context, store content.Store, image oci.Descriptor) (target oci.Descriptor, id digest.Digest, err error) {
	manifest, err := images.Manifest(ctx, store, image, platforms.Default())
	if err != nil {
		return target, "", err
	}
	config, err := content.ReadBlob(ctx, store, manifest.Config)
	if err != nil {
		return target, "", err
	}
	if manifest.Config, err = writeBlob(ctx, store, manifest.Config.MediaType, append(config, '\n')); err != nil {
		return target, "", err
	}
	raw, err := json.Marshal(manifest)
	if err != nil {
		return target, "", err
	}
	if target, err = writeBlob(ctx, store, cmp.Or(manifest.MediaType, oci.MediaTypeImageManifest), raw); err != nil {
		return target, "", err
	}
	// The labels keep the layers from containerd's garbage collector.
	return target, manifest.Config.Digest, images.Walk(ctx, images.SetChildrenLabels(store, images.ChildrenHandler(store)), target)
}

func writeBlob(ctx context.Context, store content.Store, mediaType string, blob []byte) (oci.Descriptor, error) {
	descriptor := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(blob), Size: int64(len(blob))}
	return descriptor, content.WriteBlob(ctx, store, descriptor.Digest.String(), bytes.NewReader(blob), descriptor)
}
