package jetstream

import (
	"github.com/flotillamq/flotilla/api/nats/share"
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

// budget is a pool, as one owner draws on it.
type budget struct {
	pool  *share.Pool
	owner share.Owner
}

func (a *Account) budget(pool *share.Pool) budget { return budget{pool, a.owner} }

func (b budget) take(size int) bool { return b.pool.Take(b.owner, share.Amount{Count: 1, Bytes: size}) }
func (b budget) give(size int)      { b.pool.Give(b.owner, share.Amount{Count: 1, Bytes: size}) }

// takeBytes and giveBytes leave the count alone, so several takes can be given back as one.
func (b budget) takeBytes(size int) bool { return b.pool.Take(b.owner, share.Amount{Bytes: size}) }
func (b budget) giveBytes(size int)      { b.pool.Give(b.owner, share.Amount{Bytes: size}) }

// spawn runs the work for request m on a goroutine of its own, and reports
// whether the session's and the node's bounds allowed that.
func (s *Session) spawn(m *proto.CoreMessage, work func()) bool {
	node, size := s.account.budget(s.account.service.requests), len(m.Subject)+len(m.Reply)+len(m.Body)
	if !s.requests.take(size) {
		return false
	}
	if !node.take(size) {
		s.requests.give(size)
		return false
	}
	s.workers.Go(func() {
		defer s.requests.give(size)
		defer node.give(size)
		select {
		case s.running <- struct{}{}:
			work()
			<-s.running
		case <-s.ctx.Done():
		}
	})
	return true
}
