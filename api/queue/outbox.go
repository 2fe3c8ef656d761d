package queue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// request is a client's frame, from its arrival until its reply is written.
type request struct {
	kind    queuewire.Type // becomes the reply's
	known   bool           // kind is a command's
	corrID  uint64
	arrived time.Time
	charge  charge
	run     func() // the executor's part, which sees to an answer

	reply queuewire.Payload // nil until it is answered
	next  *request
}

// outgoing is one of: an answered request, deliveries, another push, or, if empty, a probe.
type outgoing struct {
	request *request
	parcel  *parcel
	kind    queuewire.Type
	push    queuewire.Payload
}

// outbox orders what a connection sends. Only awaitTurn and take block.
type outbox struct {
	arrears arrears
	broken  atomic.Bool               // nothing reaches the client any more
	writing atomic.Pointer[time.Time] // since when the socket has held up a write

	filled, advanced chan struct{}

	mu          sync.Mutex
	first, last *request // those whose replies must wait; first is unanswered
	waiting     int      // how many they are
	ready       []outgoing
	closed      bool
}

func newOutbox(node *backlog) *outbox {
	return &outbox{arrears: arrears{node: node}, filled: make(chan struct{}, 1), advanced: make(chan struct{}, 1)}
}

// expect keeps a place for the reply to r.
func (o *outbox) expect(r *request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.first == nil {
		o.first = r
	} else {
		o.last.next = r
	}
	o.last = r
	o.waiting++
}

// answer sends r's reply as soon as all earlier ones have been.
func (o *outbox) answer(r *request, reply queuewire.Payload) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.reply = reply; r != o.first {
		return
	}
	for ; o.first != nil && o.first.reply != nil; o.waiting-- {
		r = o.first
		o.first, r.next = r.next, nil
		o.add(outgoing{request: r})
	}
	wake.Poke(o.advanced)
}

// owed returns how many replies are not ready to be written.
func (o *outbox) owed() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.waiting
}

// awaitTurn waits until all requests before r are answered. With nil, that is all of them.
func (o *outbox) awaitTurn(ctx context.Context, r *request) error {
	for ctx.Err() == nil {
		o.mu.Lock()
		first := o.first
		o.mu.Unlock()
		if first == r {
			return nil
		}
		select {
		case <-o.advanced:
		case <-ctx.Done():
		}
	}
	return errAbandoned
}

// push sends a frame ahead of the replies that are still owed.
func (o *outbox) push(kind queuewire.Type, payload queuewire.Payload) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.arrears.add(frameOverhead)
		o.add(outgoing{kind: kind, push: payload})
	}
}

// deliver is push for deliveries, which have stopped by the time that the outbox closes.
func (o *outbox) deliver(p *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.add(outgoing{parcel: p})
}

// probe reports whether the client may be alive. It has the writer test the socket,
// for the next call to report.
func (o *outbox) probe(patience time.Duration) bool {
	if since := o.writing.Load(); since != nil {
		return time.Since(*since) < patience
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.add(outgoing{})
	return !o.broken.Load()
}

func (o *outbox) add(item outgoing) {
	if o.closed {
		return
	}
	if o.ready = append(o.ready, item); len(o.ready) == 1 {
		wake.Poke(o.filled)
	}
}

// take waits for items, and keeps spare for the next. It returns none once it is closed and empty.
func (o *outbox) take(spare []outgoing) []outgoing {
	clear(spare)
	for {
		o.mu.Lock()
		items, closed := o.ready, o.closed
		if len(items) > 0 {
			o.ready = spare[:0]
		}
		o.mu.Unlock()
		if len(items) > 0 || closed {
			return items
		}
		<-o.filled
	}
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	wake.Poke(o.filled)
}
