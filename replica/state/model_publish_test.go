package state_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

func (m *model) publishAll(encoded []byte) (receipts []proto.Receipt) {
	var together []proto.Publish
	for len(encoded) > 0 {
		var p proto.Publish
		encoded, _ = p.DecodeNext(encoded)
		switch together = append(together, p); {
		case p.More && len(encoded) > 0:
			continue
		case p.More || len(together) > 1:
			receipts = append(receipts, m.publishTogether(together)...)
		default:
			receipts = append(receipts, m.publish(p, false))
		}
		together = nil
	}
	return receipts
}

func (m *model) closed() proto.Code {
	switch {
	case m.config.Sealed:
		return proto.CodeSealed
	case m.config.Mirror != nil:
		return proto.CodeMirrored
	}
	return ""
}

func (m *model) publish(p proto.Publish, copied bool) proto.Receipt {
	if m.hasLetter(p.Postmark) {
		return proto.Receipt{Duplicate: true}
	}
	if original, seen := m.ids[p.ID]; seen && m.closed() == "" {
		return proto.Receipt{Seq: original.Seq, Duplicate: true}
	}
	total, code := m.judgePublish(&p, nil, copied)
	if code = cmp.Or(m.closed(), code); code != "" {
		return proto.Receipt{Err: refusal(code)}
	}
	return proto.Receipt{Seq: m.accept(p), Total: total}
}

func (m *model) publishTogether(all []proto.Publish) (receipts []proto.Receipt) {
	code := m.closed()
	if !m.config.AllowAtomic {
		code = cmp.Or(code, proto.CodeAtomicDisabled)
	} else if all[len(all)-1].More {
		code = cmp.Or(code, proto.CodeBadRequest)
	}
	var earlier []proto.Stored
	for i := 0; i < len(all) && code == ""; i++ {
		p, total := &all[i], ""
		_, seen := m.ids[p.ID]
		if seen || m.hasLetter(p.Postmark) || p.ID != "" && slices.ContainsFunc(earlier, func(s proto.Stored) bool { return s.Message.ID == p.ID }) {
			code = proto.CodeAtomicDuplicate
		} else {
			total, code = m.judgePublish(p, earlier, false)
		}
		earlier, receipts = append(earlier, proto.Stored{Message: p.Message}), append(receipts, proto.Receipt{Total: total})
	}
	if code != "" {
		return slices.Repeat([]proto.Receipt{{Err: refusal(code)}}, len(all))
	}
	for i, p := range all {
		receipts[i].Seq = m.accept(p)
	}
	return receipts
}

// judgePublish completes p's message, given those that are to be stored with it.
func (m *model) judgePublish(p *proto.Publish, earlier []proto.Stored, copied bool) (total string, code proto.Code) {
	if p.Delay > 0 {
		p.NotBefore = later(m.now, p.Delay)
	}
	before := slices.Concat(m.messages, earlier)
	if p.Increment != "" {
		sum, _ := strconv.Atoi(p.Increment)
		for _, s := range slices.Backward(before) {
			if previous := 0; s.Message.Subject == p.Subject {
				_, _ = fmt.Sscanf(string(s.Message.Body), `{"val":"%d"}`, &previous) // counters alone write there
				sum += previous
				break
			}
		}
		total = strconv.Itoa(sum)
		p.Body = fmt.Appendf(nil, `{"val":%q}`, total)
	}
	return total, cmp.Or(m.forbidden(p, earlier), m.unmet(p, earlier), m.futile(p, copied), m.unfit(p, m.withinSubjectLimit(before)))
}

func (m *model) forbidden(p *proto.Publish, earlier []proto.Stored) proto.Code {
	rollsUpItsOwn := slices.ContainsFunc(earlier, func(s proto.Stored) bool { return p.Rollup == proto.RollupAll || s.Message.Subject == p.Subject })
	switch c := m.config; {
	case p.Increment != "" && !c.Counters:
		return proto.CodeCountersDisabled
	case p.Increment == "" && c.Counters:
		return proto.CodeIncrementMissing
	case p.TTL != 0 && !c.AllowTTL:
		return proto.CodeTTLDisabled
	case (p.FireAt != 0 || p.Cancels != "") && !c.AllowSchedules:
		return proto.CodeSchedulesDisabled
	case p.Rollup != proto.RollupNone && (!c.AllowRollup || c.DenyPurge || rollsUpItsOwn):
		return proto.CodeRollupDenied
	case p.Cancels != "" && m.lastUnder(p.Cancels) != 0 && m.schedules[m.lastUnder(p.Cancels)] == 0:
		return proto.CodeNotASchedule
	}
	return ""
}

