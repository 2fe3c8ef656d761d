package archive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

var errNotOneThing = errors.New("a record is empty, or holds several things")

// audit checks that records describe tenants, streams and exchanges that could have existed.
type audit struct {
	tenants   []proto.RestoredTenant
	streams   []proto.RestoredStream
	exchanges []proto.RestoredExchange
	names     map[name]bool
	current   *streamAudit
}

type name struct{ kind, tenant, text string }

// claim reports whether the name is new.
func (a *audit) claim(n name) bool {
	if a.names == nil {
		a.names = map[name]bool{}
	}
	taken := a.names[n]
	a.names[n] = true
	return !taken
}

type streamAudit struct {
	name     string
	last     proto.Tail // the last message, until the tail has come
	hasTail  bool
	live     roaring64.Bitmap
	lastID   proto.RecentID
	roster   *proto.Roster
	position *proto.ConsumerPosition // the latest consumer's
	held     roaring64.Bitmap        // by that consumer

	partitions *partitionAudit
	// awaitsOwn is set for a classic queue, until its own consumer has come.
	awaitsOwn bool
}

func (a *audit) add(r Record) error {
	switch {
	case !exactlyOne(r.Stream != nil, r.Part != nil, r.Exchange != nil, r.Tenant != nil):
		return errNotOneThing
	case r.Tenant != nil:
		return a.addTenant(r.Tenant)
	case r.Stream != nil:
		return a.beginStream(r.Stream)
	case r.Exchange != nil:
		return a.addExchange(r.Exchange)
	case a.current == nil:
		return errors.New("a part belongs to no stream")
	}
	listed := &a.streams[len(a.streams)-1]
	if err := a.current.add(r.Part); err != nil {
		return fmt.Errorf("stream %q: %w", listed.Name, err)
	}
	listed.Messages += uint64(len(r.Part.Messages))
	if r.Part.Consumer != nil {
		listed.Consumers++
	}
	return nil
}

func (a *audit) beginStream(s *Stream) error {
	if err := a.endStream(); err != nil {
		return err
	}
	switch err := s.Config.Validate(); {
	case err != nil:
		return fmt.Errorf("stream %q: %w", s.Config.Name, err)
	case s.Config.Restoring():
		return s.Config.Unfinished()
	case len(a.exchanges) > 0:
		return fmt.Errorf("stream %q follows an exchange", s.Config.Name)
	case !a.claim(name{"stream", s.Tenant, s.Config.Name}):
		return fmt.Errorf("it holds stream %q twice", s.Config.Name)
	}
	a.current = &streamAudit{
		name: s.Config.Name, roster: proto.NewRoster(s.Config), partitions: newPartitionAudit(&s.Config), awaitsOwn: s.Config.ClassicQueue(),
	}
	a.streams = append(a.streams, proto.RestoredStream{Tenant: s.Tenant, Name: s.Config.Name, Replicas: s.Config.Replicas})
	return nil
}

func (a *audit) endStream() error {
	switch s := a.current; {
	case s == nil:
	case !s.hasTail:
		return fmt.Errorf("stream %q has no tail", s.name)
	case s.awaitsOwn:
		return fmt.Errorf("stream %q is a queue, but lacks the consumer %q", s.name, proto.QueueConsumer)
	}
	return nil
}

func (a *audit) trailer(hash []byte) *trailer {
	t := &trailer{Streams: uint64(len(a.streams)), Exchanges: uint64(len(a.exchanges)), Tenants: uint64(len(a.tenants)), Hash: hash}
	for _, s := range a.streams {
		t.Messages += s.Messages
		t.Consumers += uint64(s.Consumers)
	}
	return t
}

func (s *streamAudit) add(p *proto.Part) error {
	switch early := len(p.Messages) > 0 || p.Tail != nil; {
	case len(p.Gone) > 0:
		return errors.New("it has a part that only an import can")
	case !exactlyOne(len(p.Messages) > 0, p.Tail != nil, len(p.IDs) > 0, len(p.Letters) > 0, p.Group != nil, p.Consumer != nil, p.Held != nil):
		return errNotOneThing
	case early == s.hasTail, (len(p.IDs)+len(p.Letters) > 0 || p.Group != nil) && s.position != nil:
		return errors.New("its parts are out of order")
	case p.Tail != nil:
		return s.addTail(p.Tail)
	case p.Group != nil:
		return s.partitions.addGroup(p.Group)
	case p.Consumer != nil:
		return s.addConsumer(p.Consumer)
	case p.Held != nil:
		return s.addHeld(p.Held)
	case len(p.IDs) > 0:
		return s.addIDs(p.IDs)
	case len(p.Letters) > 0:
		return s.addLetters(p.Letters)
	}
	return s.addMessages(p.Messages)
}

