//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/platforms"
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
		client, err := connect(os.Args[1])
		exitOn(err)
		exitOn(tool(context.Background(), client, os.Args[2:]))
	}
}

func connect(socket string) (*containerd.Client, error) {
	return containerd.New(socket, containerd.WithDefaultNamespace("k8s.io"), containerd.WithDefaultPlatform(platforms.Default()))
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
