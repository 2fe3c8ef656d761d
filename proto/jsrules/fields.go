package jsrules

import (
	"bytes"
	"strings"

	"github.com/flotillamq/flotilla/proto/natswire"
)

// HeaderPrefix starts the name of every header that can ask something of a stream.
const HeaderPrefix = "Nats-"

const (
	msgID              = "Nats-Msg-Id"
	expectedStream     = "Nats-Expected-Stream"
	expectedLastID     = "Nats-Expected-Last-Msg-Id"
	expectedLastSeq    = "Nats-Expected-Last-Sequence"
	expectedSubjectSeq = "Nats-Expected-Last-Subject-Sequence"
	expectedSubject    = "Nats-Expected-Last-Subject-Sequence-Subject"
	deliverAfter       = "Nats-Msg-Deliver-After"
	ttl                = "Nats-TTL"
	kvOperation        = "KV-Operation"
	incrementHeader    = "Nats-Incr"
	markerReason       = "Nats-Marker-Reason"

	schedulePattern = "Nats-Schedule"
	scheduleTarget  = "Nats-Schedule-Target"
	scheduleSource  = "Nats-Schedule-Source"
	scheduleTTL     = "Nats-Schedule-TTL"
	scheduleRollup  = "Nats-Schedule-Rollup"
	scheduleZone    = "Nats-Schedule-Time-Zone"
	scheduleNext    = "Nats-Schedule-Next"
	scheduler       = "Nats-Scheduler"

	traceDest = "Nats-Trace-Dest"
	traceOnly = "Nats-Trace-Only"
)

// The headers, and the families of them, that other packages handle too.
const (
	RollupHeader   = "Nats-Rollup"
	SourceHeader   = "Nats-Stream-Source"
	BatchIDHeader  = BatchPrefix + "Id"
	ExpectedPrefix = "Nats-Expected-"
	BatchPrefix    = "Nats-Batch-"
)

// Respell returns JetStream's spelling of a name in MIME's canonical form. HTTP
// does not keep the case of names, and in a header block it matters.
func Respell(canonical string) string {
	for _, name := range [...]string{ttl, scheduleTTL, kvOperation} {
		if strings.EqualFold(canonical, name) {
			return name
		}
	}
	return canonical
}

// asked has the values of the fields that mean something to a stream. They point
// into the header block. Of a repeated field, the first that is not empty counts.
type asked struct {
	id, deliverAfter, ttl, rollup, increment    []byte
	stream, lastID, lastSeq, subjectSeq, filter []byte
	pattern, target, source, zone               []byte
	firedTTL, firedRollup, next, scheduler      []byte
	markerReason, kvOperation, copiedFrom       []byte
	traceDest                                   []byte
}

func (a *asked) read(block []byte) {
	for name, value := range natswire.Fields(block) {
		if slot := a.slot(name); slot != nil && len(*slot) == 0 && len(value) > 0 {
			*slot = value
		}
	}
}

func (a *asked) slot(name []byte) *[]byte {
	switch string(name) {
	case msgID:
		return &a.id
	case deliverAfter:
		return &a.deliverAfter
	case ttl:
		return &a.ttl
	case RollupHeader:
		return &a.rollup
	case incrementHeader:
		return &a.increment
	case expectedStream:
		return &a.stream
	case expectedLastID:
		return &a.lastID
	case expectedLastSeq:
		return &a.lastSeq
	case expectedSubjectSeq:
		return &a.subjectSeq
	case expectedSubject:
		return &a.filter
	case schedulePattern:
		return &a.pattern
	case scheduleTarget:
		return &a.target
	case scheduleSource:
		return &a.source
	case scheduleZone:
		return &a.zone
	case scheduleTTL:
		return &a.firedTTL
	case scheduleRollup:
		return &a.firedRollup
	case scheduleNext:
		return &a.next
	case scheduler:
		return &a.scheduler
	case markerReason:
		return &a.markerReason
	case kvOperation:
		return &a.kvOperation
	case SourceHeader:
		return &a.copiedFrom
	case traceDest:
		return &a.traceDest
	}
	return nil
}

func (a *asked) isMarker() bool {
	return a.markerReason != nil || bytes.Equal(a.kvOperation, []byte("PURGE"))
}

func (a *asked) hasCondition() bool {
	return a.stream != nil || a.lastID != nil || a.lastSeq != nil || a.subjectSeq != nil || a.filter != nil
}
