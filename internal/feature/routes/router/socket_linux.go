package router

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// markWith returns a dialer's Control that marks the socket's packets, unless mark is 0.
func markWith(mark int) func(network, address string, raw syscall.RawConn) error {
	if mark == 0 {
		return nil
	}
	return func(_, _ string, raw syscall.RawConn) error {
		var marking error
		err := raw.Control(func(fd uintptr) { marking = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_MARK, mark) })
		return errors.Join(err, marking)
	}
}

// bytesAcked returns how much the peer has acknowledged, which is at least the SYN, or 0 if that is unknown.
func bytesAcked(socket net.Conn) (acked uint64) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return 0
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0
	}

	_ = raw.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			acked = info.Bytes_acked
		}
	})
	return acked
}
