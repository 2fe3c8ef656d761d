package state

import (
	"math"
	"strings"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store"
)

// noisyFrom is how many messages in flight make a group yield to all that have fewer.
const noisyFrom = 30

// lanes say whose turn it is in a leased queue, where each group has a subject. They follow
// from the rest of the state, and are built only where a Cursor is asked for. Changes
// just mark a lane, and the next Cursor looks at it again.
type lanes struct {
	fifo      bool
	bySubject map[string]*lane
	bySeq     map[uint64]*lane // of the pending messages
	order     *btree.BTreeG[*lane]
	marked    []*lane
	turns     uint64
}

type lane struct {
	filter   subject.Filter // its one subject
	from     uint64         // nothing to send lies before it
	head     uint64         // what it sends next; zero unless it is listed in order, or being dealt
	pending  int
	inFlight int // of the pending, those that are not due
	dealt    int // by the plan that is being made

	rank, turn uint64 // its place in order
	marked     bool
}

// dealsByLane reports whether the consumer's messages may go out ahead of earlier ones.
func (m *Machine) dealsByLane(c *consumer) bool {
	return m.config.Leased() != nil && c.Config.Ack == proto.AckExplicit && len(c.Config.Filters) == 0 && c.Config.OrderBy == proto.Unordered && !c.Config.Relay
}

// lanesOf returns nil while the consumer's plain order will do.
func (m *Machine) lanesOf(c *consumer) *lanes {
	if c.lanes == nil && m.dealsByLane(c) && (m.config.Leased().FIFO || m.store.Totals().Subjects > 1) {
		m.buildLanes(c)
	}
	if ls := c.lanes; ls != nil {
		for _, l := range ls.marked {
			m.reconsider(c, l)
		}
		clear(ls.marked)
		ls.marked = ls.marked[:0]
	}
	return c.lanes
}

func (m *Machine) buildLanes(c *consumer) {
	before := func(a, b *lane) bool { return a.rank < b.rank || a.rank == b.rank && a.turn < b.turn }
	c.lanes = &lanes{
		fifo: m.config.Leased().FIFO, bySubject: map[string]*lane{}, bySeq: map[uint64]*lane{},
		order: btree.NewBTreeGOptions(before, btree.Options{NoLocks: true}),
	}
	for s := range m.store.Subjects(nil) {
		c.lanes.touch(s.Subject, 0)
	}
	c.pending.Scan(func(seq uint64, a attempt) bool {
		m.enterLane(c, seq, a)
		return true
	})
}

func (m *Machine) reconsider(c *consumer, l *lane) {
	ls := c.lanes
	ls.unlist(l)
	l.marked, l.dealt = false, 0
	l.head, l.from = m.nextInLane(c, l, l.from)
	switch {
	case l.head != 0:
		ls.list(l)
	case l.pending == 0:
		delete(ls.bySubject, l.filter[0])
	}
}

// nextInLane returns what the lane could send from a sequence on, or zero, and how far it
// looked. Without FIFO that is never a redelivery, since those do not wait for a turn.
func (m *Machine) nextInLane(c *consumer, l *lane, from uint64) (seq, reached uint64) {
	for {
		ref, ok := m.store.Next(from, l.filter)
		if !ok {
			return 0, m.store.Totals().LastSeq + 1
		}
		a, pending := c.pending.Get(ref.Seq)
		switch hidden := m.hidden.Contains(ref.Seq); {
		case !hidden && (ref.Seq >= c.Next || c.backlog.Contains(ref.Seq)), c.lanes.fifo && pending && a.deadline == due && !a.spent:
			return ref.Seq, ref.Seq
		case c.lanes.fifo && (pending || m.awaits(c, ref.Seq)):
			return 0, ref.Seq
		case hidden && !c.lanes.fifo:
			from = m.hidden.gapFrom(ref.Seq)
		default:
			from = ref.Seq + 1
		}
	}
}

