package jsrules

import (
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// DeadPrefix starts the names of the headers that a dead letter gains.
const DeadPrefix = "Flotilla-Dead-"

const (
	deadStream     = DeadPrefix + "Stream"
	deadConsumer   = DeadPrefix + "Consumer"
	deadSequence   = DeadPrefix + "Sequence"
	deadSubject    = DeadPrefix + "Subject"
	deadDeliveries = DeadPrefix + "Deliveries"
	deadReason     = DeadPrefix + "Reason"
	deadTime       = DeadPrefix + "Time"
)

// Death is what a dead letter's header says of where it came from, and why.
type Death struct {
	Stream, Consumer, Subject string
	Seq, Deliveries           uint64
	Reason                    proto.LetterReason
	Time                      time.Time
}

// DeadLetter returns what a letter of the named stream publishes. Its header is the
// message's, but is not to be read again: the id and the conditions there were met once.
func DeadLetter(stream string, letter *proto.Letter, m *proto.Message) proto.Message {
	header := natswire.Amend(m.Header,
		natswire.Field{Name: deadStream, Value: stream},
		natswire.Field{Name: deadConsumer, Value: letter.Consumer},
		natswire.Field{Name: deadSequence, Value: strconv.FormatUint(letter.Seq, 10)},
		natswire.Field{Name: deadSubject, Value: m.Subject},
		natswire.Field{Name: deadDeliveries, Value: strconv.FormatUint(letter.Deliveries, 10)},
		natswire.Field{Name: deadReason, Value: string(letter.Reason)},
		natswire.Field{Name: deadTime, Value: time.Unix(0, letter.Time).UTC().Format(time.RFC3339Nano)},
	)
	return proto.Message{Subject: letter.Prefix + "." + m.Subject, Header: header, Body: m.Body, OrderKey: m.OrderKey}
}

// ReadDeath reports whether a header names a stream and a subject to go back to.
// Any client may have written it, so another field that is malformed reads as zero.
func ReadDeath(header []byte) (d Death, isDead bool) {
	const lastYear = 9999 // that RFC 3339, and so JSON, can hold
	text := func(name string) string { return string(natswire.Value(header, name)) }
	d = Death{Stream: text(deadStream), Consumer: text(deadConsumer), Subject: text(deadSubject), Reason: proto.LetterReason(text(deadReason))}
	if !proto.ValidName(d.Stream) || !subject.Valid(d.Subject) {
		return Death{}, false
	}
	d.Seq, _ = strconv.ParseUint(text(deadSequence), 10, 64)
	d.Deliveries, _ = strconv.ParseUint(text(deadDeliveries), 10, 64)
	if t, err := time.Parse(time.RFC3339Nano, text(deadTime)); err == nil && t.UTC().Year() >= 0 && t.UTC().Year() <= lastYear {
		d.Time = t.UTC()
	}
	return d, true
}

// Revive undoes DeadLetter. The stream is empty if m is not one.
func Revive(m *proto.Message) (stream string, revived proto.Message) {
	d, _ := ReadDeath(m.Header)
	return d.Stream, proto.Message{Subject: d.Subject, Header: natswire.Omit(m.Header, DeadPrefix), Body: m.Body, OrderKey: m.OrderKey}
}
