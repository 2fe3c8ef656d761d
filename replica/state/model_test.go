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
	last      proto.Stored // the last message stored, whatever became of it
	lastID    string
	ids       map[string]proto.Stored
	consumers map[string]*modelConsumer
	gateways  map[string]*modelGateway
	dropped   []string // by the last entry

	delayed   map[uint64]bool
	retired   map[uint64]bool  // gone for consumers, and kept only for the outbox
	outlived  map[uint64]bool  // their TTLs have been dealt with
	schedules map[uint64]int64 // when each fires next
	letters   []*proto.Letter
	lost      uint64                  // letters that went with their messages
	problem   string                  // of the outbox
	postmarks map[proto.Postmark]bool // that were stored
	sources   map[string]proto.SourceState
}

type modelGateway struct {
	last    uint64
	idle    time.Duration
	results map[uint64]*proto.BatchResult
}

func newModel() *model {
	return &model{
		ids: map[string]proto.Stored{}, consumers: map[string]*modelConsumer{}, gateways: map[string]*modelGateway{},
		delayed: map[uint64]bool{}, retired: map[uint64]bool{}, outlived: map[uint64]bool{}, schedules: map[uint64]int64{},
		postmarks: map[proto.Postmark]bool{}, sources: map[string]proto.SourceState{},
	}
}

func refusal(code proto.Code) *proto.Error { return &proto.Error{Code: code} }

// later saturates, where int64 would wrap.
func later(t int64, d time.Duration) int64 {
	return int64(min(uint64(t)+uint64(d), math.MaxInt64))
}

// advance is the first part of an entry: its time, and its deliveries. A plan
// may list more messages than were sent, by consumer: those that are to wait for their keys.
func (m *model) advance(e *proto.Entry, sent map[string][]proto.Delivery) {
	now := max(m.now, e.Time)
	for name, g := range m.gateways {
		if g.idle += min(time.Duration(now-m.now), time.Minute); g.idle > 10*time.Minute {
			delete(m.gateways, name)
		}
	}
	m.now, m.dropped = now, nil
	for _, d := range e.Deliveries {
		c := m.consumers[d.Consumer]
		c.passed = max(c.passed, slices.Max(d.Seqs))
		for _, delivery := range sent[d.Consumer] {
			if c.deliver(delivery.Seq, m.now); c.config.Ack == proto.AckNone {
				m.settle(c, delivery.Seq)
			}
		}
	}
}

// finish is the rest. It takes the assignment that the entry's definition was made from.
func (m *model) finish(e *proto.Entry, a *proto.Assignment) (results []*proto.BatchResult, refusals []proto.Code) {
	m.tidy()
	for _, f := range e.Firings {
		m.fire(f)
	}
	m.expireMessages()
	m.endDelays()
	m.expireDeliveries()
	m.expireIDs()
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
	m.removeIf(func(s proto.Stored) bool { return m.config.Retention == proto.RetainInterest && !m.wanted(s.Seq) })
	m.messages = m.withinSubjectLimit(m.messages)
	for !m.config.DiscardNew && m.overLimit(m.messages) != "" {
		m.messages = m.messages[1:]
	}
	for _, c := range m.consumers {
		maps.DeleteFunc(c.duties, func(seq uint64, _ *duty) bool { return m.find(seq) == nil })
	}
	maps.DeleteFunc(m.delayed, func(seq uint64, _ bool) bool { return m.find(seq) == nil })
	maps.DeleteFunc(m.schedules, func(seq uint64, _ int64) bool { return m.find(seq) == nil })
	had := len(m.letters)
	m.letters = slices.DeleteFunc(m.letters, func(l *proto.Letter) bool { return m.find(l.Seq) == nil })
	if m.lost += uint64(had - len(m.letters)); len(m.letters) == 0 {
		m.problem = ""
	}
}

func (m *model) remove(seq uint64) bool {
	defer m.tidy()
	return m.removeIf(func(s proto.Stored) bool { return s.Seq == seq }) > 0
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
	return m.inOutbox(seq)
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
		m.judge(c, ack)
		m.expireDeliveries()
		m.tidy()
	}
	result.Receipts = m.publishAll(b.Publishes)
	for b.Refused != nil && len(result.Receipts) < b.Refused.Publishes {
		result.Receipts = append(result.Receipts, proto.Receipt{Err: b.Refused.Err})
	}
	if b.Refused != nil && b.Refused.Command {
		result.Err = b.Refused.Err
	}
	if b.Command != nil {
		m.command(b.Command, result)
		m.tidy()
	}
	return result
}

func (m *model) command(c *proto.Command, result *proto.BatchResult) {
	switch {
	case m.config.Sealed && (c.Purge != nil || c.Remove != nil || c.Redrive != nil):
		result.Err = refusal(proto.CodeSealed)
	case c.Purge != nil && m.config.DenyPurge:
		result.Err = refusal(proto.CodePurgeDenied)
	case c.Purge != nil:
		result.Purged = m.purge(*c.Purge)
	case (c.Remove != nil || c.Redrive != nil) && m.config.DenyDelete:
		result.Err = refusal(proto.CodeDeleteDenied)
	case c.Remove != nil:
		if !m.remove(c.Remove.Seq) {
			result.Err = refusal(proto.CodeMessageNotFound)
		}
	case c.PutEphemeral != nil:
		result.Consumer, result.Err = m.putEphemeral(*c.PutEphemeral)
	case c.Redrive != nil:
		result.Redriven = m.redrive(c.Redrive)
	case c.Posted != nil:
		m.posted(c.Posted)
	case c.Ingest != nil:
		result.Err = m.ingest(c.Ingest)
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
		Messages: uint64(len(m.messages)), Bytes: m.bytes(m.messages), Delayed: uint64(len(m.delayed)),
		LastSeq: m.last.Seq, LastTime: m.last.Time, Subjects: map[string]uint64{},
		Outbox: proto.OutboxState{Letters: len(m.letters), Problem: m.problem, Dropped: m.lost},
	}
	for _, c := range m.consumers {
		if !c.config.Relay {
			s.Consumers++
		}
	}
	for _, origin := range m.config.Origins() {
		s.Sources = append(s.Sources, m.sources[origin.Key()])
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

func (m *model) scan(s proto.Scan) *proto.Run {
	run, found := new(proto.Run), m.matching(s.Filter)
	if s.LastPerSubject {
		run.UpTo = min(cmp.Or(s.UpTo, m.last.Seq), m.last.Seq)
		if i := slices.IndexFunc(m.messages, func(stored proto.Stored) bool { return stored.Time > s.UpToTime }); s.UpToTime != 0 && i >= 0 {
			run.UpTo = m.messages[i].Seq - 1
		}
		lasts := map[string]uint64{}
		for _, stored := range found {
			if stored.Seq <= run.UpTo {
				lasts[stored.Message.Subject] = stored.Seq
			}
		}
		found = slices.DeleteFunc(found, func(stored proto.Stored) bool { return lasts[stored.Message.Subject] != stored.Seq })
	}
	size := 0
	for _, stored := range found {
		switch {
		case stored.Seq < s.From || stored.Time < s.FromTime:
		case s.Limit > 0 && len(run.Messages) == s.Limit || s.MaxBytes > 0 && size >= s.MaxBytes:
			run.Pending++
		default:
			run.Messages, size = append(run.Messages, stored), size+stored.Message.Size()
		}
	}
	return run
}
