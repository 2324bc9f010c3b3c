//go:build !unix

package router

import "net"

// silent cannot tell here, so no line is used twice.
func silent(net.Conn) bool { return false }
