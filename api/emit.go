package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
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

var errCapturesFull = errors.New("the stream does not keep up")

// viaHeader names each stream that has republished or pushed a captured message.
const viaHeader = "Flotilla-Via"

// Emit sends a message of the cluster's own as if a client had published it: to its
// subscribers, and into the stream that captures its subject. It never blocks, so
// a stream that falls far behind misses some.
func (t *Tenant) Emit(m *proto.CoreMessage) {
	t.Broadcast(m)
	t.offer("", m)
}

// Republish is Emit for a message that comes from a stream. Its subscribers' copies count as
// messages out. It cannot wait for those rates, so there are none while they are far exceeded.
func (t *Tenant) Republish(from string, m *proto.CoreMessage) {
	if m.Posted = true; t.account.debt(outward) <= rules.Burst {
		t.Broadcast(m)
	}
	t.offer(from, m)
}

// offer gives a message to the stream that captures it, if there is one.
func (t *Tenant) offer(from string, m *proto.CoreMessage) {
	if into := t.Route(m.Subject); into != nil {
		t.service.captures.add(t, into, &proto.CoreMessage{Subject: m.Subject, Header: via(from, m.Header), Body: bytes.Clone(m.Body)})
	}
}

// Capture stores a stream's delivery in the stream that Route gave. It blocks only
// for back-pressure, and nobody hears of a refusal.
func (t *Tenant) Capture(ctx context.Context, from string, into *proto.Assignment, m *proto.CoreMessage) {
	t.storeCaptured(ctx, into, &proto.CoreMessage{Subject: cmp.Or(m.Shown, m.Subject), Header: via(from, m.Header), Body: m.Body})
}

// via returns a copy of the header that names the stream, if there is one.
func via(stream string, header []byte) []byte {
	if stream == "" {
		return bytes.Clone(header)
	}
	return natswire.Extend(header, natswire.Field{Name: viaHeader, Value: stream})
}

// storeCaptured leaves out a message that has been through the stream: it would go
// round for ever.
func (t *Tenant) storeCaptured(ctx context.Context, stream *proto.Assignment, m *proto.CoreMessage) {
	for name, value := range natswire.Fields(m.Header) {
		if string(name) == viaHeader && string(value) == stream.Config.Name {
			return
		}
	}
	p := proto.Publish{Message: proto.Message{Subject: m.Subject, Header: m.Header, Body: m.Body}, Emitted: true}
	err := t.mapSubject(stream, &p)
	if err = cmp.Or(err, jsrules.CheckBounds(p.Subject, p.Header).Err()); err != nil {
		t.service.captures.refuse(t, stream, err)
		return
	}
	jsrules.ReadCopy(&p, &stream.Config, false)
	p.FireAt = 0 // a schedule fires in the stream that checked its target
	t.Publish(ctx, stream, &p, nil)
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
		c.drop(t, stream, errCapturesFull)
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

func (c *captures) refuse(t *Tenant, stream *proto.Assignment, why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(t, stream, why)
}

// drop needs c.mu.
func (c *captures) drop(t *Tenant, stream *proto.Assignment, why error) {
	if c.dropped++; time.Since(c.complained) >= captureComplaintInterval {
		c.complained = time.Now()
		t.service.log.Warn().Str("stream", stream.Config.Name).Uint64("dropped", c.dropped).Err(why).
			Msg("dropping advisories, deliveries or republished messages that a stream captures")
	}
}

func (c *captures) work(t *Tenant, q *captureQueue) {
	for stream, m := c.next(q, nil); m != nil; stream, m = c.next(q, m) {
		t.storeCaptured(t.service.serving, stream, m)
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
