//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	"github.com/containerd/platforms"
	"github.com/distribution/reference"
	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// stopSeconds is how long containers get to finish when the cluster stops.
const stopSeconds = 10

// withContainerd returns a tool that works on the containerd whose socket is its first argument.
func withContainerd(tool func(context.Context, *containerd.Client, []string) error) func() {
	return func() {
		if len(os.Args) < 2 {
			exitOn(errors.New("give containerd's socket as the first argument"))
		}
		client, err := containerd.New(os.Args[1], containerd.WithDefaultNamespace("k8s.io"), containerd.WithDefaultPlatform(platforms.Default()))
		exitOn(err)
		exitOn(tool(context.Background(), client, os.Args[2:]))
	}
}

// importImages reads an archive from standard input, unpacks its images for a
// snapshotter, and prints their names once the kubelet can see them.
func importImages(ctx context.Context, client *containerd.Client, args []string) error {
	if len(args) != 1 {
		return errors.New("give the snapshotter as the second argument")
	}
	archive, err := compression.DecompressStream(os.Stdin)
	if err != nil {
		return err
	}
	images, err := client.Import(ctx, archive, containerd.WithSkipMissing(), containerd.WithImageRefTranslator(fullName))
	if err != nil {
		return fmt.Errorf("this is not a whole docker or OCI image archive: %w", err)
	}
	if len(images) == 0 {
		return errors.New("the archive names no image; save it with a full name, such as localhost/app:1")
	}
	service := cri.NewImageServiceClient(criConn(client))
	for _, image := range images {
		if err := containerd.NewImage(client, image).Unpack(ctx, args[0]); err != nil {
			return fmt.Errorf("unpacking %s for %s: %w", image.Name, platforms.DefaultString(), err)
		}
		config, err := image.Config(ctx, client.ContentStore(), platforms.Default())
		if err != nil {
			return err
		}
		if err := awaitImage(ctx, service, image.Name, config.Digest.String()); err != nil {
			return err
		}
		fmt.Println(image.Name)
	}
	return nil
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

func awaitImage(ctx context.Context, service cri.ImageServiceClient, name, id string) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		status, err := service.ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: name}})
		if err == nil && status.GetImage().GetId() == id {
			return nil
		}
	}
	return fmt.Errorf("%s is stored, but the node does not offer it to pods; see containerd's log", name)
}

// stopContainers sends every running container its stop signal, and waits for them.
func stopContainers(ctx context.Context, client *containerd.Client, _ []string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*stopSeconds*time.Second)
	defer cancel()
	service := cri.NewRuntimeServiceClient(criConn(client))
	running := &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}}
	list, err := service.ListContainers(ctx, &cri.ListContainersRequest{Filter: running})
	if err != nil {
		return err
	}
	var stops sync.WaitGroup
	failures := make([]error, len(list.Containers))
	for i, container := range list.Containers {
		stops.Go(func() {
			_, failures[i] = service.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.Id, Timeout: stopSeconds})
		})
	}
	stops.Wait()
	return errors.Join(failures...)
}

func criConn(client *containerd.Client) grpc.ClientConnInterface {
	return client.Conn().(grpc.ClientConnInterface)
}
