package remote

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	// A write goes at once while fewer than eagerBatches are unanswered. Otherwise
	// it joins those that wait, so load sizes the batches, and no timer does.
	eagerBatches = 2
	// maxSentBatches lets full batches go ahead of that.
	maxSentBatches = 12
	// waiterBytes is what a writer keeps in order to pass on a write's answer.
	waiterBytes = 256
)

// forwarder numbers this node's batches to one stream, and resends them until
// they are answered. The stream applies each number once.
type forwarder struct {
	stream *Stream
	budget *budget

	mu      sync.Mutex
	session string
	number  uint64   // of the last batch that was given one
	queue   []*batch // oldest first
	sent    int      // queue[:sent] have numbers, and are closed
	bytes   int      // of the budget

	// round rises whenever the attempts so far are written off, so that the
	// several failures of one round cause a single retry.
	round    uint64
	paused   bool
	hunt     search
	progress time.Time // when the head of the queue last changed
	watching bool      // the watchdog is set
}

// add lets fill put a write of about size bytes in the open batch.
func (f *forwarder) add(ctx context.Context, size int, fill func(*batch)) *proto.Error {
	cost := size + waiterBytes
	f.mu.Lock()
	for !f.budget.take(f.bytes, cost) {
		room := f.room()
		f.budget.waits.Add(1)
		f.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return proto.Errorf(proto.CodeBusy, "stream %q has too many writes waiting", f.stream.name)
		}
		f.mu.Lock()
	}
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		f.hunt, f.progress = search{}, time.Now()
		f.setWatchdog()
	}
	if len(f.queue) == f.sent || f.queue[len(f.queue)-1].full() {
		f.queue = append(f.queue, new(batch))
	}
	b := f.queue[len(f.queue)-1]
	fill(b)
	b.size += size
	b.cost += cost
	f.bytes += cost
	f.sendWaiting()
	return nil
}

// room returns a channel that closes when another write may fit.
func (f *forwarder) room() <-chan struct{} {
	if len(f.queue) == 0 {
		return f.budget.room()
	}
	return f.queue[0].watch()
}

func (f *forwarder) release(bytes int) {
	f.bytes -= bytes
	f.budget.give(bytes)
}

// lastWrite returns a channel that closes once the writes added so far are over,
// or nil if they are.
func (f *forwarder) lastWrite() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		return nil
	}
	return f.queue[len(f.queue)-1].watch()
}

func (f *forwarder) sendWaiting() {
	for !f.paused && f.sent < len(f.queue) && (f.sent < eagerBatches || f.sent < maxSentBatches && f.queue[f.sent].full()) {
		if f.session == "" {
			f.session, f.number = proto.RandomID(), 0
		}
		b := f.queue[f.sent]
		f.sent++
		f.number++
		b.Session, b.Number = f.session, f.number
		f.send(b)
	}
}

func (f *forwarder) send(b *batch) {
	b.Confirmed = f.queue[0].Number - 1
	node, round := *f.stream.guess.Load(), f.round
	unsent := f.stream.start(node, wire.Request{Batch: &b.Batch}, func(a *wire.Answer) {
		f.locked(func() []*batch { return f.answered(b, round, node, a) })
	})
	if unsent == nil {
		b.attempts++
		b.doubts++
		return
	}
	// Failing here could run callbacks under the lock, or inside Publish.
	f.after(0, func() []*batch { return f.retry(node, unsent) })
}

// locked runs step under the lock, and then reports the batches that it finished.
func (f *forwarder) locked(step func() (finished []*batch)) {
	f.mu.Lock()
	finished := step()
	f.mu.Unlock()
	for _, b := range finished {
		b.report()
	}
}

// after ends the round, and sends nothing until step has run.
func (f *forwarder) after(pause time.Duration, step func() []*batch) {
	f.round++
	f.paused = true
	round := f.round
	time.AfterFunc(pause, func() {
		f.locked(func() []*batch {
			if f.round != round {
				return nil
			}
			f.paused = false
			return step()
		})
	})
}

