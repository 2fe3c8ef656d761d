package schema

import "time"

// Message is a stored message.
type Message struct {
	Seq     uint64              `json:"seq"`
	Subject string              `json:"subject"`
	Time    time.Time           `json:"time"`
	Headers map[string][]string `json:"headers"`
	Body    []byte              `json:"body"`
	// NotBefore is when a delayed message is, or was, due.
	NotBefore time.Time `json:"not_before,omitzero"`
}

// Messages answers a peek, in order of sequence.
type Messages struct {
	Messages []Message `json:"messages"`
}

// Published answers a publish. A duplicate has the original's sequence.
type Published struct {
	Stream    string `json:"stream"`
	Seq       uint64 `json:"seq"`
	Duplicate bool   `json:"duplicate"`
	Total     string `json:"total,omitempty"` // of a counter
}

// Pull asks for up to Batch messages, and waits up to Wait for the first.
type Pull struct {
	Batch int      `json:"batch,omitempty"`
	Wait  Duration `json:"wait,omitempty"`

	// The rest is for a consumer with a priority, and says which pulls it serves.
	Group         string `json:"group,omitempty"`
	MinPending    uint64 `json:"min_pending,omitempty"`
	MinAckPending uint64 `json:"min_ack_pending,omitempty"`
	Pin           string `json:"pin,omitempty"`
	Rank          int    `json:"rank,omitempty"`
}

// Delivery is a message that a consumer has been given.
type Delivery struct {
	Message
	Deliveries  uint64 `json:"deliveries"`   // 1 the first time
	Pending     uint64 `json:"pending"`      // undelivered messages behind it
	ConsumerSeq uint64 `json:"consumer_seq"` // counts the consumer's deliveries
}

// Deliveries answers a Pull.
type Deliveries struct {
	Messages []Delivery `json:"messages"`
}

// The values of Ack.Kind.
const (
	KindAck      = "ack"
	KindNak      = "nak"      // deliver again, after Delay
	KindTerm     = "term"     // never deliver again
	KindProgress = "progress" // restart the ack deadline
)

// Ack is one verdict on the deliveries of the messages at Seqs.
type Ack struct {
	Seqs  []uint64 `json:"seqs"`
	Kind  string   `json:"kind,omitempty"`
	Delay Duration `json:"delay,omitempty"`
	// Reason goes with KindTerm, into the advisory.
	Reason string `json:"reason,omitempty"`
	// ConsumerSeqs is empty, or has those of the deliveries. With them, a consumer that
	// acknowledges all spares the delayed messages that went out later.
	ConsumerSeqs []uint64 `json:"consumer_seqs,omitempty"`
}
