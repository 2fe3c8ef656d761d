package leader

import (
	"maps"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

// maxHandover is how long a partition's new owner waits for the old one to commit what
// it was sent. After that, both may have the same entries.
const maxHandover = time.Second

// seekCost is what finding an offset counts against a round, so that a round has few.
const seekCost = maxStagedBytes / 32

// readers are the pulls on a stream queue. They read what is committed, and change
// nothing, so they need no entry.
type readers struct {
	all       map[*pull]*reader
	handovers map[groupPartition]handover
	stirred   bool // there may be more to send
	regrouped bool // partitions may have other owners
	wakeAt    time.Time
}

type reader struct {
	owned []int
	marks map[int]*state.Bookmark // of the owned partitions that it has begun
	turn  int                     // in owned
}

type groupPartition struct {
	group     string
	partition int
}

type handover struct {
	sent  uint64 // the offset that the old owner had reached
	until time.Time
}

// admitReader is admitPull for a pull with Places.
func (l *Leader) admitReader(call wire.Call, partitions int, now time.Time) bool {
	if partitions == 0 || l.lastIndex == 0 {
		return false
	}
	if len(call.Pull.Places) != partitions {
		l.answer(call, &wire.Answer{Err: proto.Errorf(proto.CodeBadRequest, "the reader does not fit the stream's %d partitions", partitions)})
		return true
	}
	// With a queue of its own, a reader behind a full link holds up no other.
	p := l.enqueue(call, new(queue), now)
	if p == nil {
		return true
	}
	r := &reader{marks: map[int]*state.Bookmark{}}
	for i := 0; p.Member == 0 && i < partitions; i++ {
		r.owned = append(r.owned, i)
	}
	l.readers.all[p], l.readers.regrouped = r, true
	return true
}

func (l *Leader) serveReaders(now time.Time) {
	rs := &l.readers
	if len(rs.all) == 0 || l.retiring {
		rs.wakeAt = time.Time{}
		return
	}
	if !rs.stirred && !rs.regrouped && !passed(rs.wakeAt, now) {
		return
	}
	rs.stirred, rs.wakeAt = false, time.Time{}
	var round flight // only to stage parcels in
	sound := l.view(func(m *state.Machine) {
		if rs.regrouped {
			rs.regrouped = false
			l.reassign(m, now)
		}
		// A map's order changes every time, so no reader is starved of room.
		for p, r := range rs.all {
			l.serveReader(m, p, r, &round, now)
		}
	})
	if !sound {
		return
	}
	for _, out := range round.parcels {
		l.ship(out, now)
	}
	if round.staged >= maxStagedBytes {
		rs.wakeAt = now
	}
}

// reassign brings the members' partitions up to their groups'.
func (l *Leader) reassign(m *state.Machine, now time.Time) {
	maps.DeleteFunc(l.readers.handovers, func(_ groupPartition, h handover) bool { return passed(h.until, now) })
	for p, r := range l.readers.all {
		if p.Member == 0 {
			continue
		}
		var present bool
		if r.owned, present = m.Owned(p.Member, p.Attempt); !present {
			l.endPull(p, superseded)
			continue
		}
		for partition, mark := range r.marks {
			if _, kept := slices.BinarySearch(r.owned, partition); kept {
				continue
			}
			delete(r.marks, partition)
			if place := &p.Places[partition]; place.Kind == proto.PlaceReached {
				l.readers.handovers[groupPartition{p.Group, partition}] = handover{mark.Offset, now.Add(maxHandover)}
				place.Kind = proto.PlaceAsked // if it comes back, that is from the committed position
			}
		}
	}
}

// serveReader goes round a reader's partitions, a run of each at a time.
func (l *Leader) serveReader(m *state.Machine, p *pull, r *reader, round *flight, now time.Time) {
	const maxRun = 64
	hasRoom := func() bool { return p.end == nil && p.hasRoom() && round.staged < maxStagedBytes && !l.retiring }
	for dry := 0; dry < len(r.owned) && hasRoom(); {
		r.turn = (r.turn + 1) % len(r.owned)
		partition, run := r.owned[r.turn], 0
		for mark := l.markOf(m, p, r, partition, round, now); mark != nil && run < maxRun && hasRoom(); run++ {
			d, ok, err := m.Read(partition, mark)
			if !ok {
				l.failPull(p, err)
				break
			}
			p.Places[partition].Kind = proto.PlaceReached
			l.stage(p, &d, round)
		}
		if dry++; run == maxRun {
			dry = 0
		}
	}
}

// markOf returns nil while the partition is being handed over.
func (l *Leader) markOf(m *state.Machine, p *pull, r *reader, partition int, round *flight, now time.Time) *state.Bookmark {
	if mark := r.marks[partition]; mark != nil {
		return mark
	}
	h, underWay := l.readers.handovers[groupPartition{p.Group, partition}]
	if committed, _ := m.Committed(p.Group, partition); underWay && committed < h.sent && !passed(h.until, now) {
		l.readers.wakeAt = earliest(l.readers.wakeAt, h.until)
		return nil
	}
	round.staged += seekCost
	r.marks[partition] = new(m.Open(p.Group, partition, p.Places[partition]))
	return r.marks[partition]
}
