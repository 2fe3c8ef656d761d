package proto

import "time"

// SemanticsVersion is the newest meaning of an Entry that this release knows.
const SemanticsVersion = 1

// Entry is one command in a stream's Raft log. Its parts apply in the order of
// its fields. With none, it is a barrier that still moves the stream's clock,
// and so expires what is due.
type Entry struct {
	Version uint32
	// Term is the leadership that planned the entry. Committed under another
	// term, its plan may be stale, and it does nothing.
	Term uint64
	Time int64
	// Ahead is how far Time is past the leader's clock, as after a restore from a cluster whose clock was wrong.
	Ahead int64

	Deliveries []Deliver
	Firings    []Firing
	DropIdle   []string    // ephemeral consumers
	Evict      []MemberKey // whose gateways have gone
	Define     *Definition
	Batches    []Batch
	// Digest has every replica hash its state after this entry.
	Digest bool
}

// Deliver records that messages go out to a consumer, in this order.
type Deliver struct {
	Consumer string
	Seqs     []uint64
	// Keys has, for a consumer that keeps order, the hash of each message's key, or
	// zero. A message whose key is taken does not go out, but joins the line for it.
	Keys []uint64
	// Holders is empty, or has the member that each goes to, or zero.
	Holders []MemberKey
	Grants  []Grant
	// Exhaust first gives up on a leased queue's messages that have no delivery left.
	Exhaust bool
	// Sizes is empty, or has the bytes that each counts in its tenant's usage.
	Sizes []uint32
}

// Firing is what a schedule that fell due publishes. The leader works it out, so
// that no replica's calendar or time zones can differ.
type Firing struct {
	Seq uint64 `cbor:"1,keyasint"`
	Due int64  `cbor:"2,keyasint"`
	// Publish is nil for a schedule that could not be read.
	Publish *Publish `cbor:"3,keyasint,omitempty"`
	// Next is when it fires again. With zero, the schedule is removed.
	Next int64 `cbor:"4,keyasint,omitempty"`
}

// Definition brings a stream up to an Assignment's revision.
type Definition struct {
	Revision uint64                `cbor:"1,keyasint"`
	Config   StreamConfig          `cbor:"2,keyasint"`
	Drop     []string              `cbor:"3,keyasint,omitempty"`
	Put      []*ConsumerAssignment `cbor:"4,keyasint,omitempty"`
	// Version raises the stream's semantics version. It is left out while that is 1.
	Version uint32 `cbor:"5,keyasint,omitempty"`
}

// Batch is a gateway's writes to one stream. A stream applies each number of a
// session once, in order, and keeps the result until the gateway confirms it.
type Batch struct {
	Session   string
	Number    uint64 // from 1
	Confirmed uint64

	Acks      []Ack
	Publishes []byte // a run of Publish
	Command   *Command
	// Refused stands in for the messages that the leader had no room for.
	Refused *Refusal
}

// Refusal gives so many publishes the same error for their receipt, and perhaps
// the batch's command too.
type Refusal struct {
	Publishes int    `cbor:"1,keyasint"`
	Err       *Error `cbor:"2,keyasint"`
	Command   bool   `cbor:"3,keyasint,omitempty"`
}

// AckKind is a consumer's verdict on a delivery.
type AckKind uint8

// The verdicts.
const (
	Acknowledge AckKind = iota
	Nak                 // deliver again, after Delay
	Terminate           // never deliver again
	Progress            // restart the ack deadline
	Return              // it was not looked at: take the delivery back, and do not count it
	Commit              // move a stream queue's group on
	Hide                // set the ack deadline to Delay from now
)

// AckCheck says when a verdict is stale, and is refused.
type AckCheck uint8

// The checks.
const (
	Unchecked AckCheck = iota
	// IfUnfinished needs a message that still awaits a verdict, or a Commit that moves on.
	IfUnfinished
	// IfCurrent needs the very delivery in ConsumerSeq to be still out.
	IfCurrent
	// IfLatest needs that no other delivery has followed it.
	IfLatest
)

// Bounds on the messages that go with one verdict.
const (
	MaxForwards     = 1000
	MaxForwardBytes = 16 << 20
)

// MaxReasonBytes bounds an Ack's Reason.
const MaxReasonBytes = 1 << 10