func (m *model) lastUnder(pattern string) (seq uint64) {
	for _, s := range m.matching(subject.Filter{pattern}) {
		seq = s.Seq
	}
	return seq
}

func (m *model) unmet(p *proto.Publish, earlier []proto.Stored) proto.Code {
	pattern := cmp.Or(p.ExpectSubject, p.Subject)
	switch {
	case p.ExpectSubjectSeq != nil && slices.ContainsFunc(earlier, func(s proto.Stored) bool { return subject.Match(pattern, s.Message.Subject) }):
		return proto.CodeAtomicExpectation
	case p.ExpectSubjectSeq != nil && *p.ExpectSubjectSeq != m.lastUnder(pattern), p.ExpectLastSeq != nil && *p.ExpectLastSeq != m.last.Seq:
		return proto.CodeWrongLastSequence
	case len(earlier) > 0 && (p.ExpectLastSeq != nil || p.ExpectLastID != ""):
		return proto.CodeAtomicExpectation
	case p.ExpectLastID != "" && p.ExpectLastID != m.lastID:
		return proto.CodeWrongLastID
	}
	return ""
}

// futile refuses what no consumer could get. A copy's publisher can no longer be told.
func (m *model) futile(p *proto.Publish, copied bool) proto.Code {
	matched := slices.ContainsFunc(slices.Collect(maps.Values(m.consumers)), func(c *modelConsumer) bool { return c.config.Filters.Match(p.Subject) })
	goneByThen := func(life time.Duration) bool { return life > 0 && p.NotBefore-m.now >= int64(life) }
	switch {
	case p.Postmark.Sender != "" && m.config.Retention == proto.RetainInterest && !matched:
		return proto.CodeConsumerNotFound
	case !copied && p.TTL != proto.Forever && (goneByThen(p.TTL) || goneByThen(m.config.MaxAge)):
		return proto.CodeBadRequest
	}
	return ""
}

func (m *model) unfit(p *proto.Publish, before []proto.Stored) proto.Code {
	s := proto.Stored{Message: p.Message}
	with := m.withinSubjectLimit(append(slices.Clone(before), s))
	switch c := m.config; {
	case c.MaxMessageSize > 0 && uint64(len(p.Header)+len(p.Body)) > c.MaxMessageSize:
		return proto.CodeMessageTooLarge
	case m.overLimit([]proto.Stored{s}) != "":
		return proto.CodeMaxBytes
	case c.DiscardNewPerSubject && len(with) == len(before) && p.Rollup == proto.RollupNone:
		return proto.CodeMaxPerSubject
	case !c.DiscardNew:
	case c.MaxMessages > 0 && uint64(len(with)) > max(c.MaxMessages, uint64(len(m.messages))):
		return proto.CodeMaxMessages
	case c.MaxBytes > 0 && m.bytes(with) > max(c.MaxBytes, m.bytes(m.messages)):
		return proto.CodeMaxBytes
	}
	return ""
}

func (m *model) accept(p proto.Publish) (seq uint64) {
	m.store(p, m.last.Seq+1, m.now)
	if m.lastID = p.ID; p.ID != "" && m.config.DuplicateWindow > 0 {
		m.ids[p.ID] = m.last
	}
	if p.Postmark.Sender != "" {
		m.postmarks[p.Postmark] = true
	}
	return m.last.Seq
}

func (m *model) store(p proto.Publish, seq uint64, time int64) {
	m.last = proto.Stored{Seq: seq, Time: time, Message: p.Message}
	m.removeIf(func(s proto.Stored) bool {
		return p.Rollup == proto.RollupAll || p.Rollup == proto.RollupSubject && s.Message.Subject == p.Subject || s.Message.Subject == p.Cancels
	})
	m.messages = append(m.messages, m.last)
	if p.NotBefore > m.now {
		m.delayed[seq] = true
	}
	if p.FireAt != 0 {
		m.schedules[seq] = p.FireAt
	}
	for _, c := range m.consumers {
		switch {
		case seq <= c.passed || !c.config.Filters.Match(p.Subject):
		case m.hiddenFrom(c, seq):
			c.duties[seq] = &duty{phase: notDue}
		default:
			c.duties[seq] = new(duty)
		}
	}
	m.tidy()
}
