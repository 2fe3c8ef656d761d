package jsrules

import (
	"bytes"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// HeaderWithID returns a header that has only the message's id. There it shows to NATS
// clients, and survives a move to another stream, which Message.ID must not: the
// target would take a redriven message for a repeat.
func HeaderWithID(id string) []byte {
	return natswire.Extend(nil, natswire.Field{Name: msgID, Value: id})
}

// HasOnlyID reports whether HeaderWithID could have made the header.
func HasOnlyID(header []byte) bool {
	const start = "NATS/1.0\r\n" + msgID + ":"
	return bytes.HasPrefix(header, []byte(start)) && bytes.Count(header[len(start):], []byte("\n")) == 2
}

// IDOf returns the id that a message was first published with, if any.
func IDOf(m *proto.Message) string {
	if m.ID != "" {
		return m.ID
	}
	return string(natswire.Value(m.Header, msgID))
}
