package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// senders makes each letter from another stream's outbox land once. A set above a
// floor does that in any order, so a letter that is refused holds up no other.
type senders map[string]*sender

type sender struct {
	// Floor is the lowest number that the sender may still hold.
	Floor  uint64  `cbor:"1,keyasint,omitempty"`
	Stored *seqSet `cbor:"2,keyasint,omitempty"` // from Floor on
	Heard  int64   `cbor:"3,keyasint,omitempty"`
}

func (all senders) have(mark proto.Postmark) bool {
	s := all[mark.Sender]
	return s != nil && (mark.Number < s.Floor || s.Stored != nil && s.Stored.Contains(mark.Number))
}

func (m *Machine) notePostmark(mark proto.Postmark) {
	s := m.senders[mark.Sender]
	if s == nil {
		if len(m.senders) >= m.bounds.senders {
			delete(m.senders, m.senders.quietest())
		}
		s = new(sender)
		m.senders[mark.Sender] = s
	}
	if s.Stored == nil {
		s.Stored = new(seqSet)
	}
	s.Stored.Add(mark.Number)
	s.Floor, s.Heard = max(s.Floor, min(mark.Floor, mark.Number)), m.now
	if oldest := s.Stored.Minimum(); oldest < s.Floor {
		s.Stored.RemoveRange(oldest, s.Floor)
	}
}

func (all senders) quietest() string {
	return slices.MinFunc(slices.Collect(maps.Keys(all)), func(a, b string) int {
		return cmp.Or(cmp.Compare(all[a].Heard, all[b].Heard), cmp.Compare(a, b))
	})
}

func (all senders) clone() senders {
	copied := make(senders, len(all))
	for name, s := range all {
		stored := s.Stored.value()
		copied[name] = &sender{Floor: s.Floor, Stored: stored.snapshot(), Heard: s.Heard}
	}
	return copied
}
