package httpguard

import (
	"io"
	"sync"
	"sync/atomic"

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
	Room *atomic.Int64 // shared by all requests
	// Shares, unless nil, keeps the requests of Tenant from taking all of Room.
	Shares *Shares
	Tenant string

	read, charged int64
}

func (m *Meter) Read(p []byte) (int, error) {
	n, err := m.Body.Read(p)
	m.read += int64(n)
	if due := m.read - UnmeteredBytes - m.charged; due > 0 {
		m.charged += due
		if m.Room.Add(-due) < m.Shares.add(m.Tenant, due) {
			m.Release() // at once, so that the other requests can finish
			return n, ErrTooMuchBuffered
		}
	}
	return n, err
}

// Release gives back what was charged.
func (m *Meter) Release() {
	m.Room.Add(m.charged)
	m.Shares.add(m.Tenant, -m.charged)
	m.charged = 0
}

// Shares is what each tenant holds of a budget. None may hold more than it leaves free, so one
// gets half at most, and a second half of the rest. The zero value is ready.
type Shares struct {
	mu   sync.Mutex
	held map[string]int64
}

// add returns what the tenant then holds.
func (s *Shares) add(tenant string, bytes int64) int64 {
	if s == nil || bytes == 0 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = map[string]int64{}
	}
	if s.held[tenant] += bytes; s.held[tenant] == 0 {
		delete(s.held, tenant)
	}
	return s.held[tenant]
}
