package httpguard

import (
	"io"

	"github.com/flotillamq/flotilla/proto"
)

// UnmeteredBytes of each body are free, so that large publishes cannot crowd out
// acks and operators. The limit on connections bounds their sum.
const UnmeteredBytes = 4 << 10

// ErrTooMuchBuffered ends the reading of a body for which there is no room.
var ErrTooMuchBuffered = proto.Errorf(proto.CodeBusy, "this node holds its limit of request bodies; use another node, or try again")

// Meter charges one request's body to a budget. It counts what has arrived, not what
// was announced, so a client that sends nothing holds nothing.
type Meter struct {
	Body io.Reader
	Room Share

	read, charged int64
}

func (m *Meter) Read(p []byte) (int, error) {
	n, err := m.Body.Read(p)
	m.read += int64(n)
	if due := m.read - UnmeteredBytes - m.charged; due > 0 {
		m.charged += due
		if m.Room.Add(-due) < 0 {
			m.Release() // at once, so that the other requests can finish
			return n, ErrTooMuchBuffered
		}
	}
	return n, err
}

// Release gives back what was charged.
func (m *Meter) Release() {
	if m.charged > 0 {
		m.Room.Add(m.charged)
		m.charged = 0
	}
}
