package nats

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// backlog bounds what a node keeps for all its clients together: their unsent
// frames, and the deliveries and answers that wait to become frames. Senders
// cannot wait for a subscriber, so the slowest clients are cut off instead.
type backlog struct {
	limit int64
	total atomic.Int64

	mu       sync.Mutex // is taken before any outbox's
	outboxes map[*outbox]struct{}
}

func newBacklog(limit int) *backlog {
	return &backlog{limit: int64(limit), outboxes: make(map[*outbox]struct{})}
}

func (b *backlog) add(o *outbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outboxes[o] = struct{}{}
}

func (b *backlog) remove(o *outbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.outboxes, o)
}

// enforce brings the total within the limit. The caller holds no outbox's lock.
func (b *backlog) enforce() {
	if b.total.Load() <= b.limit {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total.Load() <= b.limit {
		return // another sender has seen to it
	}
	// Going somewhat below the limit spares the next sender the same search.
	target := b.limit - b.limit/8
	for _, d := range b.slowestFirst() {
		if b.total.Load() <= target {
			return
		}
		d.outbox.cutOff()
	}
}

type debtor struct {
	outbox   *outbox
	slowness float64
}

// slowestFirst weighs each client's bytes by how long its socket has held up the
// present write. By size alone, a busy client would go before a stuck one.
func (b *backlog) slowestFirst() []debtor {
	var debtors []debtor
	now := time.Now()
	for o := range b.outboxes {
		if bytes, stalled := o.arrears(now); bytes > 0 {
			debtors = append(debtors, debtor{o, float64(bytes) * float64(stalled+time.Millisecond)})
		}
	}
	slices.SortFunc(debtors, func(x, y debtor) int { return cmp.Compare(y.slowness, x.slowness) })
	return debtors
}
