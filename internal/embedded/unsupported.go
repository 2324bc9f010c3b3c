//go:build !linux

package embedded

import (
	"context"
	"errors"

	"github.com/slipway-project/slipway/internal/embedded/backup"
	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

var errNeedsLinux = errors.New("the embedded cluster runs on Linux only; use a Linux virtual machine, or point KUBECONFIG at a cluster")

// Up fails on this system.
func Up(context.Context, Options, []string, Observer) error { return errNeedsLinux }

// RunChild is never reached on this system.
func RunChild(context.Context, Options) {}

// Doctor finds this system lacking.
func Doctor(Options) []Check { return []Check{{Name: "Kernel", Problem: errNeedsLinux.Error()}} }

// Down fails on this system.
func Down(context.Context, datadir.Dir, bool) (bool, error) { return false, errNeedsLinux }

// Restore fails on this system.
func Restore(context.Context, string, datadir.Dir) (backup.Contents, error) {
	return backup.Contents{}, errNeedsLinux
}