func (f *forwarder) answered(b *batch, round uint64, node proto.NodeID, a *wire.Answer) []*batch {
	if !slices.Contains(f.queue, b) {
		return nil
	}
	if a.Err == nil && a.Batch != nil && len(a.Batch.Receipts) == len(b.onReceipt) {
		b.result = a.Batch
		f.stream.crowded.Store(b.result.Crowded)
		return f.advance()
	}
	if a.Err == nil {
		return f.failAll(proto.Errorf(proto.CodeInternal, "the leader of stream %q gave an answer that does not fit", f.stream.name))
	}
	if a.Err.Code != proto.CodeOutcomeUnknown {
		b.doubts--
	}
	if a.Err.Code == proto.CodeBusy {
		// Only a working leader says so. The writes wait for it, up to maxSilence.
		f.hunt.foundLeader()
	}
	switch {
	case round != f.round:
		return nil
	case a.Err.Code == proto.CodeSessionExpired && b == f.queue[0]:
		return f.renewSession()
	case a.Err.Code == proto.CodeSessionExpired || worthRetrying(a.Err):
		return f.retry(node, a)
	}
	return f.failAll(a.Err)
}

// advance takes the answered batches off the head of the queue.
func (f *forwarder) advance() []*batch {
	n := 0
	for ; n < f.sent && f.queue[n].result != nil; n++ {
		f.release(f.queue[n].cost)
	}
	if n == 0 {
		return nil
	}
	finished := slices.Clone(f.queue[:n])
	f.queue, f.sent = slices.Delete(f.queue, 0, n), f.sent-n
	f.hunt, f.progress = search{}, time.Now()
	f.sendWaiting()
	return finished
}

func (f *forwarder) retry(tried proto.NodeID, a *wire.Answer) []*batch {
	pause, giveUp := f.stream.redirect(&f.hunt, tried, a)
	if giveUp != nil {
		return f.failAll(giveUp)
	}
	f.after(pause, func() []*batch {
		if f.overdue() {
			return f.failAll(f.stream.silent())
		}
		for _, b := range f.queue[:f.sent] {
			if b.result == nil && !f.paused {
				f.send(b)
			}
		}
		f.sendWaiting()
		return nil
	})
	return nil
}

// overdue is checked before each resending, and not left to the watchdog: after a
// long freeze of this node, the stream may have forgotten what it applied.
func (f *forwarder) overdue() bool { return len(f.queue) > 0 && time.Since(f.progress) >= maxSilence }

// renewSession starts again after the stream has forgotten an idle session. A
// batch applied in the last few seconds would have kept it alive, so none was.
func (f *forwarder) renewSession() []*batch {
	if f.overdue() {
		return f.failAll(f.stream.silent())
	}
	f.round++
	f.session, f.sent = "", 0
	f.sendWaiting()
	return nil
}

// failAll gives up the session too, since its numbers may now have a gap.
func (f *forwarder) failAll(cause *proto.Error) []*batch {
	failed := f.queue
	for _, b := range failed {
		switch {
		case b.result != nil:
		case b.doubts > 0 && cause.Code != proto.CodeStreamNotFound:
			b.err = unknownOutcome(cause)
		default:
			b.err = cause
		}
	}
	f.round++
	f.release(f.bytes)
	f.session, f.queue, f.sent, f.paused, f.hunt = "", nil, 0, false, search{}
	return failed
}

func (f *forwarder) setWatchdog() {
	if f.watching {
		return
	}
	f.watching = true
	time.AfterFunc(maxSilence-time.Since(f.progress), func() {
		f.locked(func() []*batch {
			f.watching = false
			if f.overdue() {
				return f.failAll(f.stream.silent())
			}
			if len(f.queue) > 0 {
				f.setWatchdog()
			}
			return nil
		})
	})
}
