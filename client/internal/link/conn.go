// Package link is one connection to a node's queue listener: its handshake, requests,
// pushes and heartbeats. It retries nothing.
//
// Invariants:
//   - Every request is answered exactly once, by the node or with the connection's end.
//   - That end is an unknown outcome only for a request that may have been written.
//   - Once a Conn has turned one request away it takes no other, so none overtakes.
//   - Send never blocks. Its callers bound what they have outstanding.
//
// It is not for import outside Flotilla, and may change in any release.
package link

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// maxSpareBytes is the largest write buffer that is kept for reuse.
const maxSpareBytes = 4 << 20

var errHungUp = errors.New("the client closed the connection")

// lastID makes ids unique in the process, so a request is encoded once for all its tries.
var lastID atomic.Uint64

// Request is an encoded frame. Later ones have greater IDs.
type Request struct {
	ID    uint64
	Frame []byte
}

// NewRequest encodes a request whose message bodies come to about bodyBytes.
func NewRequest(t queuewire.Type, p queuewire.Payload, bodyBytes int) Request {
	const envelope = 192
	id := lastID.Add(1)
	return Request{ID: id, Frame: queuewire.Append(make([]byte, 0, envelope+bodyBytes/3*4), t, id, p)}
}

// Reply is a node's answer, or the lack of one.
type Reply struct {
	// Frame is valid only until the function that was given it returns.
	Frame queuewire.Frame
	Err   *fault.Error

	RetryAfter time.Duration // if throttled
	Leader     string        // if redirected
}

// Conn is a connection that has been welcomed and logged in.
type Conn struct {
	// Node is the name of the node that answers at Address.
	Node, Address string

	dialer   *Dialer
	login    queuewire.Auth
	ctx      context.Context
	cancel   context.CancelCauseFunc
	socket   *ear
	push     func(*Conn, queuewire.Frame) error
	maxFrame int
	view     atomic.Pointer[view]
	listed   crew.Bell // a list of nodes was pushed
	queued   crew.Bell

	mu       sync.Mutex
	out      []byte
	writes   uint64 // how often out has gone to the socket
	waiters  map[uint64]waiter
	retiring bool
}

type waiter struct {
	answer func(Reply)
	write  uint64 // the one that carries the request
}

// Context ends with the connection. Its cause says why.
func (c *Conn) Context() context.Context { return c.ctx }

// Open reports whether the connection has yet to end.
func (c *Conn) Open() bool { return c.ctx.Err() == nil }

// Close ends the connection at once.
func (c *Conn) Close() { c.cancel(errHungUp) }

// Retire turns further requests away, and closes once the earlier ones are answered.
func (c *Conn) Retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retiring = true
	c.closeIfRetired()
}

func (c *Conn) closeIfRetired() {
	if c.retiring && len(c.waiters) == 0 {
		c.Close()
	}
}

// Send queues a request. It calls answer on any goroutine, perhaps its own, and that must not block.
func (c *Conn) Send(r Request, answer func(Reply)) {
	// A node would lose its place in the stream of frames, and fail the other requests too.
	if len(r.Frame) > c.maxFrame {
		answer(Reply{Err: fault.Refused(string(proto.CodeMessageTooLarge),
			"the request is too large: it takes %d bytes in base64, and node %s accepts %d", len(r.Frame), c.Node, c.maxFrame)})
	} else if !c.enqueue(r, answer) {
		answer(Reply{Err: fault.Unavailable("the connection to %s has ended", c.Address)})
	}
}

// Tell queues a request whose answer is of no interest.
func (c *Conn) Tell(t queuewire.Type, p queuewire.Payload) { c.enqueue(NewRequest(t, p, 0), nil) }

func (c *Conn) enqueue(r Request, answer func(Reply)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.Open() || c.retiring && answer != nil {
		return false
	}
	if answer != nil {
		c.waiters[r.ID] = waiter{answer: answer, write: c.writes + 1}
	}
	c.out = append(c.out, r.Frame...)
	c.queued.Ring()
	return true
}

// Ask sends a request, and waits for its answer.
func (c *Conn) Ask(ctx context.Context, t queuewire.Type, p queuewire.Payload) Reply {
	replies := make(chan Reply, 1)
	c.Send(NewRequest(t, p, 0), func(r Reply) {
		r.Frame.Payload = bytes.Clone(r.Frame.Payload)
		replies <- r
	})
	select {
	case r := <-replies:
		return r
	case <-ctx.Done():
		return Reply{Err: fault.Unknown("no answer from %s: %w", c.Address, ctx.Err())}
	}
}

// write sends all that has gathered during the last write as one.
func (c *Conn) write() error {
	var batch []byte
	for {
		select {
		case <-c.queued:
		case <-c.ctx.Done():
			return nil
		}
		if batch = c.swap(batch[:0]); len(batch) == 0 {
			continue
		}
		if _, err := c.socket.Write(batch); err != nil {
			return err
		}
		if cap(batch) > maxSpareBytes {
			batch = nil
		}
	}
}

func (c *Conn) swap(spare []byte) (batch []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.Open() { // the waiters may have been told that nothing was sent
		return nil
	}
	batch, c.out = c.out, spare
	c.writes++
	return batch
}

// abandon answers the requests that an ended connection has left.
func (c *Conn) abandon() {
	c.mu.Lock()
	waiters, writes := c.waiters, c.writes
	c.waiters, c.out = nil, nil
	c.mu.Unlock()

	const format = "lost the connection to %s: %w"
	cause := context.Cause(c.ctx)
	sent, unsent := fault.Unknown(format, c.Address, cause), fault.Unavailable(format, c.Address, cause)
	for _, w := range waiters {
		if w.write <= writes {
			w.answer(Reply{Err: sent})
		} else {
			w.answer(Reply{Err: unsent})
		}
	}
}
