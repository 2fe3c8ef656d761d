package state_test

import (
	"cmp"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// This part of the model moves messages between streams: out through the outbox,
// and in as letters and copies.

func (m *model) inOutbox(seq uint64) bool {
	return slices.ContainsFunc(m.letters, func(l *proto.Letter) bool { return l.Seq == seq })
}

func (m *model) letter(consumer string, seq uint64) *proto.Letter {
	if i := slices.IndexFunc(m.letters, func(l *proto.Letter) bool { return l.Consumer == consumer && l.Seq == seq }); i >= 0 {
		return m.letters[i]
	}
	return nil
}

func (m *model) post(l proto.Letter) (added bool) {
	if l.Time = m.now; m.letter(l.Consumer, l.Seq) != nil {
		return false
	}
	m.letters = append(m.letters, &l)
	m.readdress(l.Consumer, l.Prefix)
	return true
}

func (m *model) readdress(consumer, prefix string) {
	for _, l := range m.letters {
		if l.Consumer == consumer {
			l.Prefix = prefix
		}
	}
}

// bury turns a duty into a dead letter.
func (m *model) bury(c *modelConsumer, seq uint64, reason proto.LetterReason) {
	deliveries := uint64(len(c.duties[seq].sentAs))
	if c.duties[seq].phase == givenUp {
		deliveries = c.config.MaxDeliver // a count for each would cost too much to keep
	}
	delete(c.duties, seq)
	m.post(proto.Letter{Seq: seq, Reason: reason, Consumer: c.config.Name, Prefix: c.config.DeadLetter, Deliveries: deliveries})
}

// retire removes a message, or only hides it if the outbox still needs it.
func (m *model) retire(seq uint64, remove func(uint64) bool) {
	if !m.inOutbox(seq) {
		remove(seq)
		return
	}
	m.retired[seq] = true
	delete(m.delayed, seq)
	delete(m.schedules, seq)
	for _, c := range m.consumers {
		if !c.config.Relay {
			delete(c.duties, seq)
		}
	}
}

func (m *model) redrive(seqs []uint64) (added uint64) {
	for _, seq := range seqs {
		if m.find(seq) != nil && !m.retired[seq] && m.post(proto.Letter{Seq: seq, Reason: proto.Redriven}) {
			added++
		}
	}
	return added
}

func (m *model) posted(p *proto.Posted) {
	for _, number := range p.Numbers {
		i := slices.IndexFunc(m.letters, func(l *proto.Letter) bool { return l.Number == number })
		if i < 0 {
			continue
		}
		l := m.letters[i]
		switch m.letters = slices.Delete(m.letters, i, i+1); {
		case l.Reason == proto.Redriven && !m.config.Sealed:
			m.retire(l.Seq, m.remove)
		case m.retired[l.Seq]:
			m.retire(l.Seq, m.expire)
		case m.config.Retention == proto.RetainWorkQueue:
			m.retire(l.Seq, m.remove)
		}
		m.tidy()
	}
	m.problem = p.Problem
}

// hasLetter takes a number below any floor that came with a stored letter for a repeat.
func (m *model) hasLetter(mark proto.Postmark) bool {
	for stored := range m.postmarks {
		if stored.Sender == mark.Sender && (mark.Number == stored.Number || mark.Number < stored.Floor) {
			return true
		}
	}
	return false
}

func (m *model) followSources() {
	old := m.sources
	m.sources = map[string]proto.SourceState{}
	for _, origin := range m.config.Origins() {
		m.sources[origin.Key()] = cmp.Or(old[origin.Key()], proto.SourceState{Key: origin.Key()})
	}
}

// reached is the last sequence of an origin that need not be copied.
func (m *model) reached(source string, origin proto.StreamID) (seq uint64) {
	if s := m.sources[source]; s.Origin == 0 || s.Origin == origin {
		seq = s.Seq
	}
	if m.config.Mirror != nil {
		return max(seq, m.last.Seq)
	}
	return seq
}

func (m *model) ingest(in *proto.Ingest) *proto.Error {
	s, known := m.sources[in.Source]
	if !known || len(in.Copies) > 0 && (in.Origin < s.Origin || in.After > m.reached(in.Source, in.Origin)) {
		return refusal(proto.CodeConflict)
	}
	for _, c := range in.Copies {
		if c.Seq <= m.reached(in.Source, in.Origin) {
			continue
		}
		if err := m.copy(c); err != nil {
			return err
		}
		s.Origin, s.Seq = in.Origin, c.Seq
		m.sources[in.Source] = s
	}
	if worked := s.Problem == nil && s.Contact != 0; in.Problem == nil || worked {
		s.Contact = m.now
	}
	s.Lag, s.Problem = in.Lag, in.Problem
	m.sources[in.Source] = s
	return nil
}

func (m *model) copy(c proto.Copy) *proto.Error {
	if m.closed() != proto.CodeMirrored {
		return m.publish(c.Publish, true).Err
	}
	if _, code := m.judgePublish(&c.Publish, nil, true); code != "" {
		return refusal(code)
	}
	m.store(c.Publish, c.Seq, c.Time)
	return nil
}
