package admin

import (
	"context"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto/schema"
)

type (
	// Queue describes a queue. Without a Leader, its contents are unknown and zero.
	Queue = schema.Queue
	// QueueConfig is a queue's settings.
	QueueConfig = schema.QueueConfig
	// QueueGroup is one group of a queue's subscribers. Those of a classic queue that name
	// no group are in its first, whose Name is empty.
	QueueGroup = schema.QueueGroup
	// QueuePosition is the next offset that a group is to be sent from a partition.
	QueuePosition = schema.QueuePosition
	// QueuePartition has the offsets of a partition's oldest entry, and of the next to be stored.
	QueuePartition = schema.QueuePartition
	// QueueMessage is a message that has been taken from a queue.
	QueueMessage = schema.QueueMessage
	// PurgeQueueOptions name the Group of a classic queue. Empty is the subscribers without one.
	PurgeQueueOptions = schema.QueuePurge
	// ReceiveOptions name the Group, which must exist, and how long to Wait for a message.
	ReceiveOptions = schema.Receive
	// Sent says how many queues a message was Routed to.
	Sent = schema.Sent
)

// The values of QueueConfig.Mode.
const (
	ModeClassic = schema.ModeClassic // a message goes once every group has acknowledged it
	ModeStream  = schema.ModeStream  // entries stay, and are read by partition and offset
)

// The values of Queue.SQS, which is empty for a queue that SQS clients do not see.
const (
	SQSStandard = schema.SQSStandard
	SQSFIFO     = schema.SQSFIFO
)

// SendOptions are what a queue's message has besides its body.
type SendOptions struct {
	// ID is a UUID, which the node makes if it is empty. An exactly-once queue stores it once.
	ID  string
	TTL time.Duration
	// These pick the partition of a stream queue, the first if it is set. Else the ID does.
	Partition    *int
	PartitionKey string
}

// Queues lists the queues of both modes, by name.
func (c *Client) Queues(ctx context.Context, options ListOptions) (QueueList, error) {
	return call[QueueList](ctx, c, options.request("queues"))
}

// Queue describes a queue and its groups.
func (c *Client) Queue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, get("queues", name))
}

// DeclareQueue creates a queue. One of that name and mode is returned as it is, whatever
// its settings.
func (c *Client) DeclareQueue(ctx context.Context, config QueueConfig) (Queue, error) {
	return call[Queue](ctx, c, post(actsOnce, config, "queues"))
}

// DeleteQueue deletes a queue, with its messages and groups. Its bindings stay.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.do(ctx, remove("queues", name))
}

// DeleteQueueGroup deletes a group, with its copies of the messages or its positions.
func (c *Client) DeleteQueueGroup(ctx context.Context, queue, group string) error {
	return c.do(ctx, remove("queues", queue, "groups", group))
}

// PurgeQueue deletes what one group of a classic queue has yet to finish, in flight or
// not, or all of a stream queue's entries.
func (c *Client) PurgeQueue(ctx context.Context, name string, options PurgeQueueOptions) (purged uint64, err error) {
	reply, err := call[schema.Purged](ctx, c, post(actsEachTime, options, "queues", name, "purge"))
	return reply.Purged, err
}

// SendToQueue returns once a queue, which must exist, has stored the message. One at its
// capacity is ErrUnavailable. Applications are better served by package client.
func (c *Client) SendToQueue(ctx context.Context, name string, body []byte, options SendOptions) (Sent, error) {
	return call[Sent](ctx, c, options.request(body, "queues", name, "send"))
}

func (o SendOptions) request(body []byte, route ...string) request {
	r := post(actsEachTime, nil, route...).sending("application/octet-stream", body).with("id", o.ID).with("partition_key", o.PartitionKey)
	if o.TTL != 0 {
		r = r.with("ttl", o.TTL.String())
	}
	if o.Partition != nil {
		r = r.with("partition", strconv.Itoa(*o.Partition))
	}
	return r
}

// ReceiveFromQueue takes a message of a classic queue, or none if none comes. The node
// acknowledges it before it answers, so after ErrOutcomeUnknown one may have been lost.
func (c *Client) ReceiveFromQueue(ctx context.Context, name string, options ReceiveOptions) ([]QueueMessage, error) {
	r := post(actsEachTime, options, "queues", name, "receive")
	r.wait = max(time.Duration(options.Wait), 0)
	reply, err := call[schema.Received](ctx, c, r)
	return reply.Messages, err
}
