package jsrules

import (
	"bytes"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// lastFiring is the value of scheduleNext that ends a schedule.
const lastFiring = "purge"

// The refusals of a schedule, and of a message that cancels one.
var (
	ErrScheduleTarget = badHeader(scheduleTarget, "needs a subject of the same stream, without wildcards, and other than the schedule's")
	ErrScheduleSource = badHeader(scheduleSource, "takes a subject of the same stream, without wildcards, and other than the schedule's and its target")
	ErrScheduleTTL    = badHeader(scheduleTTL, ttlRule)
	ErrScheduleRollup = badHeader(scheduleRollup, `takes only "sub", and so does a schedule's `+RollupHeader)
)

var (
	errSchedulesOff = proto.Errorf(proto.CodeSchedulesDisabled, "the header %s needs a stream that allows schedules", schedulePattern)
	errCancellation = proto.Errorf(proto.CodeNotASchedule, "to cancel a schedule, give its subject in %s, set %s to %q, and publish to another subject",
		scheduler, scheduleNext, lastFiring)
)

func (a *asked) readSchedule(p *proto.Publish, config *proto.StreamConfig, now time.Time) *proto.Error {
	if a.pattern == nil {
		return nil
	}
	first, fault := a.firstFiring(now)
	if fault == nil {
		fault = a.checkFiring(p.Subject, config)
	}
	if fault == nil { // the layout is as long as any time in it
		fault = CheckBounds(firedSubject(string(a.target), config), a.firedHeader(p.Header, p.Subject, time.RFC3339Nano))
	}
	if fault != nil {
		return faultIf(config.AllowSchedules, fault, errSchedulesOff)
	}
	// A subject has one schedule, which the next replaces.
	p.FireAt, p.Rollup = first, proto.RollupSubject
	if a.rollup == nil {
		p.Header = natswire.Amend(p.Header, natswire.Field{Name: RollupHeader, Value: rollupSubject})
	}
	return nil
}

func (a *asked) firstFiring(now time.Time) (int64, *proto.Error) {
	t, fault := parseTimetable(string(a.pattern), string(a.zone))
	if fault != nil {
		return 0, fault
	}
	if !t.repeats() {
		return instant(t.once, now), nil
	}
	if first := t.after(now); !first.IsZero() {
		return instant(first, now), nil
	}
	return 0, ErrSchedulePattern
}

// checkFiring checks what the schedule on a subject would publish.
func (a *asked) checkFiring(own string, config *proto.StreamConfig) *proto.Error {
	target, source := string(a.target), string(a.source)
	_, soundTTL := parseTTL(a.firedTTL)
	switch {
	case a.firedTTL != nil && !soundTTL:
		return ErrScheduleTTL
	case a.firedRollup != nil && string(a.firedRollup) != rollupSubject:
		return ErrScheduleRollup
	case a.firedTTL != nil && !config.AllowTTL:
		return errTTLOff
	case target == own || !captures(config, target):
		return ErrScheduleTarget
	case source != "" && (source == own || source == target || !captures(config, source)):
		return ErrScheduleSource
	case a.rollup != nil && !bytes.EqualFold(a.rollup, []byte(rollupSubject)):
		return ErrScheduleRollup
	}
	return nil
}

func publishable(s string) bool {
	return len(s) <= MaxSubjectBytes && subject.Valid(s) && subject.Literal(s)
}

func captures(config *proto.StreamConfig, s string) bool {
	return publishable(s) && slices.ContainsFunc(config.Subjects, func(pattern string) bool { return subject.Match(pattern, s) })
}

func (a *asked) readCancellation(p *proto.Publish) *proto.Error {
	if a.next == nil && a.scheduler == nil {
		return nil
	}
	p.Cancels = string(a.scheduler)
	if string(a.next) != lastFiring || p.Cancels == p.Subject || !publishable(p.Cancels) {
		return errCancellation
	}
	return nil
}

// Fire returns what a schedule publishes for the firing that was due, or nil if it
// cannot be read or would be out of bounds, and when it fires next: after now, or
// never, which is zero. last returns a subject's last message, or nil. The publish
// shares its body with that message or the schedule.
func Fire(schedule *proto.Stored, due, now int64, last func(subject string) *proto.Message, config *proto.StreamConfig) (p *proto.Publish, next int64) {
	var a asked
	a.read(schedule.Message.Header)
	t, fault := parseTimetable(string(a.pattern), string(a.zone))
	if fault != nil || !publishable(string(a.target)) {
		return nil, 0
	}
	following := lastFiring
	if at := t.repeat(time.Unix(0, due), time.Unix(0, now)); !at.IsZero() {
		next, following = instant(at, time.Unix(0, now)), at.Format(time.RFC3339Nano)
	}
	content := &schedule.Message
	if a.source != nil {
		if sampled := last(string(a.source)); sampled != nil {
			content = sampled
		}
	}
	p = new(proto.Publish)
	p.Subject, p.Body, p.OrderKey = firedSubject(string(a.target), config), content.Body, content.OrderKey
	p.Header = a.firedHeader(content.Header, schedule.Message.Subject, following)
	if CheckBounds(p.Subject, p.Header) != nil {
		return nil, next
	}
	var fired asked
	fired.read(p.Header)
	fired.readEffects(p, config)
	return p, next
}

// firedSubject maps a target as the gateway would have, had a client published to it.
func firedSubject(target string, config *proto.StreamConfig) string {
	if config.Transform == nil {
		return target
	}
	mapping, err := subject.NewMapping(config.Transform.Source, config.Transform.Dest)
	if err != nil {
		return target
	}
	mapped, _ := mapping.Apply(target)
	return mapped
}

// firedHeader keeps the fields of block that were not about storing that message.
func (a *asked) firedHeader(block []byte, own, following string) []byte {
	fields := []natswire.Field{{Name: scheduler, Value: own}, {Name: scheduleNext, Value: following}}
	if a.firedTTL != nil {
		fields = append(fields, natswire.Field{Name: ttl, Value: string(a.firedTTL)})
	}
	if a.firedRollup != nil {
		fields = append(fields, natswire.Field{Name: RollupHeader, Value: string(a.firedRollup)})
	}
	return natswire.Amend(natswire.Omit(block, schedulePattern, ExpectedPrefix, msgID, ttl, RollupHeader, deliverAfter), fields...)
}
