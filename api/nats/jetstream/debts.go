package jetstream

import (
	"sync/atomic"

	"github.com/flotillamq/flotilla/internal/wake"
)

// The engine's bound on unanswered writes allows for the subjects that we keep
// with each, up to usualReplyBytes. Longer ones have a bound of their own.
const (
	usualReplyBytes    = 256
	nodeLongReplyBytes = 32 << 20
)

// owe notes an answer for which subjects of that size are kept, if the node's
// bound allows.
func (s *Session) owe(size int) bool {
	if size > usualReplyBytes && !s.longReplies().takeBytes(size) {
		return false
	}
	s.owed.incur()
	return true
}

func (s *Session) longReplies() budget { return s.account.budget(s.account.service.longReplies) }

// settle undoes owe.
func (s *Session) settle(size int) {
	if size > usualReplyBytes {
		s.longReplies().giveBytes(size)
	}
	s.owed.pay()
}

// debts counts the answers that the engine has yet to give one client. Unlike a
// WaitGroup's, its wait can be given up.
type debts struct {
	count   atomic.Int64
	awaited atomic.Bool
	cleared chan struct{} // has room for one signal
}

func (d *debts) incur() { d.count.Add(1) }

func (d *debts) pay() {
	if d.count.Add(-1) == 0 && d.awaited.Load() {
		wake.Poke(d.cleared)
	}
}

// await returns when nothing is owed, or stop closes.
func (d *debts) await(stop <-chan struct{}) {
	d.awaited.Store(true)
	for d.count.Load() > 0 {
		select {
		case <-d.cleared:
		case <-stop:
			return
		}
	}
}
