package state_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// model is a stream as the rules describe it. It keeps no counter and no index:
// each answer is worked out afresh, and tidy imposes every limit on everything.
type model struct {
	config    proto.StreamConfig
	revision  uint64
	now       int64
	messages  []proto.Stored
	last      proto.Stored // the last publish accepted, whatever became of it
	ids       map[string]proto.Stored
	consumers map[string]*modelConsumer
	gateways  map[string]*modelGateway
	dropped   []string // by the last entry
}

type modelGateway struct {
	last    uint64
	idle    time.Duration
	results map[uint64]*proto.BatchResult
}

func newModel() *model {
	return &model{ids: map[string]proto.Stored{}, consumers: map[string]*modelConsumer{}, gateways: map[string]*modelGateway{}}
}

func refusal(code proto.Code) *proto.Error { return &proto.Error{Code: code} }

// later saturates, where int64 would wrap.
func later(t int64, d time.Duration) int64 {
	return int64(min(uint64(t)+uint64(d), math.MaxInt64))
}

// advance is the first part of an entry: its time, and its deliveries.
func (m *model) advance(e *proto.Entry) {
	now := max(m.now, e.Time)
	for name, g := range m.gateways {
		if g.idle += min(time.Duration(now-m.now), time.Minute); g.idle > 10*time.Minute {
			delete(m.gateways, name)
		}
	}
	m.now, m.dropped = now, nil
	for _, d := range e.Deliveries {
		m.consumers[d.Consumer].deliver(d.Seqs, m.now)
	}
}

// finish is the rest. It takes the assignment that the entry's definition was made from.
func (m *model) finish(e *proto.Entry, a *proto.Assignment) (results []*proto.BatchResult, refusals []proto.Code) {
	m.tidy()
	for _, name := range e.DropIdle {
		m.dropEphemeral(name)
	}
	if a != nil && a.Revision > m.revision {
		m.adopt(a)
	}
	for _, b := range e.Batches {
		result, refused := m.offer(b)
		results, refusals = append(results, result), append(refusals, refused)
	}
	return results, refusals
}

func (m *model) tidy() {
	c := m.config
	m.removeIf(func(s proto.Stored) bool {
		return c.MaxAge > 0 && later(s.Time, c.MaxAge) <= m.now || c.Retention == proto.RetainInterest && !m.wanted(s.Seq)
	})
	m.messages = m.withinSubjectLimit(m.messages)
	for m.overLimit(m.messages) != "" {
		m.messages = m.messages[1:]
	}
	maps.DeleteFunc(m.ids, func(_ string, s proto.Stored) bool { return later(s.Time, c.DuplicateWindow) <= m.now })
	for _, consumer := range m.consumers {
		maps.DeleteFunc(consumer.duties, func(seq uint64, _ *duty) bool { return m.find(seq) == nil })
		consumer.expire(m.now)
	}
}

func (m *model) removeIf(doomed func(proto.Stored) bool) (removed uint64) {
	before := len(m.messages)
	m.messages = slices.DeleteFunc(m.messages, doomed)
	return uint64(before - len(m.messages))
}

func (m *model) find(seq uint64) *proto.Stored {
	if i := slices.IndexFunc(m.messages, func(s proto.Stored) bool { return s.Seq == seq }); i >= 0 {
		return &m.messages[i]
	}
	return nil
}

func (m *model) matching(filter subject.Filter) []proto.Stored {
	return slices.DeleteFunc(slices.Clone(m.messages), func(s proto.Stored) bool { return !filter.Match(s.Message.Subject) })
}

func (m *model) wanted(seq uint64) bool {
	for _, c := range m.consumers {
		if c.duties[seq] != nil {
			return true
		}
	}
	return false
}

func (m *model) withinSubjectLimit(messages []proto.Stored) (kept []proto.Stored) {
	newer := map[string]uint64{}
	for _, s := range slices.Backward(messages) {
		if m.config.MaxPerSubject == 0 || newer[s.Message.Subject] < m.config.MaxPerSubject {
			kept = append(kept, s)
		}
		newer[s.Message.Subject]++
	}
	slices.Reverse(kept)
	return kept
}

