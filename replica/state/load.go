package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
)

func decodeSaved(encoded []byte) (*Saved, error) {
	s := new(Saved)
	var err error
	if len(encoded) > 0 {
		err = proto.Decode(encoded, s)
	}
	// The version is encoded first, and explains a failure to decode the rest.
	if s.Version > proto.SemanticsVersion {
		return nil, fmt.Errorf("the stream's state was %w: semantics version %d", proto.ErrNewerFormat, s.Version)
	}
	if err == nil && (hasNil(s.Sessions) || hasNil(s.Senders) || hasNil(s.Groups) || s.Leasing != nil && slices.Contains(s.Leasing.Receives, nil)) {
		err = errors.New("a session, a sender, a group or a receive is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("decode the stream's state: %w", err)
	}
	return s, nil
}

func hasNil[V any](all map[string]*V) bool {
	return slices.Contains(slices.Collect(maps.Values(all)), nil)
}

// Load makes a machine from a store and the state that was saved with it, which
// is empty for a new stream.
func Load(messages *store.Store, encoded []byte) (*Machine, error) {
	s, err := decodeSaved(encoded)
	if err != nil {
		return nil, err
	}
	m := &Machine{
		store: messages, version: max(s.Version, 1), config: s.Config, revision: s.Revision, now: s.Now,
		restoring: s.Config.Restoring(), restored: s.Restored, bounds: statedBounds,
		lastID: s.LastID, sessions: s.Sessions.clone(), consumers: map[string]*consumer{},
		deadlines: btree.NewBTreeGOptions(deadline.before, btree.Options{NoLocks: true, Degree: churnDegree}),
		pauses:    btree.NewBTreeGOptions(deadline.before, btree.Options{NoLocks: true}),
		delays:    s.Delays.value(), lives: s.Lives.value(), schedules: s.Schedules.value(),
		hidden: s.Hidden.value(), immortal: s.Immortal.value(), markers: s.Markers.value(),
		outbox: outbox{last: s.LastLetter, dropped: s.DroppedLetters, problem: s.OutboxProblem}, senders: s.Senders.clone(), sources: s.Sources,
		members: map[proto.MemberKey]*member{}, groups: cloneGroups(s.Groups), closed: s.Closed, leasing: s.Leasing.value(),
		meter: s.Meter,
	}
	messages.SetCompression(m.config.Compress)
	for subject := range messages.Subjects(nil) {
		m.usage.subjects++
		m.usage.nameBytes += len(subject.Subject)
	}
	if err := m.load(s); err != nil {
		return nil, fmt.Errorf("decode the stream's state: %w", err)
	}
	m.takeOutcome()
	return m, nil
}

func (m *Machine) load(s *Saved) error {
	m.seen.queue = make(idQueue, 0, len(s.Seen))
	for id, err := range idQueue(s.Seen).all() {
		if err != nil {
			return err
		}
		m.seen.add(id)
	}
	for _, l := range s.letters() {
		if _, repeated := m.outbox.byNumber.Get(l.Number); repeated || !m.outbox.add(l) {
			return fmt.Errorf("letter %d is repeated", l.Number)
		}
	}
	if err := m.loadQueue(s); err != nil {
		return err
	}
	for i := range s.Consumers {
		if err := m.loadConsumer(&s.Consumers[i]); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) loadQueue(s *Saved) error {
	if q := m.config.Queue; q != nil && q.Partitions != len(s.Offsets) {
		return errors.New("the offsets do not fit the partitions")
	}
	m.layOutPartitions()
	m.setNextOffsets(s.Offsets)
	for name, g := range m.groups {
		if len(g.Owners) != len(g.Start) || len(g.Owners) != min(len(g.Members), 1)*len(m.partitions) {
			return fmt.Errorf("group %q does not fit the partitions", name)
		}
	}
	for _, head := range s.Members {
		if m.enrol(head); m.partitioned() && m.groups[head.Group] == nil {
			return fmt.Errorf("a member's group %q is missing", head.Group)
		}
	}
	return nil
}

func (m *Machine) loadConsumer(saved *savedConsumer) error {
	c := newConsumer(saved.Head)
	c.unread, c.backlog, c.exhausted = saved.Unread, saved.Backlog.value(), saved.Exhausted.value()
	m.usage.exhausted += int(c.exhausted.count())
	m.setDelayed(c, saved.Delayed)
	for key, line := range saved.Lines {
		for _, seq := range line {
			if m.joinLine(c, seq, key) && c.backlog.Contains(seq) {
				c.lines.called.Add(seq)
			}
		}
	}
	for _, a := range saved.Pending {
		if holder := m.members[a.Holder]; !possibleCount(a.Count) || a.Holder != 0 && (holder == nil || holder.Group != c.Config.Name || m.partitioned()) {
			return fmt.Errorf("message %d has an impossible delivery", a.Seq)
		}
		m.track(c, a.Seq, attempt{
			first: a.First, count: a.Count, deadline: a.Deadline, last: a.Last, turn: a.Turn, behind: a.Behind, holder: a.Holder, suspect: a.Suspect,
			firstAt: a.FirstAt, spent: a.Spent, rehidden: a.Rehidden, size: a.Size,
		})
	}
	m.register(c)
	return nil
}
