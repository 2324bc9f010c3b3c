//go:build !linux

package embedded

import (
	"context"
	"errors"

	"github.com/slipway-project/slipway/internal/embedded/datadir"
)

var errNeedsLinux = errors.New("the embedded cluster runs on Linux only; use a Linux virtual machine, or point KUBECONFIG at a cluster")

// Run fails on this system.
func Run(context.Context, Options, Observer) error { return errNeedsLinux }

// Detach fails on this system.
func Detach(context.Context, []string, Observer) error { return errNeedsLinux }

// RunDetached fails on this system.
func RunDetached(context.Context, Options) error { return errNeedsLinux }

// Down fails on this system.
func Down(context.Context, datadir.Dir, bool) (bool, error) { return false, errNeedsLinux }

// Restore fails on this system.
func Restore(context.Context, string, datadir.Dir) error { return errNeedsLinux }