func (ls *lanes) list(l *lane) {
	load := uint64(l.inFlight + l.dealt)
	switch l.rank = 0; {
	case ls.fifo:
		l.rank = l.head
	case load >= noisyFrom && proto.PartitionToken(l.filter[0]) != "":
		l.rank = load
	}
	ls.order.Set(l)
}

func (ls *lanes) unlist(l *lane) {
	ls.order.Delete(l)
	l.head = 0
}

func (ls *lanes) mark(l *lane) {
	if !l.marked {
		l.marked, ls.marked = true, append(ls.marked, l)
	}
}

// touch says that the message may now be one to send. A new lane takes the last turn.
func (ls *lanes) touch(subj string, seq uint64) *lane {
	l := ls.bySubject[subj]
	if l == nil {
		ls.turns++
		l = &lane{filter: subject.Filter{strings.Clone(subj)}, from: seq, turn: ls.turns}
		ls.bySubject[l.filter[0]] = l
	}
	l.from = min(l.from, seq)
	ls.mark(l)
	return l
}

// offer is for a message that the consumer has gained, or has got back.
func (m *Machine) offer(c *consumer, subj string, seq uint64) {
	const slack = 1024
	switch {
	case c.lanes == nil:
	case len(c.lanes.bySubject) > 2*m.store.Totals().Subjects+slack:
		c.lanes = nil // no Cursor has cleared the empty ones away for a long time
	default:
		c.lanes.touch(subj, seq)
	}
}

// withdraw is for a message that is no longer one to send. In a FIFO lane, it may have
// held up the next.
func (m *Machine) withdraw(c *consumer, ref store.Ref) {
	if c.lanes != nil && (c.lanes.fifo || c.lanes.bySubject[ref.Subject] != nil) {
		c.lanes.touch(ref.Subject, ref.Seq+1)
	}
}

// enterLane and leaveLane follow c.pending.
func (m *Machine) enterLane(c *consumer, seq uint64, a attempt) {
	if c.lanes == nil {
		return
	}
	ref, _ := m.store.Ref(seq)
	from := uint64(math.MaxUint64)
	if c.lanes.fifo {
		from = seq
	}
	l := c.lanes.touch(ref.Subject, from)
	if c.lanes.bySeq[seq], l.pending = l, l.pending+1; a.deadline != due {
		l.inFlight++
	}
}

func (c *consumer) leaveLane(seq uint64, a attempt) {
	if c.lanes == nil {
		return
	}
	l := c.lanes.bySeq[seq]
	delete(c.lanes.bySeq, seq)
	if l.pending--; a.deadline != due {
		l.inFlight--
	}
	c.lanes.mark(l)
}

// nextByLane stays with a FIFO group for as long as it has messages for the same receiver.
func (cur *Cursor) nextByLane() (seq uint64, ok bool) {
	if cur.lane == nil || cur.lane.head == 0 || !cur.lanes.fifo {
		if cur.lane, ok = cur.lanes.order.Min(); !ok {
			return 0, false
		}
	}
	_, again := cur.consumer.pending.Get(cur.lane.head)
	return cur.lane.head, again || cur.fresh < cur.room
}

// passInLane leaves the lane's from as it is, so a plan that is dropped skips nothing.
func (cur *Cursor) passInLane(seq uint64) {
	ls, l := cur.lanes, cur.lane
	ls.unlist(l)
	ls.mark(l)
	ls.turns++
	l.turn, l.dealt = ls.turns, l.dealt+1
	if l.head, _ = cur.machine.nextInLane(cur.consumer, l, seq+1); l.head != 0 && !ls.fifo {
		ls.list(l)
	}
}

// passOver puts the messages before seq, which is about to leave the consumer's unread ones
// out of turn, in the backlog.
func (m *Machine) passOver(c *consumer, seq uint64) {
	for from := c.Next; from < seq; {
		ref, ok := m.nextOutside(&m.hidden, from, nil)
		if !ok || ref.Seq >= seq {
			return
		}
		c.backlog.Add(ref.Seq)
		from = ref.Seq + 1
	}
}
