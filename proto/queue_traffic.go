package proto

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// QueueMessage is what a client sends to a queue or, if Exchange is set, through that.
type QueueMessage struct {
	Queue, Exchange, RoutingKey string

	ID   string // a UUID, in lower case with hyphens
	Body []byte
	TTL  time.Duration // zero takes the queue's default; it may be Instant
	// Trace must come from NewTraceContext.
	Trace TraceContext

	// These pick the partition of a stream queue, the first if it is set. Else the id does.
	Partition    *uint32
	PartitionKey string

	// MustExist refuses a missing Queue, which would be created.
	MustExist bool
	// NoWait fails with CodeThrottled while a queue is at its capacity.
	NoWait bool
}

// QueueReceipt answers a QueueMessage.
type QueueReceipt struct {
	Routed int // queues
	// These say that every one of them dropped it as a repeat, or had it expire at once.
	Duplicate, Expired bool
	// Err is CodeOutcomeUnknown, too, if only some of the queues took it.
	Err *Error
}

// QueueDelivery is a message on its way to a queue's subscriber.
type QueueDelivery struct {
	ID    string // a UUID, in lower case with hyphens
	Body  []byte
	Time  int64  // when it was stored
	Count uint64 // 1 the first time
	// Redelivered is set for a dead letter too.
	Redelivered bool
	Handle      Handle
	Trace       TraceContext
}

// Handle names one delivery, on any node.
type Handle struct {
	Stream StreamID
	Group  string
	// Seq and Delivery are for a classic queue, where neither is zero.
	Seq, Delivery uint64
	// Partition and Offset are for a stream queue.
	Partition int
	Offset    uint64
}

// String returns what ParseHandle reads.
func (h Handle) String() string {
	var text []byte
	for _, n := range [...]uint64{uint64(h.Stream), h.Seq, h.Delivery, uint64(h.Partition), h.Offset} {
		text = append(strconv.AppendUint(text, n, 10), '.')
	}
	return string(text) + h.Group
}

// ParseHandle reads what Handle.String made.
func ParseHandle(text string) (Handle, error) {
	var numbers [5]uint64
	rest := text
	for i := range numbers {
		digits, after, found := strings.Cut(rest, ".")
		n, err := strconv.ParseUint(digits, 10, 63)
		if err != nil || !found {
			return Handle{}, &Error{Code: CodeBadRequest, Message: fmt.Sprintf("%.80q is not the receipt of a delivery", text)}
		}
		numbers[i], rest = n, after
	}
	return Handle{Stream: StreamID(numbers[0]), Seq: numbers[1], Delivery: numbers[2], Partition: int(min(numbers[3], MaxPartitions)), Offset: numbers[4], Group: rest}, nil
}

// Settlement is a subscriber's verdict on a delivery. In a stream queue it can only
// be Acknowledge, which commits the group's position to after Handle.Offset.
type Settlement struct {
	Handle Handle
	Kind   AckKind
	// Check says when it fails with CodeStale, and does nothing.
	Check AckCheck
	// Then is sent if an Acknowledge takes effect, and only then. It needs a Check.
	Then []QueueMessage
}

// Following asks for the entries of a stream queue.
type Following struct {
	Queue, Group string
	// Where a group has no committed position, a partition starts at its place in
	// Positions, or else at Offset, or else after its last entry.
	Positions map[int]uint64
	Offset    *uint64
}

// QueueSink receives what a subscription yields, perhaps before the call that made it
// has returned. Its methods are called one at a time, and must neither block nor call
// the subscription.
type QueueSink interface {
	// Deliver must call consumed once the client has room for more, or has gone.
	Deliver(deliveries []QueueDelivery, consumed func())
	// Led names the node that leads the queue, whenever that changes.
	Led(node string)
	// End says that the queue or the group is gone. An outage ends nothing.
	End(*Error)
}

// QueueSubscription lasts through changes of leader and outages. Its methods do not
// block, and its sink gets nothing that they rule out once they have returned.
type QueueSubscription interface {
	// SetPrefetch is for a classic queue. Zero stops deliveries, but keeps those that are out.
	SetPrefetch(prefetch int)
	// Close gives back what is out, after the verdicts that this node has already taken.
	Close()
}

// QueueInfo describes a queue.
type QueueInfo struct {
	Spec   QueueSpec
	Leader string // a node's name
	// State is nil in a list, for a queue that did not answer.
	State *QueueState
}

// QueueState is a queue's contents at one moment.
type QueueState struct {
	Messages uint64        `json:"messages"` // stored, for any group
	Bytes    uint64        `json:"bytes"`
	Idle     time.Duration `json:"idle"`
	Crowded  bool          `json:"crowded,omitempty"` // at its capacity
	Closed   bool          `json:"closed,omitempty"`  // its deletion has begun
	Outbox   OutboxState   `json:"outbox,omitzero"`
	// Groups come by name. A classic queue's start with its own, whose name is empty.
	Groups     []GroupState     `json:"groups,omitempty"`
	Partitions []PartitionState `json:"partitions,omitempty"`
	// Moves has a leased queue's latest tasks, newest first.
	Moves []MoveTask `json:"moves,omitempty"`
}

// GroupState is one group of a queue's subscribers.
type GroupState struct {
	Name    string `json:"name"`
	Members int    `json:"members"`

	// These are for a classic queue. Exhausted messages have used up their deliveries,
	// and have no dead-letter queue to go to.
	Pending   uint64        `json:"pending,omitempty"`
	Delayed   uint64        `json:"delayed,omitempty"`
	InFlight  uint64        `json:"in_flight,omitempty"`
	Exhausted uint64        `json:"exhausted,omitempty"`
	Idle      time.Duration `json:"idle,omitempty"`

	// Committed has a stream queue's next offset to deliver, by partition, where there is one.
	Committed map[int]uint64 `json:"committed,omitempty"`
	// Start has, by partition, where its members begin that ask for new entries only.
	Start []uint64 `json:"start,omitempty"`
}

// PartitionState has the offsets of a partition's oldest entry, and of the next to be stored.
type PartitionState struct {
	First uint64 `json:"first"`
	Next  uint64 `json:"next"`
}

// QueuePolicy is a node's settings for queues.
type QueuePolicy struct {
	// These are the defaults of a QueueSpec.
	MaxDeliveries, Capacity uint64
	AckTimeout, DedupWindow time.Duration
	// MaxQueues bounds a tenant's classic queues.
	MaxQueues int

	// GC has each classic queue that has been empty, and without subscribers, for GCIdle
	// deleted. GCDurable includes the durable ones.
	GC, GCDurable      bool
	GCInterval, GCIdle time.Duration
}

// GCTally counts one node's timed garbage collections, and the queues that they deleted.
type GCTally struct{ Runs, Removed uint64 }
