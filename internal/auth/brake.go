package auth

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
)

const (
	firstPenalty = 25 * time.Millisecond
	maxPenalty   = time.Second
	// forgiveAfter is how long a guesser must pause to start afresh.
	forgiveAfter = time.Minute
	brakeSlots   = 4096
)

var brakeSeed = maphash.MakeSeed()

// Brake slows those who keep failing to log in. It remembers a fixed number of them, by
// any name that the caller chooses. The zero value is ready.
type Brake struct {
	mu    sync.Mutex
	slots [brakeSlots]strikes
}

type strikes struct {
	who     uint64
	penalty time.Duration
	last    time.Time // of a failure
	next    time.Time // the earliest that is free for an attempt
}

// find returns nil for one with a clean record. It needs b.mu.
func (b *Brake) find(who string, now time.Time) *strikes {
	key := maphash.String(brakeSeed, who)
	if s := &b.slots[key%brakeSlots]; s.who == key && now.Sub(s.last) < forgiveAfter {
		return s
	}
	return nil
}

// Wait comes before a check, and spaces out the attempts of one who has failed. A delay only
// after it would not: a guesser need not wait to be told no. It fails with proto.CodeBusy.
func (b *Brake) Wait(ctx context.Context, who string) error {
	wait, ok := b.book(who, time.Now())
	if wait > 0 && ok {
		wake.Sleep(ctx, wait)
	}
	if !ok || ctx.Err() != nil {
		return errBusy
	}
	return nil
}

func (b *Brake) book(who string, now time.Time) (wait time.Duration, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.find(who, now)
	if s == nil {
		return 0, true
	}
	if wait = max(s.next.Sub(now), 0); wait > maxTurnWait {
		return 0, false
	}
	s.next = now.Add(wait + s.penalty)
	return wait, true
}

// Fail notes a failure, and returns after its penalty, which doubles each time.
func (b *Brake) Fail(ctx context.Context, who string) {
	b.mu.Lock()
	now := time.Now()
	s := b.find(who, now)
	if s == nil {
		key := maphash.String(brakeSeed, who)
		s = &b.slots[key%brakeSlots]
		*s = strikes{who: key}
	}
	s.penalty, s.last = min(max(2*s.penalty, firstPenalty), maxPenalty), now
	penalty := s.penalty
	b.mu.Unlock()
	wake.Sleep(ctx, penalty)
}

// Pass clears a record.
func (b *Brake) Pass(who string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.find(who, time.Now()); s != nil {
		*s = strikes{}
	}
}
