package admin

import (
	"cmp"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// sendToQueue never creates the queue, so that a misspelt name is an error.
func sendToQueue(c *call) (*schema.Sent, error) {
	m, err := c.readQueueMessage()
	if err != nil {
		return nil, err
	}
	if m.Queue, err = c.locateQueue(); err != nil {
		return nil, err
	}
	m.MustExist = true
	return c.send(m)
}

func sendToExchange(c *call) (*schema.Sent, error) {
	m, err := c.readQueueMessage()
	if err != nil {
		return nil, err
	}
	m.RoutingKey = c.query.Get("key")
	if err := proto.CheckRoutingKey(m.RoutingKey); err != nil {
		return nil, err
	}
	// The engine would drop the message of a missing exchange without a word.
	e, err := c.findExchange()
	if err != nil {
		return nil, err
	}
	m.Exchange = e.Name
	return c.send(m)
}

// readQueueMessage reads all of a message but its destination. It is not to wait for a
// full queue, since its body would hold on to the node's budget meanwhile.
func (c *call) readQueueMessage() (m *proto.QueueMessage, err error) {
	m = &proto.QueueMessage{PartitionKey: c.query.Get("partition_key"), Trace: httpguard.TraceContext(c.r), NoWait: true}
	if m.ID, err = messageID(c.query.Get("id")); err != nil {
		return nil, err
	}
	if text := c.query.Get("ttl"); text != "" {
		if m.TTL, err = time.ParseDuration(text); err != nil || m.TTL <= 0 {
			return nil, badRequest(`ttl must be a duration above zero, such as "30s", not %.100q`, text)
		}
	}
	if text := c.query.Get("partition"); text != "" {
		partition, err := parseNumber("partition", text, 0, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		m.Partition = new(uint32(partition))
	}
	m.Body, err = c.readBody(maxBodyBytes)
	return m, err
}

func messageID(text string) (string, error) {
	if text == "" {
		return uuid.NewString(), nil
	}
	id, err := uuid.Parse(text)
	if err != nil || id == uuid.Nil {
		return "", badRequest("id must be a UUID that is not all zeros, not %.100q", text)
	}
	return id.String(), nil
}

func (c *call) send(m *proto.QueueMessage) (*schema.Sent, error) {
	id, receipts := m.ID, make(chan proto.QueueReceipt, 1)
	c.tenant.Send(c.ctx(), m, func(r proto.QueueReceipt) { receipts <- r })
	select {
	case r := <-receipts:
		return &schema.Sent{ID: id, Routed: r.Routed, Duplicate: r.Duplicate, Expired: r.Expired}, r.Err.Err()
	case <-c.ctx().Done():
		return nil, errAbandoned
	}
}

// receive acknowledges its message before it answers, so a lost reply loses the message.
func receive(c *call, in schema.Receive) (*schema.Received, error) {
	wait := time.Duration(in.Wait)
	if err := cmp.Or(checkGroup(in.Group), checkWait(wait)); err != nil {
		return nil, err
	}
	name, err := c.locateQueue()
	if err != nil {
		return nil, err
	}
	d, err := c.tenant.Receive(c.ctx(), name, in.Group, wait)
	if d == nil {
		return &schema.Received{Messages: []schema.QueueMessage{}}, err
	}
	m := schema.QueueMessage{
		ID: d.ID, Time: timeOf(d.Time), Body: orEmpty(d.Body), Deliveries: d.Count, Redelivered: d.Redelivered,
		TraceParent: d.Trace.Parent, TraceState: d.Trace.State,
	}
	return &schema.Received{Messages: []schema.QueueMessage{m}}, err
}

func checkWait(wait time.Duration) error {
	if wait < 0 || wait > maxPullWait {
		return badRequest(`field "wait" must be from 0s to %v`, maxPullWait)
	}
	return nil
}
