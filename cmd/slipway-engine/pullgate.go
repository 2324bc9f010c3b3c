//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/sys"
	"github.com/containerd/containerd/v2/plugins"
	"github.com/containerd/plugin"
	"github.com/containerd/plugin/registry"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/domain/registrysources"
	"github.com/slipway-project/slipway/internal/embedded/imagecache"
	"github.com/slipway-project/slipway/internal/embedded/node"
)

// The kubelet's imageServiceEndpoint and containerd's config_path name these.
const (
	pullSocket    = "/run/containerd/pulls.sock"
	insecureHosts = "/run/containerd/insecure"
)

func init() {
	registry.Register(&plugin.Registration{
		Type: plugins.ServerPlugin, ID: "pull-gate", Requires: []plugin.Type{plugins.GRPCPlugin}, InitFn: newPullServer,
	})
}

// pullServer offers containerd's own CRI service on a second socket, where each pull must pass the cluster's registrySources.
type pullServer struct{ *grpc.Server }

func newPullServer(ic *plugin.InitContext) (any, error) {
	found, err := ic.GetByID(plugins.GRPCPlugin, "cri")
	if err != nil {
		return nil, err
	}
	service, ok := found.(interface{ Register(*grpc.Server) error })
	if !ok {
		return nil, fmt.Errorf("the CRI plugin is a %T, which cannot be served", found)
	}
	gate := &registrysources.Gate{SourcesFile: filepath.Join(node.DataDir, "platform", "node", registrysources.File), HostsDir: insecureHosts}
	server := grpc.NewServer(grpc.UnaryInterceptor(through(gate)), grpc.MaxSendMsgSize(defaults.DefaultMaxSendMsgSize))
	return pullServer{server}, service.Register(server)
}

// Start is called by containerd, as it opens its own socket.
func (s pullServer) Start(context.Context) error {
	listener, err := sys.GetLocalListener(pullSocket, os.Geteuid(), os.Getegid())
	if err == nil {
		go func() { exitOn(s.Serve(listener)) }()
	}
	return err
}

func through(gate *registrysources.Gate) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if pull, ok := request.(*cri.PullImageRequest); ok {
			leave, err := gate.Enter(ctx, pull.GetImage().GetImage())
			if err != nil {
				return nil, status.Error(codes.PermissionDenied, err.Error())
			}
			defer leave()

			// The cluster's own images would be of no use to another.
			if !imagestream.Integrated(pull.GetImage().GetImage()) {
				ctx = imagecache.Use(ctx)
			}
		}
		return next(ctx, request)
	}
}
