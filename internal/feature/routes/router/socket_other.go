//go:build !linux

package router

import (
	"net"
	"syscall"
)

// The router runs on Linux. These let the client, which is the same program, compile elsewhere.

func markWith(int) func(network, address string, raw syscall.RawConn) error { return nil }

func bytesAcked(net.Conn) uint64 { return 0 }
