package schema

import "time"

// The values of QueueConfig.Mode.
const (
	ModeClassic = "classic" // a message goes once every group has acknowledged it
	ModeStream  = "stream"  // entries stay, and are read by partition and offset
)

// The values of Queue.SQS.
const (
	SQSStandard = "standard"
	SQSFIFO     = "fifo"
)

// QueueConfig declares a queue, and describes it.
type QueueConfig struct {
	Name string `json:"name"`
	// Mode defaults to ModeStream if there are Partitions, and else to ModeClassic.
	Mode     string `json:"mode"`
	Replicas int    `json:"replicas"`
	// Durable spares it from garbage collection. Every queue is on disk.
	Durable    bool     `json:"durable"`
	DefaultTTL Duration `json:"default_ttl,omitempty"`
	// ExactlyOnce stores a message id once within DedupWindow.
	ExactlyOnce bool     `json:"exactly_once"`
	DedupWindow Duration `json:"dedup_window,omitempty"`

	// These are for a classic queue. Publishers are held back while any group has
	// Capacity messages pending.
	DeadLetterQueue string   `json:"dead_letter_queue,omitempty"`
	MaxDeliveries   uint64   `json:"max_deliveries,omitempty"`
	AckTimeout      Duration `json:"ack_timeout,omitempty"`
	Capacity        uint64   `json:"capacity,omitempty"`

	// These are for a stream queue. The limits are those of each partition.
	Partitions int      `json:"partitions,omitempty"`
	MaxLength  uint64   `json:"max_length,omitempty"`
	MaxAge     Duration `json:"max_age,omitempty"`
}

// Queue describes a queue. Without a leader, its contents are unknown and zero.
type Queue struct {
	Name     string `json:"name"`
	Stream   string `json:"stream"` // that holds it
	Leader   string `json:"leader"`
	Messages uint64 `json:"messages"` // stored, for any group
	Bytes    uint64 `json:"bytes"`
	// SQS is set for a classic queue that SQS clients see.
	SQS string `json:"sqs,omitempty"`
	// Idle is how long it has gone unused.
	Idle       Duration         `json:"idle"`
	AtCapacity bool             `json:"at_capacity,omitempty"`
	Outbox     Outbox           `json:"outbox,omitzero"`
	Groups     []QueueGroup     `json:"groups"`
	Partitions []QueuePartition `json:"partitions,omitempty"`
	Config     QueueConfig      `json:"config"`
}

// QueueGroup is one group of a queue's subscribers. Those of a classic queue that name
// no group are in its first, whose Name is empty.
type QueueGroup struct {
	Name    string `json:"name"`
	Members int    `json:"members"`
	// Pending counts the messages that wait for delivery. In a stream queue it counts the
	// stored offsets that the group has not committed.
	Pending uint64 `json:"pending"`

	// These are for a classic queue. Exhausted messages have used up their deliveries,
	// and have no dead-letter queue to go to.
	Delayed   uint64 `json:"delayed,omitempty"`
	InFlight  uint64 `json:"in_flight,omitempty"`
	Exhausted uint64 `json:"exhausted,omitempty"`

	// Positions has each partition of a stream queue in which the group has committed.
	Positions []QueuePosition `json:"positions,omitempty"`
}

// QueuePosition is the next offset that a group is to be sent from a partition.
type QueuePosition struct {
	Partition int    `json:"partition"`
	Offset    uint64 `json:"offset"`
}

// QueuePartition has the offsets of a partition's oldest entry, and of the next to be stored.
type QueuePartition struct {
	Partition int    `json:"partition"`
	First     uint64 `json:"first"`
	Next      uint64 `json:"next"`
}

// Queues lists a tenant's queues, by name.
type Queues struct {
	Queues []Queue `json:"queues"`
	Total  int     `json:"total"` // on all pages
}

// QueuePurge removes what one group of a classic queue has yet to finish, or all of a
// stream queue, which takes no Group.
type QueuePurge struct {
	Group string `json:"group,omitempty"`
}

// Sent answers a message to a queue or an exchange.
type Sent struct {
	ID     string `json:"id"`
	Routed int    `json:"routed"` // the queues that it went to
	// Duplicate says that all of those had it already.
	Duplicate bool `json:"duplicate"`
	// Expired says that all of those have a TTL that ends as a message is stored.
	Expired bool `json:"expired,omitempty"`
}

// Receive asks for a message of a classic queue, and waits up to Wait for it.
type Receive struct {
	Group string   `json:"group,omitempty"`
	Wait  Duration `json:"wait,omitempty"`
}

// Received answers a Receive, with no message or one.
type Received struct {
	Messages []QueueMessage `json:"messages"`
}

// QueueMessage is a message that has been taken from a queue.
type QueueMessage struct {
	ID         string    `json:"id"`
	Time       time.Time `json:"time"` // when it was stored
	Body       []byte    `json:"body"`
	Deliveries uint64    `json:"deliveries"` // 1 the first time
	// Redelivered is set for a dead letter too.
	Redelivered bool `json:"redelivered"`
	// These are the W3C Trace Context that it was sent with, if any.
	TraceParent string `json:"traceparent,omitempty"`
	TraceState  string `json:"tracestate,omitempty"`
}
