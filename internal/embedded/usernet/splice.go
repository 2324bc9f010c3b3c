//go:build linux

package usernet

import (
	"io"
	"net"
	"sync"
)

// Splice joins two stream connections until both directions have ended, and closes them.
func Splice(a, b net.Conn) {
	var directions sync.WaitGroup
	directions.Go(func() { copyOneWay(a, b) })
	copyOneWay(b, a)
	directions.Wait()
	_, _ = a.Close(), b.Close()
}

func copyOneWay(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	_, _ = to.Close(), from.Close()
}
