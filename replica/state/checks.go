package state

import (
	"cmp"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

var (
	errSealed        = proto.Errorf(proto.CodeSealed, "invalid operation on sealed stream")
	errTooLarge      = proto.Errorf(proto.CodeMessageTooLarge, "message size exceeds maximum allowed")
	errMaxBytes      = proto.Errorf(proto.CodeMaxBytes, "maximum bytes exceeded")
	errMaxMessages   = proto.Errorf(proto.CodeMaxMessages, "maximum messages exceeded")
	errMaxPerSubject = proto.Errorf(proto.CodeMaxPerSubject, "maximum messages per subject exceeded")
	errUpset         = proto.Errorf(proto.CodeAtomicExpectation, "an earlier message of the batch changes what this one expects")
)

// checkOpen says why the stream takes no publish at all.
func (m *Machine) checkOpen() *proto.Error {
	switch {
	case m.restoring:
		return m.config.Unfinished()
	case m.closed:
		return m.errClosed()
	case m.config.Sealed:
		return errSealed
	case m.config.Mirror != nil:
		return proto.Errorf(proto.CodeMirrored, "stream %q is a mirror, and takes no publishes", m.config.Name)
	}
	return nil
}

// checkAllowed refuses what the stream's configuration has not asked for.
func (m *Machine) checkAllowed(p *proto.Publish, t *trial) *proto.Error {
	c := &m.config
	switch {
	case p.Increment != "" && !c.Counters:
		return proto.Errorf(proto.CodeCountersDisabled, "message counters is disabled")
	case p.Increment == "" && c.Counters:
		return proto.Errorf(proto.CodeIncrementMissing, "message counter increment is missing")
	case p.TTL != 0 && !c.AllowTTL:
		return proto.Errorf(proto.CodeTTLDisabled, "per-message TTL is disabled")
	case (p.FireAt != 0 || p.Cancels != "") && !c.AllowSchedules:
		return proto.Errorf(proto.CodeSchedulesDisabled, "message schedules is disabled")
	case p.Rollup != proto.RollupNone && (!c.AllowRollup || c.DenyPurge):
		return proto.Errorf(proto.CodeRollupDenied, "rollup not permitted")
	case p.Rollup == proto.RollupSubject && t.written[p.Subject] > 0:
		return proto.Errorf(proto.CodeRollupDenied, "batch rollup sub invalid")
	case p.Rollup == proto.RollupAll && t.begun():
		return proto.Errorf(proto.CodeRollupDenied, "batch rollup all invalid")
	case p.TTL < proto.Forever || p.Delay < 0 || p.NotBefore < 0 || p.FireAt < 0:
		return proto.Errorf(proto.CodeBadRequest, "a message's times cannot be negative")
	case len(p.OrderKey) > proto.MaxOrderKeyBytes:
		return proto.Errorf(proto.CodeBadRequest, "an ordering key cannot exceed %d bytes", proto.MaxOrderKeyBytes)
	case p.Cancels != "":
		return m.checkCancels(p.Cancels)
	}
	return nil
}

func (m *Machine) checkExpectations(p *proto.Publish, t *trial) *proto.Error {
	if p.ExpectSubjectSeq != nil {
		pattern := cmp.Or(p.ExpectSubject, p.Subject)
		if t.wrote(pattern) {
			return errUpset
		}
		if last, _ := m.store.Last(subject.Filter{pattern}); last.Seq != *p.ExpectSubjectSeq {
			return wrongLastSequence(last.Seq)
		}
	}
	if p.ExpectLastSeq != nil {
		if last := m.store.Totals().LastSeq; last != *p.ExpectLastSeq {
			return wrongLastSequence(last)
		}
	}
	if t.begun() && (p.ExpectLastSeq != nil || p.ExpectLastID != "") {
		return errUpset
	}
	if p.ExpectLastID != "" && p.ExpectLastID != m.lastID {
		// The id is cut short, since every such receipt is saved until it is confirmed.
		return proto.Errorf(proto.CodeWrongLastID, "wrong last msg ID: %.128s", m.lastID)
	}
	return nil
}

func wrongLastSequence(actual uint64) *proto.Error {
	return proto.Errorf(proto.CodeWrongLastSequence, "wrong last sequence: %d", actual)
}

// checkPurpose refuses what would be acknowledged, and yet could reach no consumer.
func (m *Machine) checkPurpose(p *proto.Publish, t *trial) *proto.Error {
	if p.Postmark.Sender != "" && m.config.Retention == proto.RetainInterest && len(m.interestedIn(p.Subject)) == 0 {
		return proto.Errorf(proto.CodeConsumerNotFound, "it keeps only what a consumer wants, and none wants %.200q", p.Subject)
	}
	delay := time.Duration(p.NotBefore - m.now)
	switch {
	case delay <= 0 || t.copied || p.TTL == proto.Forever || m.config.Leased() != nil:
	case p.TTL > 0 && delay >= p.TTL:
		return proto.Errorf(proto.CodeBadRequest, "the message's TTL of %v would remove it before its delay ends", p.TTL)
	case m.config.MaxAge > 0 && delay >= m.config.MaxAge:
		return proto.Errorf(proto.CodeBadRequest, "the stream's max age of %v would remove the message before its delay ends", m.config.MaxAge)
	}
	return nil
}

func (m *Machine) checkLimits(p *proto.Publish, t *trial) *proto.Error {
	charge := m.charge(uint64(p.Size()), len(p.Header) > 0)
	switch {
	case exceeds(uint64(len(p.Header)+len(p.Body)), m.config.MaxMessageSize), p.Size() > proto.MaxMessageBytes:
		return errTooLarge
	case exceeds(charge, m.config.MaxBytes):
		// Even under discard old: it would evict everything, and then itself.
		return errMaxBytes
	case m.config.DiscardNew:
		return m.claimRoom(p, charge, t)
	}
	return nil
}

// claimRoom refuses a message that would push another out, except the one that
// it replaces under the limit per subject. What adds nothing always fits.
func (m *Machine) claimRoom(p *proto.Publish, charge uint64, t *trial) *proto.Error {
	messages, bytes := t.messages+1, t.bytes+int64(charge)
	if earlier := t.written[p.Subject]; m.config.MaxPerSubject > 0 && m.store.SubjectCount(p.Subject)+earlier >= m.config.MaxPerSubject {
		if m.config.DiscardNewPerSubject && p.Rollup == proto.RollupNone {
			return errMaxPerSubject
		}
		if messages--; earlier == 0 { // or else it is not known which one goes
			oldest, _ := m.store.OldestOf(p.Subject)
			bytes -= int64(m.charge(uint64(oldest.Size), oldest.HasHeader))
		}
	}
	switch {
	case messages > 0 && exceeds(m.store.Totals().Messages+messages, m.config.MaxMessages):
		return errMaxMessages
	case bytes > 0 && exceeds(m.bytes()+uint64(bytes), m.config.MaxBytes):
		return errMaxBytes
	}
	t.messages, t.bytes = messages, bytes
	return nil
}

func (m *Machine) charge(size uint64, hasHeader bool) uint64 {
	if hasHeader {
		return m.config.Charge(1, size, 1)
	}
	return m.config.Charge(1, size, 0)
}

func (m *Machine) bytes() uint64 {
	totals := m.store.Totals()
	return m.config.Charge(totals.Messages, totals.Size, totals.WithHeader)
}

func exceeds(value, limit uint64) bool { return limit > 0 && value > limit }