// Ack is a verdict on the delivery of one message.
type Ack struct {
	Consumer string
	Seq      uint64
	Kind     AckKind
	Delay    int64
	// ConsumerSeq, if known, keeps AckAll from settling a delayed message that went out later.
	ConsumerSeq uint64
	// Reason is the client's for a Terminate, cut to MaxReasonBytes.
	Reason string
	Check  AckCheck
	// Partition is for a Commit, whose Consumer is the group, and whose Seq the next offset.
	Partition int
	// Forwards enter the outbox in the same step, each for the stream that has its subject.
	Forwards []Message
	// Refused stands in for forwards that the leader had no room for, and voids the verdict.
	Refused *Error
}

// Weight is about the length of the ack's encoding.
func (a *Ack) Weight() int {
	weight := len(a.Consumer) + len(a.Reason)
	for i := range a.Forwards {
		m := &a.Forwards[i]
		weight += m.Size() + len(m.ID) + len(m.OrderKey)
	}
	return weight
}

// Command is one of the rarer writes. Exactly one field is set, besides Cooldown.
type Command struct {
	Purge         *Purge       `cbor:"1,keyasint,omitempty"`
	Remove        *Remove      `cbor:"2,keyasint,omitempty"`
	PutEphemeral  *PutConsumer `cbor:"3,keyasint,omitempty"`
	DropEphemeral string       `cbor:"4,keyasint,omitempty"`
	Restore       *Part        `cbor:"5,keyasint,omitempty"`
	Ingest        *Ingest      `cbor:"6,keyasint,omitempty"`
	Posted        *Posted      `cbor:"7,keyasint,omitempty"`
	// Redrive puts these messages in the outbox. Each is removed once it has arrived.
	Redrive []uint64 `cbor:"8,keyasint,omitempty"`

	// The rest is for a queue.
	Join  *Presence `cbor:"9,keyasint,omitempty"`
	Leave *Presence `cbor:"10,keyasint,omitempty"`
	// Clear has a classic queue's consumer finish with every message, or a stream
	// queue's group forget its positions.
	Clear string `cbor:"11,keyasint,omitempty"`
	// CloseIfIdle has a queue that has been unused for that long refuse all use, for good.
	// Only then can it be deleted without losing a message that is just arriving.
	CloseIfIdle time.Duration `cbor:"12,keyasint,omitempty"`
	// Touch has a classic queue's idle time start again.
	Touch bool `cbor:"18,keyasint,omitempty"`

	// These are for a leased queue. Cooldown refuses a Clear that soon after another.
	Cooldown time.Duration `cbor:"13,keyasint,omitempty"`
	// Replay renews the deliveries of an earlier receive, if none of them has been touched.
	Replay     *Lease    `cbor:"14,keyasint,omitempty"`
	StartMove  *MoveTask `cbor:"15,keyasint,omitempty"`
	CancelMove string    `cbor:"16,keyasint,omitempty"`
	// Unsend puts back moved letters that have nowhere to go, and fails their task with Problem.
	Unsend *Posted `cbor:"17,keyasint,omitempty"`
}

// Purge removes the messages under Filter, or all: those below sequence Before
// if that is set, and sparing the newest Keep.
type Purge struct {
	Filter string `cbor:"1,keyasint,omitempty"`
	Before uint64 `cbor:"2,keyasint,omitempty"`
	Keep   uint64 `cbor:"3,keyasint,omitempty"`
}

// Remove removes one message. Erase also has its segment rewritten without it.
type Remove struct {
	Seq   uint64 `cbor:"1,keyasint"`
	Erase bool   `cbor:"2,keyasint,omitempty"`
}

// PutConsumer creates or updates a consumer.
type PutConsumer struct {
	Config ConsumerConfig `cbor:"1,keyasint"`
	Mode   PutMode        `cbor:"2,keyasint,omitempty"`
}

// BatchResult is what applying a Batch gave.
type BatchResult struct {
	Receipts []Receipt // one for each publish
	// Orphans are the positions of the acks whose consumer does not exist.
	Orphans []int

	// These answer the command.
	Err      *Error
	Purged   uint64
	Consumer *ConsumerInfo
	Redriven uint64

	// Declined has the acks that did nothing and must say so, by position.
	Declined map[int]*Error
	// Crowded says that the queue is at its capacity.
	Crowded bool
	// Replayed answers a Replay. Its deliveries lack their messages.
	Replayed []Delivery
	// Move answers StartMove and CancelMove.
	Move *MoveTask
}

// Receipt answers a publish. A duplicate has the original's sequence.
type Receipt struct {
	Seq       uint64
	Duplicate bool
	Err       *Error
	Total     string // of a counter
}