func (m *model) bytes(messages []proto.Stored) (sum uint64) {
	for _, s := range messages {
		overhead := 30
		if m.config.Memory {
			overhead = 16
		} else if len(s.Message.Header) > 0 {
			overhead = 34
		}
		sum += uint64(overhead + s.Message.Size())
	}
	return sum
}

func (m *model) overLimit(messages []proto.Stored) proto.Code {
	switch c := m.config; {
	case c.MaxMessages > 0 && uint64(len(messages)) > c.MaxMessages:
		return proto.CodeMaxMessages
	case c.MaxBytes > 0 && m.bytes(messages) > c.MaxBytes:
		return proto.CodeMaxBytes
	}
	return ""
}

func (m *model) offer(b proto.Batch) (*proto.BatchResult, proto.Code) {
	if m.gateways[b.Session] == nil {
		if b.Number != 1 {
			return nil, proto.CodeSessionExpired
		}
		m.gateways[b.Session] = &modelGateway{results: map[uint64]*proto.BatchResult{}}
	}
	g := m.gateways[b.Session]
	if result := g.results[b.Number]; result != nil {
		return result, ""
	}
	if b.Number != g.last+1 {
		return nil, proto.CodeOutOfOrder
	}
	result := m.perform(b)
	g.last, g.idle, g.results[b.Number] = b.Number, 0, result
	maps.DeleteFunc(g.results, func(number uint64, _ *proto.BatchResult) bool { return number <= b.Confirmed })
	return result, ""
}

func (m *model) perform(b proto.Batch) *proto.BatchResult {
	result := new(proto.BatchResult)
	for i, ack := range b.Acks {
		c := m.consumers[ack.Consumer]
		if c == nil {
			result.Orphans = append(result.Orphans, i)
			continue
		}
		if settled := c.judge(ack, m.now); settled && m.config.Retention == proto.RetainWorkQueue {
			m.removeIf(func(s proto.Stored) bool { return s.Seq == ack.Seq })
		}
		m.tidy()
	}
	for rest := []byte(b.Publishes); len(rest) > 0; {
		var p proto.Publish
		rest, _ = p.DecodeNext(rest)
		result.Receipts = append(result.Receipts, m.publish(p))
	}
	for b.Refused != nil && len(result.Receipts) < b.Refused.Publishes {
		result.Receipts = append(result.Receipts, proto.Receipt{Err: b.Refused.Err})
	}
	if b.Command != nil {
		m.command(b.Command, result)
		m.tidy()
	}
	return result
}

func (m *model) publish(p proto.Publish) proto.Receipt {
	if original, seen := m.ids[p.ID]; seen {
		return proto.Receipt{Seq: original.Seq, Duplicate: true}
	}
	s := proto.Stored{Seq: m.last.Seq + 1, Time: m.now, Message: p.Message}
	if code := cmp.Or(m.unmet(p), m.unfit(s)); code != "" {
		return proto.Receipt{Err: refusal(code)}
	}
	m.messages, m.last = append(m.messages, s), s
	if p.ID != "" {
		m.ids[p.ID] = s
	}
	for _, c := range m.consumers {
		if s.Seq > c.passed && c.config.Filters.Match(p.Subject) {
			c.duties[s.Seq] = new(duty)
		}
	}
	m.tidy()
	return proto.Receipt{Seq: s.Seq}
}

func (m *model) lastUnder(pattern string) (seq uint64) {
	for _, s := range m.matching(subject.Filter{pattern}) {
		seq = s.Seq
	}
	return seq
}

func (m *model) unmet(p proto.Publish) proto.Code {
	switch {
	case p.ExpectSubjectSeq != nil && *p.ExpectSubjectSeq != m.lastUnder(cmp.Or(p.ExpectSubject, p.Subject)),
		p.ExpectLastSeq != nil && *p.ExpectLastSeq != m.last.Seq:
		return proto.CodeWrongLastSequence
	case p.ExpectLastID != "" && p.ExpectLastID != m.last.Message.ID:
		return proto.CodeWrongLastID
	}
	return ""
}

