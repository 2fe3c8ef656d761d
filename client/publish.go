package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/lane"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// Message is what is published, to either a Queue or an Exchange.
type Message struct {
	// Queue is created, as a classic queue that is not durable, if it does not exist.
	Queue                string
	Exchange, RoutingKey string

	// ID is a UUID, and a random one if empty. An exactly-once queue drops a repeat of it.
	ID string
	// Body cannot be empty. It may be reused as soon as the method that took it returns.
	Body []byte
	// TTL is the queue's default if zero. It may be up to 24 days.
	TTL time.Duration

	// Partition, or else a hash of PartitionKey, or else of ID, picks a stream queue's partition.
	Partition    *int
	PartitionKey string

	// TraceParent and TraceState are a W3C Trace Context, which the Delivery will have.
	// One that is malformed is left out.
	TraceParent, TraceState string
	// AtMostOnce has a publish fail with ErrOutcomeUnknown where it would be sent again
	// after a try that may have worked. Outside exactly-once queues, that could store it twice.
	AtMostOnce bool
}

// DeriveID returns the message ID for a key of the application's, such as that of a
// database row, so that publishing the row again after a crash makes no duplicate.
// It is the start of the key's SHA-256, as a UUID of version 8.
func DeriveID(key string) string {
	b := sha256.Sum256([]byte(key))
	b[6], b[8] = b[6]&0x0f|0x80, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func (m *Message) payload() (queuewire.Publish, error) {
	var n numbers
	id, valid := queuewire.ParseID(m.ID)
	p := queuewire.Publish{
		Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, MessageID: id,
		Body: m.Body, TTLMs: millis[int32](&n, "TTL", m.TTL), PartitionKey: m.PartitionKey,
		Trace: proto.NewTraceContext(m.TraceParent, m.TraceState),
	}
	if m.Partition != nil {
		p.Partition = queuewire.Some(count[int32](&n, "Partition", int64(*m.Partition)).Value)
	}
	switch {
	case (m.Queue == "") == (m.Exchange == ""):
		return p, badRequest("a message needs either a Queue or an Exchange")
	case m.ID != "" && !valid:
		return p, badRequest("message ID %.80q is not a UUID; DeriveID makes one of any key", m.ID)
	case id == "":
		p.MessageID = queuewire.NewID()
	}
	return p, n.err
}

// Confirmation says that a quorum holds a message on disk, in every queue that it was routed to.
type Confirmation struct {
	// ID is the message's. It is set with an error too, so that the caller can try again.
	ID string
	// Routed is the number of queues. It is zero if an exchange had none for it, and dropped it.
	Routed int
	// Duplicate says that they had it already, perhaps from an earlier try of this call.
	Duplicate bool
	// Node is the name of the node that answered.
	Node string
}

// Pending is a publish that is under way.
type Pending struct {
	call         lane.Call
	id           string
	confirmation Confirmation // valid if the call has succeeded
}

// Done closes when the publish is confirmed, or has failed.
func (p *Pending) Done() <-chan struct{} { return p.call.Done() }

// Wait returns the result. If ctx ends first the outcome is unknown, and the publish goes on.
func (p *Pending) Wait(ctx context.Context) (Confirmation, error) {
	select {
	case <-p.Done():
	case <-ctx.Done():
	}
	select {
	case <-p.Done():
		return p.result(p.call.Err())
	default:
		return p.result(fault.Unknown("publish to %q is not confirmed yet: %w", p.call.Object, ctx.Err()))
	}
}

func (p *Pending) result(err error) (Confirmation, error) {
	if err != nil {
		return Confirmation{ID: p.id}, err
	}
	return p.confirmation, nil
}

// Publish returns once the message is stored. It waits while the queue is at its capacity
// or has no leader, and tries again with the same ID, until ctx or Options.RetryFor ends.
func (c *Client) Publish(ctx context.Context, m Message) (Confirmation, error) {
	p, route, err := c.prepare(&m)
	if err != nil {
		return Confirmation{ID: m.ID}, err
	}
	return p.result(c.lanes.Do(ctx, route, &p.call))
}

// PublishAsync is Publish without the wait, so that many messages share a round trip
// and a disk write. Those for one queue or exchange are sent in the order of the calls.
// It blocks only while Options.MaxPending are unconfirmed, and ctx bounds only that.
func (c *Client) PublishAsync(ctx context.Context, m Message) (*Pending, error) {
	p, route, err := c.prepare(&m)
	if err != nil {
		return nil, err
	}
	p.call.Ledger = &c.publishes
	if err := c.lanes.Submit(ctx, route, &p.call); err != nil {
		return nil, err
	}
	return p, nil
}

// Flush waits for the calls of PublishAsync so far. It fails if any has since the last Flush.
// That is any goroutine's last Flush, so goroutines that share a Client should each use Pending.Wait.
func (c *Client) Flush(ctx context.Context) error { return c.lanes.Flush(ctx, &c.publishes) }

func (c *Client) prepare(m *Message) (*Pending, lane.Route, error) {
	payload, err := m.payload()
	if err != nil {
		return nil, lane.Route{}, err
	}
	p, queue := &Pending{id: payload.MessageID}, m.Queue
	p.call = lane.Call{
		Verb: "publish to", Object: cmp.Or(queue, m.Exchange), Once: m.AtMostOnce,
		Request: link.NewRequest(queuewire.TypePublish, &payload, len(m.Body)),
	}
	p.call.Read = func(from *link.Conn, f queuewire.Frame) error {
		var reply queuewire.Published
		if err := f.Decode(&reply); err != nil {
			return err
		}
		if queue != "" {
			c.pool.Hint(queue, cmp.Or(reply.Leader, from.Node))
		}
		p.confirmation = Confirmation{ID: p.id, Routed: reply.Routed, Duplicate: reply.Duplicate.Value, Node: from.Node}
		return nil
	}
	return p, lane.Route{Queue: queue, Exchange: strings.ToLower(m.Exchange)}, nil
}
