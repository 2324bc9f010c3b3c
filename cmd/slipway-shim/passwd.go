//go:build linux

package main

import (
	"context"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/plugins"
	"github.com/containerd/log"
	"github.com/containerd/plugin"
	"github.com/containerd/plugin/registry"
	"github.com/containerd/ttrpc"

	"github.com/slipway-project/slipway/internal/embedded/passwd"
)

func init() {
	registry.Register(&plugin.Registration{
		Type: plugins.TTRPCPlugin, ID: "passwd", InitFn: func(*plugin.InitContext) (any, error) { return passwdPlugin{}, nil },
	})
}

// passwdPlugin gives a container's user a passwd entry between the container's creation and its start.
type passwdPlugin struct{}

// UnaryServerInterceptor implements shim.TTRPCServerUnaryOptioner.
func (passwdPlugin) UnaryServerInterceptor() ttrpc.UnaryServerInterceptor {
	return func(ctx context.Context, unmarshal ttrpc.Unmarshaler, _ *ttrpc.UnaryServerInfo, method ttrpc.Method) (any, error) {
		var request any
		response, err := method(ctx, func(into any) error {
			request = into
			return unmarshal(into)
		})

		// Most programs run without the entry, so an image that cannot take one still starts.
		if create, ok := request.(*task.CreateTaskRequest); ok && err == nil {
			if err := passwd.Complete(create.Bundle); err != nil {
				log.G(ctx).WithError(err).Warn("the container's user has no passwd entry")
			}
		}
		return response, err
	}
}