func (m *model) unfit(s proto.Stored) proto.Code {
	with := m.withinSubjectLimit(append(slices.Clone(m.messages), s))
	switch c := m.config; {
	case c.MaxMessageSize > 0 && uint64(len(s.Message.Header)+len(s.Message.Body)) > c.MaxMessageSize:
		return proto.CodeMessageTooLarge
	case m.overLimit([]proto.Stored{s}) != "":
		return proto.CodeMaxBytes
	case c.DiscardNewPerSubject && len(with) == len(m.messages):
		return proto.CodeMaxPerSubject
	case c.DiscardNew:
		return m.overLimit(with)
	}
	return ""
}

func (m *model) command(c *proto.Command, result *proto.BatchResult) {
	switch {
	case c.Purge != nil && m.config.DenyPurge:
		result.Err = refusal(proto.CodePurgeDenied)
	case c.Purge != nil:
		result.Purged = m.purge(*c.Purge)
	case c.Remove != nil && m.config.DenyDelete:
		result.Err = refusal(proto.CodeDeleteDenied)
	case c.Remove != nil:
		if m.removeIf(func(s proto.Stored) bool { return s.Seq == c.Remove.Seq }) == 0 {
			result.Err = refusal(proto.CodeMessageNotFound)
		}
	case c.PutEphemeral != nil:
		result.Consumer, result.Err = m.putEphemeral(c.PutEphemeral)
	case !m.dropEphemeral(c.DropEphemeral):
		result.Err = refusal(proto.CodeConsumerNotFound)
	}
}

func (m *model) purge(p proto.Purge) uint64 {
	if p == (proto.Purge{}) {
		for _, c := range m.consumers {
			c.passed = max(c.passed, m.last.Seq)
			c.delivered.Stream = c.passed
		}
	}
	doomed := map[uint64]bool{}
	matches := m.matching(subject.FilterOf(p.Filter))
	for i, s := range matches {
		doomed[s.Seq] = uint64(len(matches)-i) > p.Keep && (p.Before == 0 || s.Seq < p.Before)
	}
	return m.removeIf(func(s proto.Stored) bool { return doomed[s.Seq] })
}

func (m *model) state() proto.StreamState {
	s := proto.StreamState{
		Messages: uint64(len(m.messages)), Bytes: m.bytes(m.messages), Consumers: len(m.consumers),
		LastSeq: m.last.Seq, LastTime: m.last.Time, Subjects: map[string]uint64{},
	}
	if len(m.messages) > 0 {
		s.FirstSeq, s.FirstTime = m.messages[0].Seq, m.messages[0].Time
	} else if s.LastSeq > 0 {
		s.FirstSeq = s.LastSeq + 1
	}
	for seq := max(s.FirstSeq, 1); seq <= s.LastSeq; seq++ {
		if stored := m.find(seq); stored != nil {
			s.Subjects[stored.Message.Subject]++
		} else {
			s.Deleted = append(s.Deleted, seq)
		}
	}
	s.NumDeleted, s.NumSubjects, s.SubjectsMatched = uint64(len(s.Deleted)), len(s.Subjects), len(s.Subjects)
	return s
}

// nextDue is when a message or a delivery next expires, or the last id does.
func (m *model) nextDue() int64 {
	due, lastID := int64(math.MaxInt64), int64(0)
	for _, s := range m.ids {
		lastID = max(lastID, later(s.Time, m.config.DuplicateWindow))
	}
	if lastID > 0 {
		due = lastID
	}
	if m.config.MaxAge > 0 && len(m.messages) > 0 {
		due = min(due, later(m.messages[0].Time, m.config.MaxAge))
	}
	for _, c := range m.consumers {
		for _, seq := range c.inPhase(out) {
			due = min(due, c.duties[seq].deadline)
		}
	}
	return due
}
