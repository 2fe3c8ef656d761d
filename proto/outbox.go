package proto

// Letter is a message that waits in its stream's outbox to move to another stream.
type Letter struct {
	// Number counts the stream's letters, from 1.
	Number uint64       `cbor:"1,keyasint"`
	Seq    uint64       `cbor:"2,keyasint"`
	Reason LetterReason `cbor:"3,keyasint"`
	Time   int64        `cbor:"4,keyasint"`
	// These describe a dead letter, which goes to Prefix, a dot, and its subject, or to a queue.
	Consumer   string `cbor:"5,keyasint,omitempty"`
	Prefix     string `cbor:"6,keyasint,omitempty"`
	Deliveries uint64 `cbor:"7,keyasint,omitempty"`
	// To is that of the MoveTask that a moved letter belongs to.
	To string `cbor:"8,keyasint,omitempty"`
}

// LetterReason says why a message is in the outbox. Users see these spellings.
type LetterReason string

// The reasons. All but the last three make a dead letter.
const (
	OutOfDeliveries LetterReason = "max_deliver"
	Terminated      LetterReason = "terminated"
	Expired         LetterReason = "expired" // its TTL passed before it was acknowledged
	Redriven        LetterReason = "redriven"
	Forwarded       LetterReason = "forwarded" // it came with a verdict
	Moved           LetterReason = "moved"     // by a MoveTask
)

// ForwardPrefix comes before the subject of a forwarded message, while it waits in its source.
const ForwardPrefix = "$OUT."

// Dead reports whether the reason makes a dead letter.
func (r LetterReason) Dead() bool { return r != Redriven && r != Forwarded && r != Moved }

// Mail is a page of an outbox, in order of number.
type Mail struct {
	Letters  []Letter  `cbor:"1,keyasint,omitempty"`
	Messages []Message `cbor:"2,keyasint,omitempty"` // one for each letter
	// Floor is the lowest number in the whole outbox.
	Floor uint64 `cbor:"3,keyasint,omitempty"`
	// Sender goes in each letter's Postmark.
	Sender string `cbor:"4,keyasint,omitempty"`
}

// Postmark lets a stream store a letter once, however often and in whatever order
// it is sent. It remembers each sender's numbers from the highest Floor on, and
// takes any below that for a repeat.
type Postmark struct {
	Sender string
	Number uint64
	Floor  uint64
}

// Posted takes letters out of the outbox, once their targets have committed them.
type Posted struct {
	Numbers []uint64 `cbor:"1,keyasint,omitempty"`
	// Problem replaces the stream's report of why other letters are still there.
	Problem string `cbor:"2,keyasint,omitempty"`
}

// OutboxState describes the letters that wait.
type OutboxState struct {
	Letters int    `json:"letters"`
	Problem string `json:"problem,omitempty"`
	// Dropped counts the letters whose messages a limit or a user removed while they waited.
	Dropped uint64 `json:"dropped,omitempty"`
}
