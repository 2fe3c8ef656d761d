package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
)

// Saved is all of a machine but its messages, at one moment. It shares nothing
// that the machine will change, so it can be encoded while Apply goes on.
type Saved struct {
	Version   uint32             `cbor:"1,keyasint"`
	Config    proto.StreamConfig `cbor:"2,keyasint"`
	Revision  uint64             `cbor:"3,keyasint"`
	Now       int64              `cbor:"4,keyasint"`
	LastID    string             `cbor:"5,keyasint,omitempty"`
	Seen      proto.Raw          `cbor:"6,keyasint,omitempty"` // an idQueue
	Sessions  sessions           `cbor:"7,keyasint,omitempty"`
	Consumers []savedConsumer    `cbor:"8,keyasint,omitempty"`
	Restored  int64              `cbor:"9,keyasint,omitempty"`

	Delays    *timetable `cbor:"10,keyasint,omitempty"`
	Lives     *timetable `cbor:"11,keyasint,omitempty"`
	Schedules *timetable `cbor:"12,keyasint,omitempty"`
	Hidden    *seqSet    `cbor:"13,keyasint,omitempty"`
	Immortal  *seqSet    `cbor:"14,keyasint,omitempty"`
	Markers   *seqSet    `cbor:"15,keyasint,omitempty"`

	LastLetter     uint64              `cbor:"16,keyasint,omitempty"`
	OutboxProblem  string              `cbor:"17,keyasint,omitempty"`
	Bags           []savedBag          `cbor:"18,keyasint,omitempty"`
	Senders        senders             `cbor:"19,keyasint,omitempty"`
	Sources        []proto.SourceState `cbor:"20,keyasint,omitempty"`
	DroppedLetters uint64              `cbor:"21,keyasint,omitempty"`

	Members []memberHead      `cbor:"22,keyasint,omitempty"`
	Offsets []uint64          `cbor:"23,keyasint,omitempty"`
	Groups  map[string]*group `cbor:"24,keyasint,omitempty"`
	Closed  bool              `cbor:"25,keyasint,omitempty"`
	Leasing *leasing          `cbor:"26,keyasint,omitempty"`

	Meter meter `cbor:"27,keyasint"`
}

// savedBag names its consumer and prefix once, and its letters leave them out.
type savedBag struct {
	Consumer string         `cbor:"1,keyasint,omitempty"`
	Prefix   string         `cbor:"2,keyasint,omitempty"`
	Letters  []proto.Letter `cbor:"3,keyasint"`
}

type savedConsumer struct {
	Head      consumerHead        `cbor:"1,keyasint"`
	Unread    uint64              `cbor:"2,keyasint,omitempty"`
	Backlog   *seqSet             `cbor:"3,keyasint,omitempty"`
	Pending   []savedAttempt      `cbor:"4,keyasint,omitempty"`
	Exhausted *seqSet             `cbor:"5,keyasint,omitempty"`
	Delayed   uint64              `cbor:"6,keyasint,omitempty"`
	Lines     map[uint64][]uint64 `cbor:"7,keyasint,omitempty"`
}

type savedAttempt struct {
	_                        struct{} `cbor:",toarray"`
	Seq, First, Count        uint64
	Deadline                 int64
	Last, Turn, Behind       uint64
	Holder                   proto.MemberKey
	FirstAt                  int64
	Suspect, Spent, Rehidden bool
	Size                     uint32
}

// Save captures the machine's state.
func (m *Machine) Save() *Saved {
	s := &Saved{
		Version: m.version, Config: m.config, Revision: m.revision, Now: m.now,
		LastID: m.lastID, Seen: proto.Raw(m.seen.queue), Sessions: m.sessions.clone(), Restored: m.restored,
		Delays: m.delays.snapshot(), Lives: m.lives.snapshot(), Schedules: m.schedules.snapshot(),
		Hidden: m.hidden.snapshot(), Immortal: m.immortal.snapshot(), Markers: m.markers.snapshot(),
		LastLetter: m.outbox.last, DroppedLetters: m.outbox.dropped, OutboxProblem: m.outbox.problem, Bags: m.outbox.save(),
		Senders: m.senders.clone(), Sources: slices.Clone(m.sources),
		Offsets: m.nextOffsets(), Groups: cloneGroups(m.groups), Closed: m.closed, Leasing: m.leasing.snapshot(),
		Meter: m.meter.clone(),
	}
	for _, key := range slices.Sorted(maps.Keys(m.members)) {
		s.Members = append(s.Members, m.members[key].memberHead)
	}
	for _, name := range m.ConsumerNames() {
		s.Consumers = append(s.Consumers, m.consumers[name].save())
	}
	return s
}

func (c *consumer) save() savedConsumer {
	saved := savedConsumer{
		Head: c.consumerHead, Unread: c.unread, Delayed: c.delayed,
		Backlog: c.backlog.snapshot(), Exhausted: c.exhausted.snapshot(), Lines: maps.Clone(c.lines.byKey),
	}
	for key, line := range saved.Lines {
		saved.Lines[key] = slices.Clone(line)
	}
	c.pending.Scan(func(seq uint64, a attempt) bool {
		saved.Pending = append(saved.Pending, savedAttempt{
			Seq: seq, First: a.first, Count: a.count, Deadline: a.deadline, Last: a.last, Turn: a.turn, Behind: a.behind, Holder: a.holder, Suspect: a.suspect,
			FirstAt: a.firstAt, Spent: a.spent, Rehidden: a.rehidden, Size: a.size,
		})
		return true
	})
	return saved
}

func (o *outbox) save() (bags []savedBag) {
	places := map[string]int{}
	for l := range o.from(0) {
		place, known := places[l.Consumer]
		if !known {
			place, places[l.Consumer] = len(bags), len(bags)
			bags = append(bags, savedBag{Consumer: l.Consumer, Prefix: l.Prefix})
		}
		l.Consumer, l.Prefix = "", ""
		bags[place].Letters = append(bags[place].Letters, l)
	}
	return bags
}

// letters returns those of all the bags, in order of number.
func (s *Saved) letters() (all []proto.Letter) {
	for _, b := range s.Bags {
		for _, l := range b.Letters {
			l.Consumer, l.Prefix = b.Consumer, b.Prefix
			all = append(all, l)
		}
	}
	slices.SortFunc(all, func(a, b proto.Letter) int { return cmp.Compare(a.Number, b.Number) })
	return all
}

// usualSavedBytes is a guess at the size of all but the message ids.
const usualSavedBytes = 4 << 10

// Encode returns what Load reads. Equal states give equal bytes.
func (s *Saved) Encode() []byte { return proto.EncodeSized(s, len(s.Seen)+usualSavedBytes) }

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

// Digest hashes the state and every message, as read back from the store.
func (m *Machine) Digest() (string, error) {
	m.store.ForgetReads()
	saved := m.Save()
	for _, s := range saved.Sessions {
		s.Results = nil // their errors are worded by whichever release applied the batch
	}
	hash := sha256.New()
	hash.Write(saved.Encode())
	hash.Write(proto.Encode(m.store.Totals()))
	var b []byte
	for ref := range m.store.Scan(0, nil) {
		stored, err := m.get(ref.Seq)
		if err != nil {
			return "", err
		}
		b = binary.LittleEndian.AppendUint64(b[:0], stored.Seq)
		b = binary.LittleEndian.AppendUint64(b, uint64(stored.Time))
		b = stored.Message.AppendTo(b)
		hash.Write(binary.LittleEndian.AppendUint64(b, uint64(len(b))))
	}
	return hex.EncodeToString(hash.Sum(nil)), m.store.Err()
}
