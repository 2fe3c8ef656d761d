package queuewire

import "github.com/flotillamq/flotilla/proto"

// Deliver is the payload of DELIVER.
type Deliver struct {
	Queue       string // the delivery key
	DeliveryTag uint64 // zero for a stream queue
	MessageID   string
	Redelivered bool
	Body        []byte

	// These are for a stream queue. Offset is made by JoinOffset.
	Offset, PartitionOffset Optional[int64]
	Partition               Optional[int32]

	// These come after HELLO. A stream queue's entry has a Receipt only in a group.
	Receipt       string
	DeliveryCount uint64
	TimestampMs   int64
	Trace         proto.TraceContext
}

func (p *Deliver) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	field(c, "deliveryTag", &p.DeliveryTag, unsigned)
	body(c, &p.Body)
	field(c, "redelivered", &p.Redelivered, boolean)
	field(c, "messageId", &p.MessageID, text)
	optional(c, "offset", &p.Offset, signed)
	optional(c, "partition", &p.Partition, signed)
	optional(c, "partitionOffset", &p.PartitionOffset, signed)
	c.omitZero()
	field(c, "receipt", &p.Receipt, text)
	field(c, "deliveryCount", &p.DeliveryCount, unsigned)
	field(c, "timestampMs", &p.TimestampMs, signed)
	traceContext(c, &p.Trace)
}

// Node is a node that has a queue listener.
type Node struct {
	Name, Address string
	Online        bool
	// Leaving is set on the sender's own entry while it shuts down.
	Leaving bool
}

func (p *Node) fields(c *codec) {
	field(c, "name", &p.Name, text)
	field(c, "address", &p.Address, text)
	field(c, "online", &p.Online, boolean)
	field(c, "leaving", &p.Leaving, boolean)
}

// Nodes is the payload of NODES.
type Nodes struct{ Nodes []Node }

func (p *Nodes) fields(c *codec) { list(c, "nodes", &p.Nodes, object) }

// Leader is the payload of LEADER. Queue is the delivery key.
type Leader struct{ Queue, Leader string }

func (p *Leader) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	field(c, "leader", &p.Leader, text)
}

// Cancelled is the payload of CANCELLED. Queue is the delivery key.
type Cancelled struct {
	Queue   string
	Code    proto.Code
	Message string
}

func (p *Cancelled) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	field(c, "code", &p.Code, text)
	field(c, "message", &p.Message, text)
}
