// Package tcpguard has what the front doors that own their sockets share: how clients are
// accepted, how one is parted from, and how little of the log they may fill.
//
// Invariants:
//   - It knows no protocol, and writes nothing to a client.
//   - A failed accept never ends a door.
//
// It is not for import outside Flotilla, and may change in any release.
package tcpguard

import (
	"io"
	"net"
	"time"

	"github.com/rs/zerolog"
)

const linesPerSecond = 20

// Sampled returns a logger for the lines of which clients decide how many there are.
func Sampled(logger zerolog.Logger) zerolog.Logger {
	return logger.Sample(&zerolog.BurstSampler{Burst: linesPerSecond, Period: time.Second})
}

// Linger ends a socket's output, and discards what the client still sends, until that closes
// or the read deadline passes. Closing a socket with unread input resets it, and the client
// might never see its last frames.
func Linger(socket net.Conn) {
	if half, ok := socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, socket) // any end will do
	}
}
