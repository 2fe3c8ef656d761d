// Package jsrules holds the conventions of JetStream that every front door keeps:
// what a publish's headers ask for, and the defaults and bounds of configuration.
//
// Invariants:
//   - A message means the same whichever door it came through.
//   - A header that asks for something unbuilt is refused by name, never ignored.
//   - Every error is a *proto.Error.
//
// It is not for import outside Flotilla, and may change in any release.
package jsrules

import (
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// A consumer's defaults.
const (
	DefaultAckWait       = 30 * time.Second
	DefaultMaxAckPending = 1000
	DefaultMaxWaiting    = 512
	DefaultPinTTL        = 2 * time.Minute
)

// Bounds on a stream's configuration.
const (
	MaxDescriptionBytes = 4 << 10
	// MaxSubjectBytes is for patterns. No publish's subject can be longer.
	MaxSubjectBytes = natswire.MaxControlLine
	// ShortestWindow is the least max age and duplicate window.
	ShortestWindow = 100 * time.Millisecond
)

// DefaultDuplicateWindow is that of a stream whose messages last for maxAge.
func DefaultDuplicateWindow(maxAge time.Duration) time.Duration {
	const usual = 2 * time.Minute
	if maxAge > 0 {
		return min(usual, maxAge)
	}
	return usual
}

// CheckSubjects bounds a stream's subjects, and keeps its PubAcks from racing with
// the server's own answers. A stream that sends none may listen anywhere.
func CheckSubjects(patterns []string, noAck bool) error {
	for _, pattern := range patterns {
		switch {
		case len(pattern) > MaxSubjectBytes:
			return proto.Errorf(proto.CodeStreamConfig, "a subject cannot exceed %d bytes", MaxSubjectBytes)
		case noAck:
		case pattern == ">":
			return proto.Errorf(proto.CodeStreamConfig, "capturing all subjects requires no-ack to be true")
		case subject.Overlap(pattern, "$JS.>") && !strings.HasPrefix(pattern, "$JS.EVENT."):
			return proto.Errorf(proto.CodeStreamConfig, "subjects that overlap with jetstream api require no-ack to be true")
		case subject.Overlap(pattern, "$SYS.>") && !strings.HasPrefix(pattern, "$SYS.ACCOUNT."):
			return proto.Errorf(proto.CodeStreamConfig, "subjects that overlap with system api require no-ack to be true")
		}
	}
	return nil
}