func (s *streamAudit) addMessages(messages []proto.Stored) error {
	for i := range messages {
		m := &messages[i]
		switch {
		case !m.Restorable() || !subject.Valid(m.Message.Subject):
			return fmt.Errorf("message %d is not one that a stream can store", m.Seq)
		case m.Seq <= s.last.Seq || m.Time < s.last.Time:
			return fmt.Errorf("message %d is out of order", m.Seq)
		}
		if err := s.partitions.addMessage(m); err != nil {
			return err
		}
		s.last.Seq, s.last.Time = m.Seq, m.Time
		s.live.Add(m.Seq)
	}
	// Once for each of the bitmap's containers, so that a run of sequences costs next to nothing.
	if first := messages[0].Seq; (first-1)>>16 != s.last.Seq>>16 {
		s.live.RunOptimize()
	}
	return nil
}

func (s *streamAudit) addTail(t *proto.Tail) error {
	if t.Seq < s.last.Seq || t.Time < s.last.Time || !proto.Plausible(t.Seq, t.Time) {
		return errors.New("its tail does not follow its messages")
	}
	if slices.ContainsFunc(t.Sources, func(source proto.SourceState) bool { return !proto.Plausible(source.Seq, 0) }) {
		return errors.New("one of its sources has an impossible position")
	}
	s.last, s.hasTail = *t, true
	return s.partitions.addOffsets(t.Offsets)
}

func (s *streamAudit) addIDs(ids []proto.RecentID) error {
	for _, id := range ids {
		if id.ID == "" || id.Seq <= s.lastID.Seq || id.Seq > s.last.Seq || id.Time < s.lastID.Time || id.Time > s.last.Time {
			return fmt.Errorf("the id of message %d is empty, or out of order", id.Seq)
		}
		s.lastID = id
	}
	return nil
}

func (s *streamAudit) addLetters(letters []proto.Letter) error {
	for _, l := range letters {
		if !s.live.Contains(l.Seq) {
			return fmt.Errorf("the outbox holds message %d, which the stream does not", l.Seq)
		}
		if !possibleLetter(&l) {
			return fmt.Errorf("the outbox has an impossible letter for message %d", l.Seq)
		}
	}
	return nil
}

func possibleLetter(l *proto.Letter) bool {
	switch l.Reason {
	case proto.Redriven, proto.Forwarded:
		return l.Consumer == "" && l.To == ""
	case proto.Moved:
		return l.Consumer == "" && (l.To == "" || proto.CheckQueueName("queue", l.To) == nil)
	case proto.OutOfDeliveries, proto.Terminated, proto.Expired:
		return proto.ValidName(l.Consumer) && subject.Valid(l.Prefix) && subject.Literal(l.Prefix) && l.To == ""
	}
	return false
}

func (s *streamAudit) addConsumer(p *proto.ConsumerPosition) error {
	if s.position != nil && p.Config.Name <= s.position.Config.Name {
		return fmt.Errorf("consumer %q is repeated, or out of order", p.Config.Name)
	}
	if err := s.roster.Admit(p); err != nil {
		return err
	}
	s.position, s.awaitsOwn = p, s.awaitsOwn && p.Config.Name != proto.QueueConsumer
	s.held.Clear()
	return nil
}

func (s *streamAudit) addHeld(h *proto.Held) error {
	if s.position == nil || h.Consumer != s.position.Config.Name {
		return fmt.Errorf("the messages that consumer %q holds do not follow it", h.Consumer)
	}
	for _, seq := range h.Seqs() {
		if seq >= s.position.Next || !s.live.Contains(seq) || !s.held.CheckedAdd(seq) {
			return fmt.Errorf("consumer %q cannot be holding message %d", h.Consumer, seq)
		}
	}
	if len(h.Keys) > 0 && len(h.Keys) != len(h.Pending) {
		return fmt.Errorf("the ordering keys of consumer %q do not fit its deliveries", h.Consumer)
	}
	if len(h.FirstAt) > 0 && len(h.FirstAt) != len(h.Pending) || slices.ContainsFunc(h.FirstAt, func(at int64) bool { return !proto.Plausible(0, at) }) {
		return fmt.Errorf("the times of first delivery of consumer %q do not fit its deliveries", h.Consumer)
	}
	for _, p := range h.Pending {
		if p.Count == 0 || !proto.Plausible(p.Count, 0) || p.First == 0 || p.First > s.position.Deliveries || p.Deadline < 0 {
			return fmt.Errorf("consumer %q has an impossible delivery of message %d", h.Consumer, p.Seq)
		}
	}
	return nil
}
