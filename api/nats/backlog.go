package nats

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// backlog bounds what a node keeps for all its clients together: their unsent
// frames, and the deliveries and answers that wait to become frames. Pulls can
// wait for their clients, and do so beyond half of the limit. Other senders cannot,
// so the slowest clients are cut off to keep them within what pulls leave.
type backlog struct {
	limit          int64
	pulled, pushed atomic.Int64 // deliveries, and all else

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

// pullRoom returns how many more bytes of deliveries fit. It may be negative.
func (b *backlog) pullRoom() int { return int(b.limit/2 - b.pulled.Load()) }

func (b *backlog) pushLimit() int64 { return b.limit - min(b.pulled.Load(), b.limit/2) }

// enforce brings the pushed bytes within their limit. The caller holds no outbox's lock.
func (b *backlog) enforce() {
	if b.pushed.Load() <= b.pushLimit() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pushed.Load() <= b.pushLimit() {
		return // another sender has seen to it
	}
	// Going somewhat below the limit spares the next sender the same search.
	target := b.pushLimit() - b.limit/8
	for _, d := range b.slowestFirst() {
		if b.pushed.Load() <= target {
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
