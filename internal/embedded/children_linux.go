package embedded

import (
	"context"
	"net"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/slipway-project/slipway/internal/embedded/node"
)

// path returns a path in the data folder, as components see it.
func (c *cluster) path(elements ...string) string {
	if c.NoNode {
		return c.Dir.Path(elements...)
	}
	return filepath.Join(append([]string{node.DataDir}, elements...)...)
}

// program returns the path of one of our programs, as components see it.
func (c *cluster) program(onHost string) string {
	if c.NoNode {
		return onHost
	}
	return filepath.Join(node.BinDir, filepath.Base(onHost))
}

func (c *cluster) engine(name string, args ...string) []string {
	return append([]string{c.program(c.programs.engine), name}, args...)
}

// environment is that of every child. It holds little of the caller's, so that
// a stray KUBECONFIG or ETCD_ variable changes nothing.
func (c *cluster) environment() []string {
	return []string{"PATH=" + node.BinDir + ":" + c.programs.path, "HOME=" + c.path("home")}
}

func (c *cluster) launch(cmd *exec.Cmd) error {
	// In its own group a child is spared the terminal's Ctrl-C, and stops in its turn.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if c.node != nil {
		return c.node.Launch(cmd)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	return cmd.Start()
}

func (c *cluster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if c.node != nil {
		return c.node.Dial(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
