package httpguard

import (
	"errors"
	"io"
	"net/http"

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

// ReadAll reads a request's body through the Meter. One that is over the limit gets the door's
// own tooLarge, and any other failure is a *proto.Error.
func (m *Meter) ReadAll(w http.ResponseWriter, r *http.Request, limit int64, tooLarge func(limit int64) error) ([]byte, error) {
	m.Body = http.MaxBytesReader(w, r.Body, limit)
	body, err := io.ReadAll(m)
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, tooLarge(limit)
	case errors.Is(err, ErrTooMuchBuffered):
		return nil, err
	case err != nil:
		return nil, proto.Errorf(proto.CodeBadRequest, "the body could not be read: %v", err)
	}
	return body, nil
}

// Release gives back what was charged.
func (m *Meter) Release() {
	if m.charged > 0 {
		m.Room.Add(m.charged)
		m.charged = 0
	}
}
