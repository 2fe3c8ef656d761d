package state

import (
	"cmp"
	"errors"
	"iter"
	"maps"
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

// ConsumerNames returns every consumer's name, in order.
func (m *Machine) ConsumerNames() []string { return slices.Sorted(maps.Keys(m.consumers)) }

// ListedConsumers is ConsumerNames without the relays.
func (m *Machine) ListedConsumers() []string {
	return slices.DeleteFunc(m.ConsumerNames(), func(name string) bool { return m.consumers[name].Config.Relay })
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

// Delivered returns how far a consumer has delivered, and whether there is one.
func (m *Machine) Delivered(name string) (proto.Position, bool) {
	c := m.consumers[name]
	if c == nil {
		return proto.Position{}, false
	}
	return proto.Position{Consumer: c.Deliveries, Stream: c.LastSeq, Time: c.LastDelivery}, true
}

// ConsumerConfig returns nil if there is no such consumer. The result must not be modified.
func (m *Machine) ConsumerConfig(name string) *proto.ConsumerConfig {
	if c := m.consumers[name]; c != nil {
		return c.shown
	}
	return nil
}

// ConsumerInfo describes a consumer, but for its group and its waiting pulls.
// It returns nil if there is none.
func (m *Machine) ConsumerInfo(name string) *proto.ConsumerInfo {
	c := m.consumers[name]
	if c == nil {
		return nil
	}
	delivered, _ := m.Delivered(name)
	dead := int(m.outbox.of(name).count())
	return &proto.ConsumerInfo{
		Config: c.Config, Created: c.Created, Delivered: delivered, AckFloor: m.ackFloor(c),
		AckPending: c.pending.Len() + dead, Redelivered: c.redelivered, Pending: c.unread, Delayed: c.delayed, DeadLetters: dead,
	}
}

// ackFloor is the place up to which nothing awaits a delivery, a verdict or the outbox.
func (m *Machine) ackFloor(c *consumer) proto.Position {
	floor := proto.Position{Consumer: c.Deliveries, Stream: c.LastSeq, Time: c.LastAck}
	below := func(seq uint64) { floor.Stream = min(floor.Stream, seq-1) }
	for _, set := range [...]*seqSet{&c.backlog, m.outbox.of(c.Config.Name)} {
		if !set.IsEmpty() {
			below(set.Minimum())
		}
	}
	for seq := range c.lines.keyOf {
		below(seq)
	}
	if c.delayed > 0 {
		for seq := range m.within(&m.delays.seqs, c.From, c.Config.Filters) {
			below(seq)
			break
		}
	}
	// The lowest need not have gone out first: it may have been delayed, or in line.
	c.pending.Scan(func(seq uint64, a attempt) bool {
		floor.Consumer = min(floor.Consumer, a.first-1)
		below(seq)
		return true
	})
	if floor.Consumer == 0 && c.Deliveries > 0 && c.From > 0 {
		below(c.From) // until the first ack, it stays where the consumer started
	}
	return floor
}

// Perishable is a consumer with an idle limit.
type Perishable struct {
	Name string
	ID   uint64 // of its assignment; zero if it is ephemeral
	// BusyUntil is its last sign of life in the log, or a later ack deadline: a
	// worker that is still within its time has not gone away.
	BusyUntil int64
}

// Perishables yields the consumers that have an idle limit, in no fixed order.
func (m *Machine) Perishables() iter.Seq[Perishable] {
	return func(yield func(Perishable) bool) {
		for name, c := range m.consumers {
			if c.Config.IdleLimit == 0 || m.restoring {
				continue
			}
			p := Perishable{Name: name, ID: c.ID, BusyUntil: max(c.lastActive(), c.Config.PauseUntil, m.restored)}
			c.pending.Scan(func(_ uint64, a attempt) bool {
				if a.deadline != never {
					p.BusyUntil = max(p.BusyUntil, a.deadline)
				}
				return true
			})
			if !yield(p) {
				return
			}
		}
	}
}
