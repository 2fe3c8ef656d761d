package proto

// RestoreMarker is the key, in a stream's metadata, that says that a restore has
// not finished with it.
const RestoreMarker = "_flotilla.restoring"

// Restoring reports whether the stream carries RestoreMarker.
func (c *StreamConfig) Restoring() bool {
	_, marked := c.Metadata[RestoreMarker]
	return marked
}

// Unfinished is the refusal of a stream that is Restoring.
func (c *StreamConfig) Unfinished() *Error {
	return Errorf(CodeConflict, "stream %q is not completely restored: wait for the restore, repeat it, or delete the stream", c.Name)
}

// Part is a piece of a stream's contents, in an archive or on its way back into a
// stream. Exactly one field is set. A stream's parts come in the order of these
// fields, except that each consumer is followed by its own Held.
type Part struct {
	Messages []Stored          `cbor:"1,keyasint,omitempty"`
	Tail     *Tail             `cbor:"2,keyasint,omitempty"`
	IDs      []RecentID        `cbor:"3,keyasint,omitempty"`
	Letters  []Letter          `cbor:"6,keyasint,omitempty"`
	Group    *GroupPosition    `cbor:"8,keyasint,omitempty"`
	Consumer *ConsumerPosition `cbor:"4,keyasint,omitempty"`
	Held     *Held             `cbor:"5,keyasint,omitempty"`
	// Gone takes out messages that earlier parts put in. It is for an import, whose
	// origin goes on changing, and no archive has it.
	Gone []Span `cbor:"7,keyasint,omitempty"`
}

// Span is the sequences from First to Last.
type Span struct {
	_           struct{} `cbor:",toarray"`
	First, Last uint64
}

// Tail is the last publish that a stream took, whatever became of it.
type Tail struct {
	Seq  uint64 `cbor:"1,keyasint,omitempty"`
	Time int64  `cbor:"2,keyasint,omitempty"`
	ID   string `cbor:"3,keyasint,omitempty"`
	// Sources says how far each was copied. Only Key and Seq count.
	Sources []SourceState `cbor:"4,keyasint,omitempty"`
	// Offsets has the next of each partition of a stream queue.
	Offsets []uint64 `cbor:"5,keyasint,omitempty"`
}

// RecentID is a message id within the duplicate window.
type RecentID struct {
	_    struct{} `cbor:",toarray"`
	ID   string
	Seq  uint64
	Time int64
}

// ConsumerPosition is a durable consumer, and how far it has got.
type ConsumerPosition struct {
	Config  ConsumerConfig `cbor:"1,keyasint"`
	Created int64          `cbor:"2,keyasint,omitempty"`
	// Next is the sequence from which on nothing has been delivered.
	Next         uint64 `cbor:"3,keyasint"`
	LastSeq      uint64 `cbor:"4,keyasint,omitempty"` // the highest delivered
	Deliveries   uint64 `cbor:"5,keyasint,omitempty"`
	LastDelivery int64  `cbor:"6,keyasint,omitempty"`
	LastAck      int64  `cbor:"7,keyasint,omitempty"`
	// From is the sequence from which on it gets the messages that are still delayed.
	From uint64 `cbor:"8,keyasint,omitempty"`
}

// Held lists messages before a consumer's Next that it has not finished with.
type Held struct {
	Consumer  string        `cbor:"1,keyasint"`
	Backlog   []uint64      `cbor:"2,keyasint,omitempty"` // never delivered
	Pending   []Outstanding `cbor:"3,keyasint,omitempty"`
	Exhausted []uint64      `cbor:"4,keyasint,omitempty"` // delivered MaxDeliver times
	// Keys is empty, or has the hash of the ordering key that each of Pending holds.
	Keys []uint64 `cbor:"5,keyasint,omitempty"`
	// FirstAt is empty, or has when each of Pending first went out from a leased queue.
	FirstAt []int64 `cbor:"6,keyasint,omitempty"`
}

// Seqs returns the sequences of all three lists.
func (h *Held) Seqs() []uint64 {
	seqs := make([]uint64, 0, len(h.Backlog)+len(h.Pending)+len(h.Exhausted))
	seqs = append(seqs, h.Backlog...)
	for _, p := range h.Pending {
		seqs = append(seqs, p.Seq)
	}
	return append(seqs, h.Exhausted...)
}

// Outstanding is a delivery that awaits a verdict.
type Outstanding struct {
	_     struct{} `cbor:",toarray"`
	Seq   uint64
	First uint64 // the consumer sequence of its first delivery
	Count uint64
	// Deadline is zero once the message is due for another delivery.
	Deadline int64
}

// Restorable reports whether a stream could have stored the message.
func (s *Stored) Restorable() bool {
	// A message and its id, with the store's own head, must fit one record.
	const maxWithID = 2*MaxMessageBytes - 2*MaxOrderKeyBytes
	m := &s.Message
	return s.Seq > 0 && Plausible(s.Seq, s.Time) && m.Size() <= MaxMessageBytes && m.Size()+len(m.ID) <= maxWithID &&
		len(m.OrderKey) <= MaxOrderKeyBytes && len(m.Birth) <= birthBytes && m.TTL >= Forever && m.NotBefore >= 0 && m.FireAt >= 0
}

// Plausible reports whether a stream can count on from a sequence and a time
// without overflowing.
func Plausible(seq uint64, time int64) bool {
	const limit = 1 << 62
	return seq < limit && 0 <= time && time < limit
}
