//go:build unix

package router

import (
	"errors"
	"net"
	"syscall"
)

// silent reports whether a connection is open and has nothing to read. Otherwise it may lose a byte.
func silent(conn net.Conn) (is bool) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return false
	}
	raw, err := tcp.SyscallConn()
	return err == nil && raw.Read(func(fd uintptr) bool {
		var first [1]byte
		_, err := syscall.Read(int(fd), first[:])
		is = errors.Is(err, syscall.EAGAIN)
		return true
	}) == nil && is
}
