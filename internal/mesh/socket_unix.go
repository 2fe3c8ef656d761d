//go:build linux || darwin

package mesh

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasUnread reports whether received bytes wait in the connection's socket.
func hasUnread(conn net.Conn) (waiting bool) {
	withSocket(conn, func(fd int) {
		var one [1]byte
		n, _, err := unix.Recvfrom(fd, one[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
		waiting = err == nil && n > 0
	})
	return waiting
}

// limitUnsent keeps a backlog in the lanes, where priorities apply, instead of
// in the kernel, where megabytes could stand before a ping. It does not limit
// the bytes in flight. A link works without it, so failure is ignored.
func limitUnsent(conn net.Conn) {
	withSocket(conn, func(fd int) {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 2*batchBytes)
	})
}

// withSocket calls use if conn is an open socket.
func withSocket(conn net.Conn, use func(fd int)) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
