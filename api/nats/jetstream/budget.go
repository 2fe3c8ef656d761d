package jetstream

import (
	"sync"

	"github.com/flotillamq/flotilla/proto"
)

// Bounds on the API requests that are accepted and not yet answered.
const (
	nodeRequests        = 16384
	nodeRequestBytes    = 128 << 20
	sessionRequests     = 2048
	sessionRequestBytes = 16 << 20
	// runningRequests of a session's reach the engine at once. That bounds the
	// answers which wait for a slow client.
	runningRequests = 64
)

// budget is what is left of a bound in count and bytes.
type budget struct {
	mu           sync.Mutex
	count, bytes int
}

func (b *budget) take(size int) bool { return b.spend(1, size) }
func (b *budget) give(size int)      { b.spend(-1, -size) }

// takeBytes and giveBytes leave the count alone, so several takes can be given back as one.
func (b *budget) takeBytes(size int) bool { return b.spend(0, size) }
func (b *budget) giveBytes(size int)      { b.spend(0, -size) }

func (b *budget) spend(count, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count < count || b.bytes < size {
		return false
	}
	b.count, b.bytes = b.count-count, b.bytes-size
	return true
}

// spawn runs the work for request m on a goroutine of its own, and reports
// whether the session's and the node's bounds allowed that.
func (s *Session) spawn(m *proto.CoreMessage, work func()) bool {
	size := len(m.Subject) + len(m.Reply) + len(m.Body)
	if !s.requests.take(size) {
		return false
	}
	if !s.service.requests.take(size) {
		s.requests.give(size)
		return false
	}
	s.workers.Go(func() {
		defer s.requests.give(size)
		defer s.service.requests.give(size)
		select {
		case s.running <- struct{}{}:
			work()
			<-s.running
		case <-s.ctx.Done():
		}
	})
	return true
}
