package leader

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	// maxEntryBytes caps the batches in an entry. A larger batch goes alone.
	maxEntryBytes = 2 << 20
	// entryHeadBytes is ample for the fields that every entry has.
	entryHeadBytes = 64
	// quietPeriod is how long followers may be left unaware of a commit. They
	// learn of it only from the next entry.
	quietPeriod = 25 * time.Millisecond
	// expiryGrain makes one entry of the expiries that fall close together.
	expiryGrain = 10 * time.Millisecond
	// noRoomPause puts off a schedule that falls due while nothing can be stored.
	noRoomPause = time.Second
)

// flight is the entry being planned or committed, and what waits for it.
type flight struct {
	entry   proto.Entry
	size    int // roughly, encoded
	batches []wire.Call
	reads   []read
	parcels []*parcel // in the order of the deliveries
	staged  int       // their bytes
	expires bool      // something is due by the entry's time
	fences  bool      // a pull waits to learn that there really is nothing
}

// changesState reports whether followers have something to do on commit.
func (f *flight) changesState() bool {
	e := &f.entry
	return len(e.Batches)+len(e.Deliveries)+len(e.DropIdle)+len(e.Evict) > 0 || e.Define != nil || e.Digest || f.expires
}

func (l *Leader) proposeNext(now time.Time) {
	f := &flight{entry: proto.Entry{Term: l.term}}
	l.flight, l.trailers = f, 0
	if !l.view(func(m *state.Machine) { l.plan(m, f, now) }) {
		return
	}
	wanted := l.proposed == 0 || l.nudged || f.changesState() || f.fences || len(f.reads) > 0 || passed(l.quietAt, now)
	if !wanted {
		l.flight = nil
		return
	}
	l.propose(f, now)
}

func (l *Leader) propose(f *flight, now time.Time) {
	if !l.inbox.advance(proposed, f.batches...) {
		return
	}
	l.proposed++
	l.nudged, l.quietAt = false, time.Time{}
	l.group.Propose(proto.Pack(make([]byte, 0, f.size+entryHeadBytes), &f.entry))
	f.parcels = slices.DeleteFunc(f.parcels, func(out *parcel) bool {
		if out.pack(); !out.pull.needsAck {
			l.ship(out, now)
		}
		return !out.pull.needsAck
	})
}

func (l *Leader) plan(m *state.Machine, f *flight, now time.Time) {
	f.entry.Version, f.entry.Time = m.Version(), l.clock.read(now, m.Now())
	f.entry.Ahead = l.clock.ahead
	if l.proposed == 0 {
		l.since, l.nextReap, l.roll.next = f.entry.Time, now, now
		return
	}
	revision := m.Revision()
	if f.entry.Define = m.Changes(l.group.Assignment()); f.entry.Define != nil {
		revision = f.entry.Define.Revision
	}
	l.boardReads(f, revision, now)
	if revision == 0 {
		l.nextReap, l.roll.next = time.Time{}, time.Time{}
		return
	}
	l.boardBatches(f)
	l.planDeliveries(m, f, now)
	l.planFirings(m, f)
	if passed(l.nextReap, now) {
		l.reapIdle(m, f, now)
	}
	if passed(l.roll.next, now) {
		l.callRoll(m, f, now)
	}
	l.nextDue = time.Time{}
	if due, ok := m.NextDue(); ok {
		f.expires = due <= f.entry.Time
		l.nextDue = l.clock.when(due).Add(expiryGrain)
	}
}

func (l *Leader) planFirings(m *state.Machine, f *flight) {
	firings, size, err := m.Firings(f.entry.Time)
	l.notice(err)
	if len(firings) > 0 && l.group.Room() != nil {
		size = 0
		for i := range firings {
			firings[i].Publish, firings[i].Next = nil, f.entry.Time+int64(noRoomPause)
		}
	}
	f.entry.Firings, f.size = firings, f.size+size
}

func (l *Leader) boardBatches(f *flight) {
	if len(l.batches) == 0 {
		return
	}
	noRoom, bytes, taken := l.group.Room(), 0, 0
	for _, call := range l.batches {
		if bytes += call.Size; bytes > maxEntryBytes && taken > 0 {
			break
		}
		taken++
		batch, size := *call.Batch, call.Size
		if noRoom != nil && batch.Command != nil && batch.Command.Restore != nil {
			l.answer(call, &wire.Answer{Err: noRoom})
			continue
		} else if noRoom != nil {
			refuse(&batch, noRoom)
			size -= len(call.Batch.Publishes) - len(batch.Publishes)
		}
		f.size += size
		f.batches = append(f.batches, call)
		f.entry.Batches = append(f.entry.Batches, batch)
	}
	l.batches = slices.Delete(l.batches, 0, taken)
}

// refuse takes the messages out of a batch. The rest still goes through the log: its
// acks count, and only Apply knows whether an earlier copy was stored.
func refuse(b *proto.Batch, why *proto.Error) {
	b.Acks = slices.Clone(b.Acks)
	for i := range b.Acks {
		if ack := &b.Acks[i]; len(ack.Forwards) > 0 {
			ack.Forwards, ack.Refused = nil, why
		}
	}
	refusal := &proto.Refusal{Err: why}
	var p proto.Publish
	for run := b.Publishes; len(run) > 0; refusal.Publishes++ {
		var err error
		if run, err = p.DecodeNext(run); err != nil {
			return // Apply has the say on that
		}
	}
	if c := b.Command; c != nil && c.Ingest != nil && len(c.Ingest.Copies) > 0 {
		b.Command, refusal.Command = nil, true
	}
	if refusal.Publishes > 0 || refusal.Command {
		b.Publishes, b.Refused = nil, refusal
	}
}
