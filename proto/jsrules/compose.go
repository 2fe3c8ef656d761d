package jsrules

import (
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// What this file and compose_counter.go write is stored by every replica, or counted
// against a pull's bytes, so it is part of the semantics version.

// Marker returns the message that says that the last one of a subject has expired.
func Marker(subject string, life time.Duration) proto.Message {
	return proto.Message{Subject: subject, TTL: life, Marker: true, Header: natswire.Amend(nil,
		natswire.Field{Name: markerReason, Value: "MaxAge"},
		natswire.Field{Name: "Nats-TTL", Value: life.String()},
		natswire.Field{Name: RollupHeader, Value: "sub"},
	)}
}

// DropBody leaves the length of a message's body in its place.
func DropBody(m *proto.Message) {
	m.Header, m.Body = natswire.Amend(m.Header, BodySize(m)), nil
}

// BodySize is the field that stands in for a message's body.
func BodySize(m *proto.Message) natswire.Field {
	return natswire.Field{Name: "Nats-Msg-Size", Value: strconv.Itoa(len(m.Body))}
}

// ShowPin tells the client that gets a message the id that it is pinned by.
func ShowPin(m *proto.Message, id string) {
	m.Header = natswire.Amend(m.Header, natswire.Field{Name: "Nats-Pin-Id", Value: id})
}
