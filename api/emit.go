package api

import (
	"bytes"
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// Bounds on the emitted messages that wait for their streams. Each counts
// captureOverhead beyond its own bytes, which bounds their number too.
const (
	maxCaptureBytes       = 64 << 20
	maxStreamCaptureBytes = 16 << 20 // so that a stuck stream leaves room for the others
	captureOverhead       = 256

	captureComplaintInterval = 10 * time.Second
)

// The headers that name the streams which a message has been through. Republishing
// adds the first, and a push into a stream the second.
const (
	RepublishedFromHeader = "Nats-Stream"
	PushedFromHeader      = "Flotilla-Via"
)

// Emit sends a message of the cluster's own as if a client had published it: to its
// subscribers, and into the stream that captures its subject. It never blocks, so
// a stream that falls far behind misses some.
func (t *Tenant) Emit(m *proto.CoreMessage) {
	t.Broadcast(m)
	if a := t.Route(m.Subject); a != nil {
		kept := *m
		kept.Header, kept.Body = bytes.Clone(m.Header), bytes.Clone(m.Body)
		t.service.captures.add(t, a, &kept)
	}
}

// Capture stores a message of the cluster's own in the stream that Route gave,
// unless it has been through that stream: it would go round for ever. It blocks
// only for back-pressure, and nobody hears of a refusal.
func (t *Tenant) Capture(ctx context.Context, stream *proto.Assignment, m *proto.CoreMessage) {
	for name, value := range natswire.Fields(m.Header) {
		if (string(name) == RepublishedFromHeader || string(name) == PushedFromHeader) && string(value) == stream.Config.Name {
			return
		}
	}
	p := proto.Publish{Message: proto.Message{Subject: cmp.Or(m.Shown, m.Subject), Header: m.Header, Body: m.Body}}
	if t.MapSubject(stream, &p) == nil {
		jsrules.ReadCopy(&p, &stream.Config, false)
		t.Publish(ctx, stream, &p, nil)
	}
}

// captures holds the emitted messages that wait for their streams. A stream has a
// queue, and a goroutine to empty it, only while some do.
type captures struct {
	workers sync.WaitGroup

	mu         sync.Mutex
	queues     map[proto.StreamID]*captureQueue
	bytes      int
	dropped    uint64
	complained time.Time
	closed     bool
}

type captureQueue struct {
	stream   *proto.Assignment // as it was last seen
	messages []*proto.CoreMessage
	bytes    int // of those, and of the ones being published
}

func captureCost(m *proto.CoreMessage) int {
	return len(m.Subject) + len(m.Header) + len(m.Body) + captureOverhead
}

func (c *captures) add(t *Tenant, stream *proto.Assignment, m *proto.CoreMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q, cost := c.queues[stream.ID], captureCost(m)
	switch {
	case c.closed:
		return
	case c.bytes+cost > maxCaptureBytes, q != nil && q.bytes+cost > maxStreamCaptureBytes:
		c.drop(t, stream)
		return
	case q == nil:
		if c.queues == nil {
			c.queues = make(map[proto.StreamID]*captureQueue)
		}
		q = new(captureQueue)
		c.queues[stream.ID] = q
		c.workers.Go(func() { c.work(t, q) })
	}
	q.stream, q.messages = stream, append(q.messages, m)
	q.bytes += cost
	c.bytes += cost
}

// drop needs c.mu.
func (c *captures) drop(t *Tenant, stream *proto.Assignment) {
	if c.dropped++; time.Since(c.complained) >= captureComplaintInterval {
		c.complained = time.Now()
		t.service.log.Warn().Str("stream", stream.Config.Name).Uint64("dropped", c.dropped).
			Msg("dropping advisories or republished messages for a stream that does not keep up")
	}
}

func (c *captures) work(t *Tenant, q *captureQueue) {
	for stream, m := c.next(q, nil); m != nil; stream, m = c.next(q, m) {
		t.Capture(t.service.serving, stream, m)
	}
}

// next lets go of the message that is done, and takes another. If there is none,
// the queue is gone and its goroutine must end.
func (c *captures) next(q *captureQueue, done *proto.CoreMessage) (*proto.Assignment, *proto.CoreMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if done != nil {
		q.bytes -= captureCost(done)
		c.bytes -= captureCost(done)
	}
	if len(q.messages) == 0 || c.closed {
		delete(c.queues, q.stream.ID)
		return nil, nil
	}
	m := q.messages[0]
	q.messages[0], q.messages = nil, q.messages[1:]
	return q.stream, m
}

// close follows the end of Service.serving, which wakes the goroutines.
func (c *captures) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.workers.Wait()
}
