//go:build linux

// Command slipway-shim holds the programs of the embedded cluster that must be
// small because they run once per pod or never end: containerd's shim, the CNI
// plugin and the node's first process.
package main

import (
	"context"
	"os"
	"runtime"

	"github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2/manager"
	_ "github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2/task/plugin"
	"github.com/containerd/containerd/v2/pkg/shim"

	"github.com/slipway-project/slipway/internal/embedded/cni"
	"github.com/slipway-project/slipway/internal/embedded/node"
)

// Init and the CNI plugin change the namespaces of the main thread.
func init() { runtime.LockOSThread() }

func main() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == node.InitCommand:
		node.Init()
	case os.Getenv("CNI_COMMAND") != "":
		cni.Main()
	default:
		runtime.UnlockOSThread()
		shim.RunShim(context.Background(), manager.NewShimManager("io.containerd.runc.v2"))
	}
}
