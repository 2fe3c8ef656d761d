package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come in blocks, from below the ephemeral ranges of Linux and macOS, so
// that no outgoing connection takes the port of a node that is restarting.
// Whoever listens on a block's first port owns the block. That lock works
// between processes, and the kernel releases it however its holder ends.
const (
	lowestPort = 12000
	blockSize  = 32
	blockCount = 600
)

// ReservePorts returns the first of count consecutive loopback ports, at most
// 31, that are free for TCP and UDP and stay reserved until t ends.
func ReservePorts(t T, count int) (first int) {
	t.Helper()
	if count >= blockSize {
		t.Fatalf("cannot reserve %d consecutive ports: the most is %d", count, blockSize-1)
	}
	for _, block := range rand.Perm(blockCount) {
		base := lowestPort + block*blockSize
		lock, err := net.Listen("tcp", Loopback(base))
		if err != nil {
			continue
		}
		if portsFree(base+1, count) {
			t.Cleanup(func() { _ = lock.Close() })
			return base + 1
		}
		_ = lock.Close()
	}
	t.Fatalf("no block of ports is free from %d to %d", lowestPort, lowestPort+blockCount*blockSize)
	return 0
}

// Loopback returns the address of a port on the loopback interface.
func Loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}

func portsFree(first, count int) bool {
	forking.Lock()
	defer forking.Unlock()
	for port := first; port < first+count; port++ {
		tcp, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			return false
		}
		_ = tcp.Close()
		udp, err := net.ListenPacket("udp", Loopback(port))
		if err != nil {
			return false
		}
		_ = udp.Close()
	}
	return true
}
