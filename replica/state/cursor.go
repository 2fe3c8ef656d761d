package state

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/store"
)

// One plan puts this many messages in line at most, or as many as bring it to so many bytes.
const (
	maxLinedUp      = 4096
	maxLinedUpBytes = 4 << 20
)

// Cursor walks what a consumer could be sent, without changing the machine:
// first redeliveries, then the backlog, then the messages ahead, with those that were
// requeued among them. Its plan holds only for the very next entry.
type Cursor struct {
	machine  *Machine
	consumer *consumer
	backlog  roaring64.IntPeekable64
	plan     proto.Deliver

	readyFrom, aheadFrom uint64
	room                 uint64 // for first deliveries
	taken, fresh         uint64 // deliveries, and the first ones among them

	source source // of the delivery that Peek returned

	// These are for a queue.
	hands                     map[proto.MemberKey]*Hand
	hand                      *Hand // that is being dealt to, or nil
	suspectsFrom, requeueFrom uint64
	lanes                     *lanes
	lane                      *lane // of the delivery that Peek returned

	// These are for a consumer that keeps order.
	key                   uint64 // of the delivery that Peek returned
	claimed               map[uint64]bool
	linedUp, linedUpBytes int
}

// source is where a consumer keeps a message that it could be sent.
type source uint8

const (
	fromUnread source = iota
	fromReady
	fromRequeued
	fromSuspects
	fromLane
)

// Cursor returns nil if there is no such consumer.
func (m *Machine) Cursor(name string) *Cursor {
	c := m.consumers[name]
	if c == nil {
		return nil
	}
	cur := &Cursor{machine: m, consumer: c, backlog: c.backlog.Iterator(), plan: proto.Deliver{Consumer: name}, aheadFrom: max(c.Next, c.searchFrom)}
	cur.lanes, cur.plan.Exhaust = m.lanesOf(c), c.spent.Len() > 0 && !cur.stopped()
	cur.room = c.unread - uint64(c.lines.waiting())
	if c.Config.Ack != proto.AckNone {
		cur.room = min(cur.room, uint64(m.roomFor(c)))
		if c.Config.MaxAckPending > 0 {
			cur.room = min(cur.room, uint64(max(c.Config.MaxAckPending-c.pending.Len(), 0)))
		}
	}
	if c.Config.OrderBy != proto.Unordered {
		cur.claimed = map[uint64]bool{}
	}
	return cur
}

// Config is the consumer's, and must not be modified.
func (cur *Cursor) Config() *proto.ConsumerConfig { return cur.consumer.shown }

// Created is when the consumer was.
func (cur *Cursor) Created() int64 { return cur.consumer.Created }

// Load counts the consumer's undelivered and unacknowledged messages, as the plan leaves them.
func (cur *Cursor) Load() (unread, pending uint64) {
	return cur.consumer.unread - cur.fresh, uint64(cur.consumer.pending.Len()) + cur.fresh
}

func (cur *Cursor) stopped() bool { return cur.machine.restoring || cur.machine.paused(cur.consumer) }

// Available is the most that the consumer could be sent, before any is taken.
func (cur *Cursor) Available() uint64 {
	if cur.stopped() {
		return 0
	}
	return uint64(cur.consumer.due()) + cur.room
}

// Winded reports whether the plan has put as many messages in line as it may. There
// may then be more to deliver, although Peek finds nothing.
func (cur *Cursor) Winded() bool {
	return cur.linedUp >= maxLinedUp || cur.linedUpBytes >= maxLinedUpBytes
}

// LinedUpBytes is the size of the messages that the plan has read only to put in line.
func (cur *Cursor) LinedUpBytes() int { return cur.linedUpBytes }

// Peek reads the next delivery, if there is one. On its way, it plans for the
// messages whose keys are taken to wait in line.
func (cur *Cursor) Peek() (d proto.Delivery, ok bool, err error) {
	for !cur.stopped() && !cur.Saturated() {
		if d, ok, err = cur.read(); !ok {
			break
		}
		if !cur.mustWait(&d) {
			if cur.consumer.Config.HeadersOnly {
				jsrules.DropBody(&d.Message)
			}
			return d, true, nil
		}
		cur.pass(&d)
		cur.linedUp++
		cur.linedUpBytes += d.Message.Size()
	}
	return d, false, err
}

func (cur *Cursor) read() (d proto.Delivery, ok bool, err error) {
	c := cur.consumer
	d = proto.Delivery{ConsumerSeq: c.Deliveries + cur.taken + 1, Count: 1, Pending: c.unread - cur.fresh}
	if d.Seq, cur.source, ok = cur.next(); !ok {
		return d, false, cur.machine.store.Err()
	}
	if a, again := c.pending.Get(d.Seq); again {
		d.Count, d.FirstAt = d.Count+a.count, a.firstAt
	} else {
		d.Pending--
	}
	stored, err := cur.machine.get(d.Seq)
	d.Time, d.Message = stored.Time, stored.Message
	return d, err == nil, err
}

