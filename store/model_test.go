package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// model is the obvious store, to which the real one is compared.
type model struct {
	live     []proto.Stored
	lastSeq  uint64
	lastTime int64
}

func (m model) clone() model {
	m.live = slices.Clone(m.live)
	return m
}

func (m *model) skip(time int64) uint64 {
	m.lastSeq, m.lastTime = m.lastSeq+1, max(time, m.lastTime)
	return m.lastSeq
}

func (m *model) append(msg proto.Message, time int64) uint64 {
	seq := m.skip(time)
	m.live = append(m.live, proto.Stored{Seq: seq, Time: m.lastTime, Message: msg})
	return seq
}

func (m *model) find(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(m.live, seq, func(s proto.Stored, seq uint64) int { return cmp.Compare(s.Seq, seq) })
}

func (m *model) ref(seq uint64) (Ref, bool) {
	if i, ok := m.find(seq); ok {
		return refOf(&m.live[i]), true
	}
	return Ref{}, false
}

func (m *model) remove(seq uint64) (Ref, bool) {
	ref, _ := m.ref(seq)
	i, ok := m.find(seq)
	if ok {
		m.live = slices.Delete(m.live, i, i+1)
	}
	return ref, ok
}

func refOf(s *proto.Stored) Ref {
	m := &s.Message
	return Ref{Seq: s.Seq, Time: s.Time, Subject: m.Subject, Size: uint32(m.Size()), HasHeader: len(m.Header) > 0}
}

func (m *model) scan(from uint64, f subject.Filter) (refs []Ref) {
	for i := range m.live {
		if s := &m.live[i]; s.Seq >= from && f.Match(s.Message.Subject) {
			refs = append(refs, refOf(s))
		}
	}
	return refs
}

func (m *model) subjects(f subject.Filter) []SubjectState {
	states := make(map[string]SubjectState)
	for _, ref := range m.scan(0, f) {
		states[ref.Subject] = SubjectState{ref.Subject, states[ref.Subject].Count + 1, ref.Seq}
	}
	return slices.SortedFunc(maps.Values(states), bySubject)
}

func bySubject(a, b SubjectState) int { return cmp.Compare(a.Subject, b.Subject) }

func (m *model) totals() Totals {
	t := Totals{Messages: uint64(len(m.live)), LastSeq: m.lastSeq, LastTime: m.lastTime, Subjects: len(m.subjects(nil))}
	for _, ref := range m.scan(0, nil) {
		t.Size += uint64(ref.Size)
		if ref.HasHeader {
			t.WithHeader++
		}
	}
	if len(m.live) > 0 {
		t.FirstSeq, t.FirstTime = m.live[0].Seq, m.live[0].Time
	} else if m.lastSeq > 0 {
		t.FirstSeq = m.lastSeq + 1
	}
	return t
}

func (m *model) deleted() (gaps []uint64) {
	for seq := max(m.totals().FirstSeq, 1); seq <= m.lastSeq; seq++ {
		if _, ok := m.find(seq); !ok {
			gaps = append(gaps, seq)
		}
	}
	return gaps
}

func (m *model) seqAtTime(time int64) uint64 {
	for _, s := range m.live {
		if s.Time >= time {
			return s.Seq
		}
	}
	return m.lastSeq + 1
}

func (m *model) image() image {
	return image{Totals: m.totals(), Messages: append([]proto.Stored(nil), m.live...), Subjects: m.subjects(nil)}
}
