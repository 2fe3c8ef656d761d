package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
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