func (cur *Cursor) next() (seq uint64, from source, ok bool) {
	c := cur.consumer
	if cur.Ordered() {
		seq, ok = cur.nextByLane()
		return seq, fromLane, ok
	}
	if seq, ok = firstFrom(&c.suspects, cur.suspectsFrom); ok && (cur.hand == nil || cur.hand.Held == 0 && !cur.hand.Shunned) {
		return seq, fromSuspects, true
	}
	ready, isReady := firstFrom(&c.ready, cur.readyFrom)
	// In a leased queue they get every other turn: a message that keeps failing has no limit by default.
	if isReady && (cur.machine.config.Leased() == nil || (c.Deliveries+cur.taken)%2 == 0) {
		return ready, fromReady, true
	}
	if cur.lanes != nil {
		seq, ok = cur.nextByLane()
		from = fromLane
	} else {
		seq, ok = cur.nextFresh()
	}
	if isReady && !ok {
		return ready, fromReady, true
	}
	c.requeued.Ascend(cur.requeueFrom, func(_, requeued uint64) bool {
		if a, _ := c.pending.Get(requeued); !ok || seq > a.behind {
			seq, from, ok = requeued, fromRequeued, true
		}
		return false
	})
	return seq, from, ok
}

func firstFrom(set *btree.Set[uint64], from uint64) (seq uint64, ok bool) {
	set.Ascend(from, func(first uint64) bool {
		seq, ok = first, true
		return false
	})
	return seq, ok
}

func (cur *Cursor) nextFresh() (seq uint64, ok bool) {
	m, c := cur.machine, cur.consumer
	var ref store.Ref
	switch {
	case cur.fresh == cur.room || cur.Winded():
	case cur.claimed != nil && !m.mayLookAhead(c, cur.linedUp):
		return cur.nextCalled()
	case cur.backlog.HasNext():
		return cur.backlog.PeekNext(), true
	case cur.fresh+uint64(c.lines.waiting()+cur.linedUp) == c.unread:
	case c.Config.Relay:
		ref, ok = m.store.Next(cur.aheadFrom, c.Config.Filters)
	default:
		ref, ok = m.nextOutside(&m.hidden, cur.aheadFrom, c.Config.Filters)
	}
	return ref.Seq, ok
}

// nextCalled skips through the backlog to a message whose turn has come. Any other
// might have to join a line.
func (cur *Cursor) nextCalled() (seq uint64, ok bool) {
	if !cur.backlog.HasNext() {
		return 0, false
	}
	called := cur.consumer.lines.called.Iterator()
	if called.AdvanceIfNeeded(cur.backlog.PeekNext()); !called.HasNext() {
		return 0, false
	}
	cur.backlog.AdvanceIfNeeded(called.PeekNext())
	return called.PeekNext(), true
}

// mustWait decides as joinLine will, when the plan is applied.
func (cur *Cursor) mustWait(d *proto.Delivery) bool {
	c := cur.consumer
	if cur.key = 0; cur.claimed == nil || d.Count > 1 || c.lines.has(d.Seq) {
		return false
	}
	cur.key = keyOf(&c.Config, &d.Message)
	return cur.key != 0 && (cur.claimed[cur.key] || len(c.lines.byKey[cur.key]) > 0)
}

// Take adds the delivery that Peek returned to the plan.
func (cur *Cursor) Take(d *proto.Delivery) {
	cur.pass(d)
	cur.noteHolder()
	if cur.taken++; d.Count == 1 {
		cur.fresh++
	}
}

func (cur *Cursor) pass(d *proto.Delivery) {
	cur.plan.Seqs = append(cur.plan.Seqs, d.Seq)
	cur.noteSize(&d.Message)
	if cur.claimed != nil {
		cur.plan.Keys, cur.claimed[cur.key] = append(cur.plan.Keys, cur.key), true
	}
	switch {
	case cur.source == fromLane:
		cur.passInLane(d.Seq)
	case cur.source == fromSuspects:
		cur.suspectsFrom = d.Seq + 1
	case cur.source == fromReady:
		cur.readyFrom = d.Seq + 1
	case cur.source == fromRequeued:
		a, _ := cur.consumer.pending.Get(d.Seq)
		cur.requeueFrom = a.turn + 1
	case cur.backlog.HasNext():
		cur.backlog.Next()
	default:
		cur.aheadFrom = d.Seq + 1
	}
}

// noteSize leaves the plan of a relay without sizes, so that its deliveries count nothing.
func (cur *Cursor) noteSize(m *proto.Message) {
	if cur.consumer.Config.Relay {
		return
	}
	size := len(m.Body)
	if cur.hand == nil { // a member is sent no header
		size += len(m.Header)
	}
	cur.plan.Sizes = append(cur.plan.Sizes, uint32(size))
}

// Plan returns the operation that records what was taken.
func (cur *Cursor) Plan() proto.Deliver {
	if len(cur.plan.Holders) > 0 {
		cur.padHolders(len(cur.plan.Seqs))
	}
	return cur.plan
}
