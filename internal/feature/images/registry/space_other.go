//go:build !linux

package registry

import "errors"

// hasRoom is never called here: the platform runs only on Linux, but is part of the client's program.
func (disk) hasRoom() (bool, error) { return false, errors.ErrUnsupported }
