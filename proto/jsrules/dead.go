package jsrules

import (
	"bytes"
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

	// earlierPrefix stands for DeadPrefix in the headers of a letter's last death but one.
	earlierPrefix = DeadPrefix + "Earlier-"
	// redrivenHeader marks a message that has come back, and whose headers did not act again.
	redrivenHeader = "Flotilla-Redriven"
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
// It keeps one earlier death, and no more, so that a loop of consumers cannot swell it.
func DeadLetter(stream string, letter *proto.Letter, m *proto.Message) proto.Message {
	earlier := renamed(natswire.Omit(m.Header, earlierPrefix), DeadPrefix, earlierPrefix)
	header := natswire.Amend(natswire.Extend(natswire.Omit(m.Header, DeadPrefix), earlier...),
		natswire.Field{Name: deadStream, Value: stream},
		natswire.Field{Name: deadConsumer, Value: letter.Consumer},
		natswire.Field{Name: deadSequence, Value: strconv.FormatUint(letter.Seq, 10)},
		natswire.Field{Name: deadSubject, Value: m.Subject},
		natswire.Field{Name: deadDeliveries, Value: strconv.FormatUint(letter.Deliveries, 10)},
		natswire.Field{Name: deadReason, Value: string(letter.Reason)},
		natswire.Field{Name: deadTime, Value: time.Unix(0, letter.Time).UTC().Format(time.RFC3339Nano)},
	)
	return proto.Message{Subject: DeadSubject(letter.Prefix, m.Subject), Header: header, Body: m.Body, OrderKey: m.OrderKey, Birth: m.Birth}
}

// DeadSubject returns where the dead letters of a subject go. A queue takes them under its
// own subject, so that they can go round a loop of queues for as long as that is meant to.
func DeadSubject(prefix, subject string) string {
	if _, isQueue := proto.QueueAt(prefix); isQueue {
		return prefix
	}
	return prefix + "." + subject
}

// Died reports whether the message has been a dead letter, be it redriven since.
func Died(header []byte) bool { return bytes.Contains(header, []byte("Flotilla-")) && spent(header) }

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

// Revive undoes DeadLetter, and marks the message as redriven. The stream is empty if
// m is not a dead letter.
func Revive(m *proto.Message) (stream string, revived proto.Message) {
	d, _ := ReadDeath(m.Header)
	fields := append(renamed(m.Header, earlierPrefix, DeadPrefix), natswire.Field{Name: redrivenHeader, Value: "true"})
	header := natswire.Extend(natswire.Omit(m.Header, DeadPrefix, redrivenHeader), fields...)
	return d.Stream, proto.Message{Subject: d.Subject, Header: header, Body: m.Body, OrderKey: m.OrderKey}
}

// renamed returns the fields whose names have one prefix, with another in its place.
func renamed(header []byte, from, to string) (fields []natswire.Field) {
	for name, value := range natswire.Fields(header) {
		if rest, found := bytes.CutPrefix(name, []byte(from)); found {
			fields = append(fields, natswire.Field{Name: to + string(rest), Value: string(value)})
		}
	}
	return fields
}

// spent reports whether a message was stored without regard to its header, which had
// already acted in the stream that it died in.
func spent(header []byte) bool {
	_, dead := ReadDeath(header)
	return dead || natswire.Value(header, redrivenHeader) != nil
}

// unmarked is for a client that publishes a redriven message's header anew. That does
// act, and so it must in the stream's copies.
func unmarked(header []byte) []byte {
	if !bytes.Contains(header, []byte(redrivenHeader)) { // the quick way past nearly every message
		return header
	}
	return natswire.Omit(header, redrivenHeader)
}
