package queue

import (
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

func (c *conn) publish(r *request, p *queuewire.Publish) error {
	m := new(proto.QueueMessage)
	if err := c.translate(m, p); err != nil {
		return err
	}
	if err := c.clearToSend(r, m, p.Redirect); err != nil {
		return err
	}
	source, named := c.sourceOf(m), p.MessageID != ""
	c.session.Send(c.wanted, m, func(receipt proto.QueueReceipt) {
		var leader string
		if m.Queue != "" {
			leader = c.session.QueueLeader(m.Queue)
		}
		c.metrics.Published(source, m, leader, receipt, time.Since(r.arrived))
		if receipt.Err == nil {
			c.succeed(r, c.describeReceipt(m, leader, receipt))
			return
		}
		if wait := retryAfter(receipt.Err); wait > 0 {
			c.throttle.begin(m, named, time.Now().Add(wait))
		}
		reply, _ := c.describeError(r.kind, receipt.Err)
		c.fail(r, reply)
	})
	return nil
}

// translate checks a publish, and sets m to it.
func (c *conn) translate(m *proto.QueueMessage, p *queuewire.Publish) error {
	*m = proto.QueueMessage{
		Exchange: unlessBlank(p.Exchange), ID: p.MessageID, Body: p.Body, TTL: ttlOf(p.TTLMs),
		PartitionKey: unlessBlank(p.PartitionKey), NoWait: c.extended.Load(), Trace: proto.NewTraceContext(p.Trace.Parent, p.Trace.State),
	}
	if m.Exchange == "" {
		m.Queue = unlessBlank(p.Queue)
	} else {
		m.RoutingKey = p.RoutingKey
	}
	if m.ID == "" {
		m.ID = queuewire.NewID()
	}
	if n := int64(p.Partition.Value); p.Partition.Valid {
		m.Partition = new(uint32(max(n, -n)))
	}
	switch limit := c.server.config.MaxMessageSize; {
	case m.Exchange == "" && m.Queue == "":
		return badRequest(`a message needs a "queue" or an "exchange"`)
	case len(m.Body) == 0:
		return badRequest(`a message needs a body: "bodyBase64" is empty`)
	case len(m.Body) > limit:
		return proto.Errorf(proto.CodeMessageTooLarge, "the message is too large: its body of %d bytes exceeds the maximum size of %d", len(m.Body), limit)
	}
	return nil
}

func unlessBlank(s string) string {
	if strings.TrimSpace(s) == "" {
		return ""
	}
	return s
}

// clearToSend says why a valid message is not to reach the engine.
func (c *conn) clearToSend(r *request, m *proto.QueueMessage, redirect bool) error {
	switch {
	case c.wanted.Err() != nil:
		return errAbandoned
	case !c.extended.Load():
		return nil
	case c.throttle.holds(m, r.arrived):
		return errHeldBack
	case redirect && m.Queue != "":
		return c.redirection(c.wanted, m.Queue)
	}
	return nil
}

// sourceOf looks up only a queue that is known here, since a miss would ask the cluster.
func (c *conn) sourceOf(m *proto.QueueMessage) metrics.Source {
	if m.Queue != "" && c.session.QueueLeader(m.Queue) != "" {
		if spec, err := c.session.FindQueue(c.wanted, m.Queue); err == nil && spec.Partitions > 0 {
			return metrics.TCPStream
		}
	}
	return metrics.TCP
}

func (c *conn) describeReceipt(m *proto.QueueMessage, leader string, receipt proto.QueueReceipt) *queuewire.Published {
	reply := &queuewire.Published{MessageID: m.ID, Routed: receipt.Routed}
	if c.extended.Load() {
		reply.Duplicate, reply.Leader = queuewire.Some(receipt.Duplicate), c.server.elsewhere(leader)
	}
	return reply
}
