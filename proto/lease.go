package proto

import (
	"encoding/binary"
	"time"
)

// A leased queue is a classic queue whose clients keep no connection. Each receive hides
// its messages for a time of its own choosing, and a message's group decides its turn.

// Bounds on leased queues.
const (
	MaxLeased = 120_000 // messages in flight
	// MaxLease is how long a delivery can be hidden, with all its extensions.
	MaxLease = 12 * time.Hour
	// ReplayWindow is how long a receive can be repeated under its Attempt.
	ReplayWindow = 5 * time.Minute
	MaxMoveRate  = 500 // messages a second
)

// LeaseConfig is what a leased queue needs beyond a classic one's settings. Once shared,
// it is immutable.
type LeaseConfig struct {
	// FIFO keeps each group's messages in order: one that is in flight holds back those after it.
	// Otherwise the groups take turns.
	FIFO          bool `json:"fifo,omitempty"`
	DedupPerGroup bool `json:"dedup_per_group,omitempty"`
	// Delay is for the messages that ask for none, unless they come from another stream.
	Delay time.Duration `json:"delay,omitempty"`

	// The gateway sets these three. Salt goes into messages' ids, and Secret seals handles.
	Salt     uint64 `json:"salt"`
	Secret   string `json:"secret"`
	Modified int64  `json:"modified"`

	// These are only kept for the front door.
	Attributes map[string]string `json:"attributes,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
}

// Leased returns nil unless the stream is a leased queue.
func (c *StreamConfig) Leased() *LeaseConfig {
	if c.Queue == nil {
		return nil
	}
	return c.Queue.Lease
}

// Birth is where and when a leased queue first stored a message. It goes with a dead letter.
type Birth string

const birthBytes = 24

// Birth returns that of the queue's message at seq.
func (c *LeaseConfig) Birth(seq uint64, time int64) Birth {
	b := make([]byte, 0, birthBytes)
	for _, n := range [...]uint64{c.Salt, seq, uint64(time)} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return Birth(b)
}

// Place tells the message from every other. It is empty if b is.
func (b Birth) Place() string { return string(b[:min(len(b), birthBytes-8)]) }

// Time is zero if b is empty.
func (b Birth) Time() int64 {
	if len(b) != birthBytes {
		return 0
	}
	return int64(binary.LittleEndian.Uint64([]byte(b[birthBytes-8:])))
}

// Lease is the terms of one receive.
type Lease struct {
	For time.Duration `cbor:"1,keyasint,omitempty"` // zero hides nothing
	// Attempt, if set, lets the receive be repeated with the same result.
	Attempt string `cbor:"2,keyasint,omitempty"`
}

// Grant gives a lease to a run of the deliveries in a Deliver.
type Grant struct {
	From  int   `cbor:"1,keyasint,omitempty"`
	Count int   `cbor:"2,keyasint"`
	Lease Lease `cbor:"3,keyasint"`
}

// LeasedMessage is what a client sends to a leased queue.
type LeasedMessage struct {
	Header, Body   []byte
	Group, DedupID string
	Delay          *time.Duration // nil takes the queue's
}

// LeasedReceipt answers a LeasedMessage. A duplicate has the original's id and sequence.
type LeasedReceipt struct {
	ID  string // a UUID
	Seq uint64
	Err *Error
}

// LeaseRequest asks for up to Max messages, and waits only for the first.
type LeaseRequest struct {
	Lease
	Max  int
	Wait time.Duration
}

// LeasedDelivery is a message that is hidden for its receiver.
type LeasedDelivery struct {
	ID             string // a UUID
	Handle         string // works on any node, and cannot be forged
	Header, Body   []byte
	Group, DedupID string
	Seq            uint64
	// Count includes a dead letter's receives in DeadLetterOf, the queue that it came from.
	Count               uint64
	DeadLetterOf        string
	Sent, FirstReceived int64
}

// LeaseVerdict deletes a message or, with HideFor, hides it for that long from now.
type LeaseVerdict struct {
	Handle  string
	HideFor *time.Duration
}

// MoveStatus says how a MoveTask stands. The spellings are stored.
type MoveStatus string

// The statuses.
const (
	MoveRunning    MoveStatus = "running"
	MoveCancelling MoveStatus = "cancelling"
	MoveCompleted  MoveStatus = "completed"
	MoveCancelled  MoveStatus = "cancelled"
	MoveFailed     MoveStatus = "failed"
)

// MoveTask moves the messages that a leased queue had when it began, and that are not in flight.
type MoveTask struct {
	ID string `json:"id"`
	// To names a queue. Without it, each message goes back to the one that it died in.
	To string `json:"to,omitempty"`
	// Rate is in messages a second. Zero is MaxMoveRate.
	Rate int `json:"rate,omitempty"`

	// The queue sets the rest.
	Status  MoveStatus `json:"status,omitempty"`
	Failure string     `json:"failure,omitempty"`
	Started int64      `json:"started,omitempty"`
	Total   uint64     `json:"total,omitempty"`
	Moved   uint64     `json:"moved,omitempty"`
}
