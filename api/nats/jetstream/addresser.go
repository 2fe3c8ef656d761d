package jetstream

import (
	"strconv"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// Addresser turns one consumer's deliveries into core messages, for a pull's inbox
// or a push consumer's subject.
type Addresser struct {
	to, prefix string
}

// NewAddresser returns an Addresser whose messages go to a subject.
func NewAddresser(stream, consumer, to string) Addresser {
	return Addresser{to: to, prefix: receiptPrefix(stream, consumer)}
}

// Address returns a message that shares the delivery's bytes.
func (a Addresser) Address(d *proto.Delivery) proto.CoreMessage {
	var room [256]byte // most receipts then cost one allocation
	receipt := appendReceipt(room[:0], a.prefix, d)
	return proto.CoreMessage{Subject: a.to, Shown: d.Message.Subject, Reply: string(receipt), Header: d.Message.Header, Body: d.Message.Body}
}

// Heartbeat returns the status that tells an idle client how far its consumer has delivered.
func Heartbeat(consumerSeq, seq uint64, more ...natswire.Field) []byte {
	return natswire.Status(100, "Idle Heartbeat", append([]natswire.Field{
		{Name: "Nats-Last-Consumer", Value: strconv.FormatUint(consumerSeq, 10)},
		{Name: "Nats-Last-Stream", Value: strconv.FormatUint(seq, 10)},
	}, more...)...)
}
