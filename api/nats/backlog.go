package nats

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/api/nats/share"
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

// minPullRoom is a tenant's even when the node has none: pulls that are open already can take
// their tenant far past its share, and the others must not stand still for that.
const minPullRoom = 1 << 20

// portion is one tenant's deliveries in the backlog.
type portion struct {
	backlog *backlog
	whole   bool // there is no other tenant to leave room for
	pulled  atomic.Int64
}

// pullRoom returns how many more bytes of deliveries fit. It may be negative.
func (p *portion) pullRoom() int {
	free := int(p.backlog.limit/2 - p.backlog.pulled.Load())
	if p.whole {
		return free
	}
	held := int(p.pulled.Load())
	return max(share.Room(held, free), minPullRoom-held)
}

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
