//go:build !linux

package registry

import "errors"

// needRoom is never called here: the platform runs only on Linux, but is part of the client's program.
func (disk) needRoom() error { return errors.ErrUnsupported }
