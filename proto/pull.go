package proto

import "time"

// Pull asks a consumer for messages.
type Pull struct {
	Consumer string `cbor:"1,keyasint"`
	Batch    int    `cbor:"2,keyasint"`
	// MaxBytes bounds the sum of the deliveries' Cost(Overhead).
	MaxBytes int `cbor:"3,keyasint,omitempty"`
	Overhead int `cbor:"4,keyasint,omitempty"`
	// Expires ends the pull after that long. Zero waits for ever.
	Expires time.Duration `cbor:"5,keyasint,omitempty"`
	// NoWait ends the pull as soon as nothing more is ready. With Expires, it
	// still waits for the first message.
	NoWait bool `cbor:"6,keyasint,omitempty"`
	// Heartbeat has an empty Parcel sent after that long without one.
	Heartbeat time.Duration `cbor:"7,keyasint,omitempty"`
	// Push must be set for a consumer with DeliverTo, and for no other. Only the
	// leader's own node may set it.
	Push bool `cbor:"8,keyasint,omitempty"`

	// The next five are for a consumer with a PriorityPolicy.
	Group string `cbor:"9,keyasint,omitempty"`
	// Under PriorityOverflow, a pull that sets either of these waits until one is reached.
	MinPending    uint64 `cbor:"10,keyasint,omitempty"`
	MinAckPending uint64 `cbor:"11,keyasint,omitempty"`
	// Pin is the id that the header of the client's last delivery gave it.
	Pin  string `cbor:"12,keyasint,omitempty"`
	Rank int    `cbor:"13,keyasint,omitempty"`

	// Window, if set, lowers the bytes that the stream sends ahead of the sink.
	Window int `cbor:"14,keyasint,omitempty"`

	// Member and Attempt are those of the Presence that a queue's subscriber joined with.
	Member  MemberKey `cbor:"15,keyasint,omitempty"`
	Attempt uint64    `cbor:"16,keyasint,omitempty"`
	// Prefetch bounds the deliveries that a classic queue's member holds.
	Prefetch int `cbor:"17,keyasint,omitempty"`
	// Places has one for each partition of a stream queue, which is then read without a consumer,
	// for Group if there is a Member.
	Places []Place `cbor:"18,keyasint,omitempty"`
	// Lease replaces the consumer's ack wait. The pull then ends with its first deliveries.
	Lease *Lease `cbor:"19,keyasint,omitempty"`
}

// Unpin frees a consumer's priority group for the next client that pulls.
type Unpin struct {
	Consumer string `cbor:"1,keyasint"`
	Group    string `cbor:"2,keyasint"`
}

// Delivery is a message on its way to a consumer.
type Delivery struct {
	Seq         uint64
	Time        int64 // when it was stored
	Message     Message
	ConsumerSeq uint64
	Count       uint64 // 1 the first time
	Pending     uint64 // undelivered messages behind it
	// These are for a pull with a Lease: when it went out, and when it first did.
	At      int64
	FirstAt int64
}

// Fields implements Packable.
func (d *Delivery) Fields(c *Coder) {
	Number(c, 1, &d.Seq)
	Number(c, 2, &d.Time)
	message(c, 3, &d.Message)
	Number(c, 4, &d.ConsumerSeq)
	Number(c, 5, &d.Count)
	Number(c, 6, &d.Pending)
	Number(c, 7, &d.At)
	Number(c, 8, &d.FirstAt)
}

// Cost is what the delivery counts against a pull's MaxBytes: the message, and
// a receipt made of overhead bytes and the five numbers in decimal.
func (d *Delivery) Cost(overhead int) int {
	cost := d.Message.Size() + overhead
	for _, n := range [...]uint64{d.Seq, uint64(d.Time), d.ConsumerSeq, d.Count, d.Pending} {
		for cost++; n >= 10; n /= 10 {
			cost++
		}
	}
	return cost
}

// Parcel is a run of deliveries for one pull. An empty one is a heartbeat.
type Parcel struct {
	Pull       uint64
	Deliveries []Delivery
	// A heartbeat says how far the consumer has delivered.
	LastConsumerSeq uint64
	LastSeq         uint64
}

// Fields implements Packable.
func (p *Parcel) Fields(c *Coder) {
	Number(c, 1, &p.Pull)
	List(c, 2, &p.Deliveries)
	Number(c, 3, &p.LastConsumerSeq)
	Number(c, 4, &p.LastSeq)
}

// EndReason says why a pull ended.
type EndReason uint8

// The reasons.
const (
	EndFilled          EndReason = iota // its batch or its bytes were served in full
	EndDrained                          // NoWait, and nothing more was ready
	EndExpired                          // Expires passed
	EndNextTooLarge                     // the next message exceeds the bytes left
	EndCancelled                        // the front door gave it up
	EndConsumerDeleted                  // or its stream was
	EndLeaderChanged
	EndTooManyWaiting
	EndBatchOverLimit // this and the next two set Limit
	EndBytesOverLimit
	EndExpiresOverLimit
	EndFailed     // sets Err
	EndPushBased  // Push does not fit the consumer
	EndBadRequest // nor do the priority fields; sets Err
	EndWrongPin   // on arrival: another client is pinned
	EndUnpinned   // while it waited
)

// PullEnd is the last word on a pull. It follows all of its deliveries.
type PullEnd struct {
	Reason EndReason `cbor:"1,keyasint"`
	Limit  int64     `cbor:"2,keyasint,omitempty"`
	Err    *Error    `cbor:"3,keyasint,omitempty"`
}

// PullSink receives what one pull yields. Its methods are called one at a time,
// End last and once, and must not block.
type PullSink interface {
	// Deliver must call consumed once the client has room for more, or has gone.
	// The stream sends only a few megabytes ahead of those calls.
	Deliver(parcel *Parcel, consumed func())
	End(PullEnd)
}
