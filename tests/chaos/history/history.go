// Package history holds what a cluster's clients did and were told, and decides
// whether a correct cluster could have told them so.
//
// Invariants:
//   - Check is a pure function of a History, and does no I/O.
//   - Every attempt has a record and a body of its own, a resend too. So a stored
//     message names the one request that stored it.
//   - A record's span contains the request's true one. A wider span can hide a
//     violation, but cannot make one up.
//   - A request whose outcome is unknown may take effect at any later time, or never.
//
// It is not for import outside Flotilla, and may change in any release.
package history

import "time"

// Outcome is what a client can conclude from the answer to a request.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Refused Outcome = "refused" // the cluster said that it did nothing
	Unknown Outcome = "unknown"
)

// Request is what all records share. Its times are on one monotonic clock.
type Request struct {
	Client       string
	Node         string // that it was sent to
	Call, Return time.Duration
	Outcome      Outcome
	Error        string `json:",omitempty"`
}

// History is one round of a workload, and what the cluster held after it.
type History struct {
	Streams   []*Stream
	Registers []RegisterOp
	Changes   []Change
	Listings  []Listing
	// Denials were answered with "not found", about a stream or consumer that nobody deletes.
	Denials []Request
	// These are nil if the workload left them out.
	Features *Features
	Queues   *Queues
	SQS      []*SQSQueue
}

// Stream is the history of a stream that has one durable consumer, and no limits.
type Stream struct {
	Name      string
	WorkQueue bool
	Keyed     bool   // its consumer keeps the order of each subject, and no other
	Base      uint64 // its last sequence before the round, when it was empty

	Publishes  []Publish
	Deliveries []Delivery
	Acks       []Ack
	Readings   []Reading
}

// Content identifies a message's subject, headers and body.
type Content struct {
	ID      string // for deduplication
	Attempt int    // among the publishes of that id
	Sum     uint32
	Delay   time.Duration `json:",omitempty"`
}

// Message is a content at a sequence of a stream.
type Message struct {
	Seq uint64
	Content
}

// Publish is one attempt to store a message.
type Publish struct {
	Request
	Content
	Connection int // of its client, whose publishes on it have rising Call times
	Seq        uint64
	Duplicate  bool
}

// Delivery is a message that a pull brought. Its Call is the pull's: going by its
// arrival would blame the cluster for a redelivery that was sent before an ack.
type Delivery struct {
	Request
	Message
	Count       uint64 // 1 the first time
	ConsumerSeq uint64
	Subject     string
	// These are on the stream's clock. SentBy, if known, is no earlier than the delivery.
	Stored, SentBy time.Time
}

// Ack is one attempt to have an acknowledgement confirmed.
type Ack struct {
	Request
	Seq       uint64
	Terminate bool `json:",omitempty"`
}

// Reading is all that a stream held at the end, as read through one node.
type Reading struct {
	Node     string
	LastSeq  uint64
	Messages []Message
}

// Access is a way to use a register.
type Access string

// The accesses.
const (
	Read  Access = "read"
	Write Access = "write"
	Swap  Access = "swap" // a write that expects a sequence
)

// RegisterOp is one request to a subject that keeps only its last message.
type RegisterOp struct {
	Request
	Access Access
	Key    string
	Value  string // written or read; no two writes have the same
	// Expect is a sequence that a read or a write has returned, or 0 for no message.
	Expect uint64
	// Seq is the register's sequence after a request that is Done.
	Seq uint64
	// Mismatch marks a swap that is Done, but found Seq in place of Expect.
	Mismatch bool
}

// Change is one attempt to create or delete a stream. No name is used twice, and
// a stream is deleted only after its creation is Done.
type Change struct {
	Request
	Stream string
	Delete bool
}

// Listing is which of the streams that Changes are about one node had at the end.
type Listing struct {
	Node    string
	Streams []string
}
