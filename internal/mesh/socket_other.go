//go:build !linux && !darwin

package mesh

import "net"

// Here, only bytes that have been read count as life, and the kernel's own
// limit on unsent bytes applies.

func hasUnread(net.Conn) bool { return false }

func limitUnsent(net.Conn) {}
