package state

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store"
)

// remove is the way out for every single message, so that no consumer is left
// tracking it.
func (m *Machine) remove(seq uint64) bool {
	ref, ok := m.store.Remove(seq)
	if ok {
		m.forget(ref)
	}
	return ok
}

func (m *Machine) forget(ref store.Ref) {
	m.countSubject(ref.Subject)
	m.meter.removed(1, milliseconds(ref.Time), m.now)
	for _, c := range m.interestedIn(ref.Subject) {
		m.forgetFor(c, ref)
	}
	m.dropLetters(ref.Seq)
	m.delays.remove(ref.Seq)
	m.lives.remove(ref.Seq)
	m.schedules.remove(ref.Seq)
	m.hidden.Remove(ref.Seq)
	m.immortal.Remove(ref.Seq)
	m.markers.Remove(ref.Seq)
}

func (m *Machine) forgetFor(c *consumer, ref store.Ref) {
	if m.withdraw(c, ref); c.lanes != nil {
		m.stir(c)
	}
	switch seq := ref.Seq; {
	case m.awaits(c, seq):
		m.setDelayed(c, c.delayed-1)
	case m.hides(c, seq):
		m.untrack(c, seq) // a member may hold it
	case seq >= c.Next || c.backlog.CheckedRemove(seq) || c.lines.waits(seq):
		c.unread--
		m.leaveLine(c, seq)
	default:
		m.untrack(c, seq)
	}
}

// removeSubject removes the messages before a sequence that have exactly this subject.
func (m *Machine) removeSubject(subj string, before uint64) {
	for oldest, ok := m.store.OldestOf(subj); ok && oldest.Seq < before; oldest, ok = m.store.OldestOf(subj) {
		m.remove(oldest.Seq)
	}
}

func (m *Machine) removeMatches(filter subject.Filter, before, most uint64) (removed uint64) {
	for ref := range m.store.Scan(0, filter) {
		if removed == most || ref.Seq >= before {
			break
		}
		m.remove(ref.Seq)
		removed++
	}
	return removed
}

func (m *Machine) trimSubject(subj string) {
	for m.config.MaxPerSubject > 0 && m.store.SubjectCount(subj) > m.config.MaxPerSubject {
		if oldest, _ := m.store.OldestOf(subj); !m.remove(oldest.Seq) {
			return
		}
	}
}

func (m *Machine) trimSubjects() {
	var over []string
	for s := range m.store.Subjects(nil) {
		if forwards := m.config.Queue != nil && strings.HasPrefix(s.Subject, proto.ForwardPrefix); exceeds(s.Count, m.config.MaxPerSubject) && !forwards {
			over = append(over, s.Subject)
		}
	}
	for _, subj := range over {
		m.trimSubject(subj)
	}
}

// trimStream drops nothing under DiscardNew, though a marker or a lowered limit may
// leave such a stream over its limits.
func (m *Machine) trimStream() {
	if m.config.DiscardNew {
		return
	}
	for exceeds(m.store.Totals().Messages, m.config.MaxMessages) || exceeds(m.bytes(), m.config.MaxBytes) {
		if !m.remove(m.store.Totals().FirstSeq) {
			return
		}
	}
}

// release applies the retention policy to a message that a consumer has finished with.
func (m *Machine) release(seq uint64) {
	switch m.config.Retention {
	case proto.RetainWorkQueue:
		m.retire(seq, m.remove)
	case proto.RetainInterest:
		if ref, ok := m.store.Ref(seq); ok && !m.needed(ref) {
			m.remove(seq)
		}
	case proto.RetainLimits:
	}
}

func (m *Machine) needed(ref store.Ref) bool {
	return m.outbox.holds(ref.Seq) || slices.ContainsFunc(m.interestedIn(ref.Subject), func(c *consumer) bool { return m.needs(c, ref.Seq) })
}

// sweep removes, under interest retention, the matches that nobody needs any more.
func (m *Machine) sweep(filter subject.Filter) {
	if m.config.Retention != proto.RetainInterest || m.restoring {
		return
	}
	for ref := range m.store.Scan(0, filter) {
		if !m.needed(ref) {
			m.remove(ref.Seq)
		}
	}
}

func (m *Machine) removeOnRequest(r *proto.Remove) *proto.Error {
	if m.config.Sealed {
		return errSealed
	}
	if m.config.DenyDelete {
		return proto.Errorf(proto.CodeDeleteDenied, "message delete not permitted")
	}
	remove := m.store.Remove
	if r.Erase {
		remove = m.store.Erase
	}
	ref, ok := remove(r.Seq)
	if !ok {
		return errMessageNotFound
	}
	m.forget(ref)
	return nil
}

var errMessageNotFound = proto.Errorf(proto.CodeMessageNotFound, "no message found")

func (m *Machine) checkPurge() *proto.Error {
	switch {
	case m.config.Sealed:
		return errSealed
	case m.config.DenyPurge:
		return proto.Errorf(proto.CodePurgeDenied, "stream purge not permitted")
	}
	return nil
}

func (m *Machine) purge(p *proto.Purge) (purged uint64, err *proto.Error) {
	if err := m.checkPurge(); err != nil {
		return 0, err
	}
	if *p == (proto.Purge{}) {
		return m.purgeAll(), nil
	}
	filter := subject.FilterOf(p.Filter)
	most := uint64(math.MaxUint64)
	if p.Keep > 0 {
		matches := m.store.Count(0, filter)
		most = matches - min(p.Keep, matches)
	}
	return m.removeMatches(filter, cmp.Or(p.Before, math.MaxUint64), most), nil
}

func (m *Machine) purgeAll() (purged uint64) {
	totals := m.store.Totals()
	m.store.Clear()
	m.meter.removed(totals.Messages, m.meter.Births, m.now)
	m.usage.subjects, m.usage.nameBytes = 0, 0
	m.delays, m.lives, m.schedules = newTimetable(), newTimetable(), newTimetable()
	m.hidden, m.immortal, m.markers = seqSet{}, seqSet{}, seqSet{}
	m.outbox.clear()
	for _, c := range m.consumers {
		m.skipAll(c)
	}
	return totals.Messages
}

// skipAll has a consumer finish with every message that is stored.
func (m *Machine) skipAll(c *consumer) {
	m.untrackAll(c)
	c.unread, m.leasing.LastDue = 0, 0
	c.Next = max(c.Next, m.store.Totals().LastSeq+1)
	c.LastSeq = c.Next - 1
	m.stir(c)
}
