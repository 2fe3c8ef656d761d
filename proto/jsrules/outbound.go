package jsrules

import (
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// LastSequenceHeader has the sequence of the message before, so that a gap can be seen.
const LastSequenceHeader = "Nats-Last-Sequence"

var reservedSubjects = subject.Filter{"$JS.API.>", "$JS.*.API.>", "$JS.ACK.>", "$JS.FC.>", "$JS.SNAPSHOT.>", "$JS.EVENT.>"}

// Reserved reports whether a message to the subject would pass for one of JetStream's own.
func Reserved(to string) bool { return strings.HasPrefix(to, "$JS.") && reservedSubjects.Match(to) }

// Whereabouts returns the fields that say where a message is stored, for when it is
// sent under another subject.
func Whereabouts(stream string, stored *proto.Stored) []natswire.Field {
	return []natswire.Field{
		{Name: "Nats-Stream", Value: stream},
		{Name: "Nats-Subject", Value: stored.Message.Subject},
		{Name: "Nats-Sequence", Value: strconv.FormatUint(stored.Seq, 10)},
		{Name: "Nats-Time-Stamp", Value: time.Unix(0, stored.Time).UTC().Format(time.RFC3339Nano)},
	}
}
