package state

import (
	"cmp"
	"errors"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Err reports a failure of the store. What was read since it cannot be trusted.
func (m *Machine) Err() error { return m.store.Err() }

// Info describes the stream, but for its group and the time of its creation.
func (m *Machine) Info(options proto.InfoOptions) *proto.StreamInfo {
	totals := m.store.Totals()
	s := proto.StreamState{
		Messages: totals.Messages, Bytes: m.bytes(),
		FirstSeq: totals.FirstSeq, FirstTime: totals.FirstTime, LastSeq: totals.LastSeq, LastTime: totals.LastTime,
		NumSubjects: totals.Subjects, Consumers: len(m.consumers) - m.usage.relays,
		Delayed: uint64(m.delays.size), Outbox: m.outbox.state(), Sources: slices.Clone(m.sources),
	}
	if totals.Messages > 0 {
		s.NumDeleted = totals.LastSeq - totals.FirstSeq + 1 - totals.Messages
	}
	if options.Deleted {
		for seq := range m.store.Deleted() {
			if s.Deleted = append(s.Deleted, seq); len(s.Deleted) == proto.MaxListed {
				break
			}
		}
	}
	if options.SubjectFilter != "" {
		s.Subjects, s.SubjectsMatched = m.countSubjects(options.SubjectFilter, options.SubjectOffset)
	}
	return &proto.StreamInfo{Config: m.config, State: s}
}

// Contents returns a report that has only the counts.
func (m *Machine) Contents() *proto.ReplicaReport {
	return &proto.ReplicaReport{Messages: m.store.Totals().Messages, Bytes: m.bytes(), Memory: m.config.Memory, Consumers: len(m.consumers) - m.usage.relays}
}

func (m *Machine) countSubjects(pattern string, offset int) (counts map[string]uint64, matched int) {
	all := slices.SortedFunc(m.store.Subjects(subject.Filter{pattern}), func(a, b store.SubjectState) int {
		return cmp.Compare(a.Subject, b.Subject)
	})
	counts = map[string]uint64{}
	for _, s := range Page(all, offset, proto.MaxListed) {
		counts[s.Subject] = s.Count
	}
	return counts, len(all)
}

// Page returns at most limit items from offset on, whatever those numbers are.
func Page[T any](all []T, offset, limit int) []T {
	rest := all[min(max(offset, 0), len(all)):]
	return rest[:min(max(limit, 0), len(rest))]
}

// Lookup finds one message.
func (m *Machine) Lookup(l proto.Lookup) (*proto.Stored, error) {
	if l.Time != 0 {
		l.Seq = m.store.SeqAtTime(l.Time)
	}
	ref, found := store.Ref{Seq: l.Seq}, true
	if l.LastOf != "" {
		ref, found = m.store.Last(subject.Filter{l.LastOf})
	} else if l.NextOf != "" {
		ref, found = m.store.Next(l.Seq, subject.Filter{l.NextOf})
	}
	if !found {
		return nil, errMessageNotFound
	}
	stored, err := m.get(ref.Seq)
	if err != nil {
		return nil, err
	}
	return &stored, nil
}

// lastSeqOf takes a subject as it is spelled, even with a wildcard. It returns zero for none.
func (m *Machine) lastSeqOf(subj string) uint64 {
	if subject.Literal(subj) {
		last, _ := m.store.Last(subject.Filter{subj})
		return last.Seq
	}
	for s := range m.store.Subjects(subject.Filter{subj}) {
		if s.Subject == subj {
			return s.LastSeq
		}
	}
	return 0
}

// lastOf returns nil if the subject has no message.
func (m *Machine) lastOf(subj string) (*proto.Message, error) {
	seq := m.lastSeqOf(subj)
	if seq == 0 {
		return nil, nil
	}
	stored, err := m.get(seq)
	return &stored.Message, err
}

// Damage is the error for a message whose stored bytes fail their checksum.
type Damage struct {
	Public *proto.Error // names no file
	Cause  error
}

func (d *Damage) Error() string { return d.Public.Message + ": " + d.Cause.Error() }

// Unwrap lets proto.AsError find what a client may be told.
func (d *Damage) Unwrap() error { return d.Public }

func (m *Machine) get(seq uint64) (proto.Stored, error) {
	stored, err := m.store.Get(seq)
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = errMessageNotFound
	case errors.Is(err, vfs.ErrDamaged):
		err = &Damage{proto.Errorf(proto.CodeDamaged, "message %d of stream %q is damaged: it fails its checksum", seq, m.config.Name), err}
	}
	return stored, err
}

// Standing returns the events that tell a new leader's watchers what there is to do.
func (m *Machine) Standing() []proto.Event {
	events := []proto.Event{{Kind: proto.LeadBegan, Config: new(m.config)}}
	if m.outbox.byNumber.Len() > 0 {
		events = append(events, proto.Event{Kind: proto.LettersWaiting})
	}
	for _, c := range m.consumers {
		if c.Config.DeliverTo != "" {
			events = append(events, proto.Event{Kind: proto.ConsumerFound, Consumer: c.shown})
		}
	}
	return events
}
