package proto

import (
	"context"
	"time"
)

// Lead is one term in which this node leads a stream. The work that goes with it
// must be harmless to repeat: the next leader may start before this one knows.
type Lead struct {
	// Context ends with the term.
	Context context.Context
	Stream  StreamID
	Tenant  string
	Name    string
}

// LeadWatcher is told of the committed events of the streams that this node leads.
// One term's come in order, starting with LeadBegan. It must not block, and must
// not modify what an event points to, but may keep it.
type LeadWatcher func(*Lead, *Event)

// EventKind says what happened, and so which fields of an Event are set.
type EventKind uint8

// The kinds of event about a stream.
const (
	LeadBegan     EventKind = iota + 1 // Config
	StreamChanged                      // Config
	// LettersWaiting follows LeadBegan if the outbox holds any, and each entry that adds some.
	LettersWaiting
	// MessageStored is only for a stream with Republish: Message, and in Seq the
	// previous one of its subject.
	MessageStored
)

// The kinds of event about a consumer. All set Consumer.
const (
	// ConsumerFound follows LeadBegan for each consumer that has DeliverTo.
	ConsumerFound EventKind = iota + 16
	ConsumerCreated
	ConsumerChanged // and Former
	ConsumerDropped
	// These four set Seq and Deliveries. All but the first set ConsumerSeq.
	DeliveriesExhausted
	DeliveryTerminated // and Detail, the client's reason
	DeliveryRefused    // by a Nak
	DeliveryAcked      // and Elapsed; only for a consumer with a SampleRate
	ClientPinned       // Group, and in Detail the pin's id
	ClientUnpinned     // Group, and in Detail "timeout" or "admin"
)

// Event is something that a stream's leader has seen happen.
type Event struct {
	Kind     EventKind
	Config   *StreamConfig
	Consumer *ConsumerConfig
	Former   *ConsumerConfig
	Message  *Stored

	Seq, ConsumerSeq, Deliveries uint64
	Elapsed                      time.Duration // since the delivery, or the last Progress
	Group, Detail                string
}
