package jsrules

import (
	"bytes"
	"cmp"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

const maxHeaderBytes = 64<<10 - 1

// The refusals that JetStream has a number for, beyond that of their code.
var (
	ErrWrongStream       = badHeader(expectedStream, "names another stream")
	ErrHeaderTooLarge    = proto.Errorf(proto.CodeMessageTooLarge, "a message's headers cannot exceed %d bytes", maxHeaderBytes)
	ErrSubjectWithoutSeq = badHeader(expectedSubject, "needs "+expectedSubjectSeq)
	ErrRollup            = badHeader(RollupHeader, `takes "sub" or "all"`)
	ErrRollupDenied      = proto.Errorf(proto.CodeRollupDenied, "the header %s needs a stream that allows rollups", RollupHeader)
	ErrIncrementBody     = badHeader(incrementHeader, "goes with an empty body")
	ErrSourceHeader      = badHeader(SourceHeader, "is only for the copies that a stream makes itself")
)

var (
	errIncrement = proto.Errorf(proto.CodeIncrementInvalid, "the header %s takes a whole number of at most %d digits", incrementHeader, maxCounterDigits)
	errNotAlone  = proto.Errorf(proto.CodeIncrementInvalid, "the header %s cannot go with %s or %s*", incrementHeader, RollupHeader, ExpectedPrefix)

	errSubjectTooLong = proto.Errorf(proto.CodeBadRequest, "a message's subject cannot exceed %d bytes", MaxSubjectBytes)
	errCountersOff    = proto.Errorf(proto.CodeCountersDisabled, "the header %s needs a stream of counters", incrementHeader)
)

func badHeader(name, why string) *proto.Error {
	return proto.Errorf(proto.CodeBadRequest, "the header %s %s", name, why)
}

// CheckBounds refuses a subject or a header that is too long to be stored.
func CheckBounds(subject string, header []byte) *proto.Error {
	switch {
	case len(subject) > MaxSubjectBytes:
		return errSubjectTooLong
	case len(header) > maxHeaderBytes:
		return ErrHeaderTooLarge
	}
	return nil
}

// ReadHeader sets what p's header asks of a stream. It may replace p.Header, but
// never writes to it. p must have the subject that it will be stored under.
//
// Whether the stream allows a well-formed request is left to the stream, whose
// configuration may be newer than config.
func ReadHeader(p *proto.Publish, config *proto.StreamConfig, now time.Time) error {
	if len(p.Header) == 0 {
		return nil
	}
	if fault := CheckBounds(p.Subject, p.Header); fault != nil {
		return fault
	}
	p.Header = natswire.WithoutStatus(p.Header) // or a consumer would take the message for a status
	p.Header = unmarked(p.Header)
	var a asked
	a.read(p.Header)
	p.ID, p.Marker = string(a.id), a.isMarker()
	// Of several faults, the first in this order is the one that nats-server reports.
	return cmp.Or(
		a.refuseForeign(),
		a.readIncrement(p, config),
		a.readConditions(p, config),
		a.readTTL(p, config),
		a.readSchedule(p, config, now),
		a.readCancellation(p),
		a.readRollup(p, config),
		a.readDelay(p, now),
	).Err()
}

// ReadCopy is ReadHeader for a message that another stream has already accepted. It
// sets no conditions and no delay, and passes over what is malformed or what config
// does not allow. A mirror leaves ids, counting and firing to its origin.
func ReadCopy(p *proto.Publish, config *proto.StreamConfig, mirror bool) {
	if len(p.Header) == 0 || spent(p.Header) {
		return
	}
	var a asked
	a.read(p.Header)
	a.readEffects(p, config)
	if mirror {
		p.ID, p.Increment, p.FireAt = "", "", 0
		return
	}
	p.ID = string(a.id)
	// Only an import needs this: a stream with schedules has no sources, and a
	// captured copy is never a schedule.
	if config.AllowSchedules && a.pattern != nil {
		p.FireAt, _ = a.firstFiring(time.Now())
	}
}

// readEffects sets those effects of storing p that are well formed and allowed.
func (a *asked) readEffects(p *proto.Publish, config *proto.StreamConfig) {
	p.Marker = a.isMarker()
	if config.AllowTTL {
		_ = a.readTTL(p, config)
	}
	if allowsRollup(config) {
		_ = a.readRollup(p, config)
	}
	if config.Counters && isWholeNumber(a.increment) {
		p.Increment = string(a.increment)
	}
}

// refuseForeign refuses the headers that are not for a publisher to send here.
func (a *asked) refuseForeign() *proto.Error {
	switch {
	case subject.Valid(string(a.traceDest)): // nats-server stores an invalid one, to end a trace
		return noTracing(traceDest)
	case a.copiedFrom != nil:
		return ErrSourceHeader
	}
	return nil
}

// RefuseTraceOnly returns an error for a message that is meant only to be traced.
// It must reach nobody: its sender counts on it having no effect.
func RefuseTraceOnly(header []byte) error {
	if !bytes.Contains(header, []byte(traceOnly)) { // the quick way past nearly every message
		return nil
	}
	switch string(bytes.ToLower(natswire.Value(header, traceOnly))) {
	case "1", "true", "on":
		return noTracing(traceOnly)
	}
	return nil
}

func noTracing(name string) *proto.Error {
	return proto.Errorf(proto.CodeUnsupported, "the header %s asks for message tracing, which is not supported by Flotilla", name)
}

func (a *asked) readConditions(p *proto.Publish, config *proto.StreamConfig) *proto.Error {
	p.ExpectLastID, p.ExpectSubject = string(a.lastID), string(a.filter)
	switch {
	case a.stream != nil && string(a.stream) != config.Name:
		return ErrWrongStream
	case a.filter != nil && a.subjectSeq == nil:
		return ErrSubjectWithoutSeq
	case a.filter != nil && !subject.ValidPattern(p.ExpectSubject):
		return proto.Errorf(proto.CodeBadRequest, "%s %.200q is not a valid subject", expectedSubject, p.ExpectSubject)
	}
	return cmp.Or(readSequence(&p.ExpectLastSeq, expectedLastSeq, a.lastSeq), readSequence(&p.ExpectSubjectSeq, expectedSubjectSeq, a.subjectSeq))
}

func readSequence(into **uint64, name string, value []byte) *proto.Error {
	if value == nil {
		return nil
	}
	seq, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil {
		return badHeader(name, "does not hold a sequence number")
	}
	*into = &seq
	return nil
}

func (a *asked) readIncrement(p *proto.Publish, config *proto.StreamConfig) *proto.Error {
	switch {
	case a.increment == nil:
		return nil
	case !isWholeNumber(a.increment):
		return errIncrement
	case len(p.Body) > 0:
		return faultIf(config.Counters, ErrIncrementBody, errCountersOff)
	case a.rollup != nil || a.hasCondition():
		return faultIf(config.Counters, errNotAlone, errCountersOff)
	}
	p.Increment = string(a.increment)
	return nil
}

func isWholeNumber(text []byte) bool {
	_, ok := parseCount(string(text))
	return ok
}

func (a *asked) readRollup(p *proto.Publish, config *proto.StreamConfig) *proto.Error {
	switch {
	case a.rollup == nil:
	case bytes.EqualFold(a.rollup, []byte(rollupSubject)):
		p.Rollup = proto.RollupSubject
	case bytes.EqualFold(a.rollup, []byte("all")):
		p.Rollup = proto.RollupAll
	default:
		return faultIf(allowsRollup(config), ErrRollup, ErrRollupDenied)
	}
	return nil
}

const rollupSubject = "sub"

func allowsRollup(config *proto.StreamConfig) bool { return config.AllowRollup && !config.DenyPurge }

// faultIf picks the refusal of a malformed request. That the stream would not allow
// even a sound one is the more useful news.
func faultIf(allowed bool, fault, forbidden *proto.Error) *proto.Error {
	if allowed {
		return fault
	}
	return forbidden
}
