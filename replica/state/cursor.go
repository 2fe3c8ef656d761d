package state

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/flotillamq/flotilla/proto"
)

// Cursor walks what a consumer could be sent, without changing the machine:
// first redeliveries, then the backlog, then the messages ahead. Its plan holds
// only for the very next entry.
type Cursor struct {
	machine  *Machine
	consumer *consumer
	backlog  roaring64.IntPeekable64

	readyFrom, aheadFrom uint64
	fresh                uint64 // first deliveries taken
	seqs                 []uint64
}

// Cursor returns nil if there is no such consumer.
func (m *Machine) Cursor(name string) *Cursor {
	c := m.consumers[name]
	if c == nil {
		return nil
	}
	return &Cursor{machine: m, consumer: c, backlog: c.backlog.Iterator(), aheadFrom: max(c.Next, c.searchFrom)}
}

// Available is how many deliveries the consumer could be sent, before any is taken.
func (cur *Cursor) Available() uint64 {
	if cur.machine.restoring {
		return 0
	}
	c := cur.consumer
	fresh := c.unread
	if c.Config.Ack != proto.AckNone {
		fresh = min(fresh, uint64(cur.machine.roomFor(c)))
		if c.Config.MaxAckPending > 0 {
			fresh = min(fresh, uint64(max(c.Config.MaxAckPending-c.pending.Len(), 0)))
		}
	}
	return uint64(c.ready.Len()) + fresh
}

// Peek reads the next delivery, if there is one.
func (cur *Cursor) Peek() (d proto.Delivery, ok bool, err error) {
	if cur.machine.restoring {
		return d, false, nil
	}
	c := cur.consumer
	d = proto.Delivery{ConsumerSeq: c.Deliveries + uint64(len(cur.seqs)) + 1, Count: 1, Pending: c.unread - cur.fresh}
	if d.Seq, ok = cur.nextReady(); ok {
		a, _ := c.pending.Get(d.Seq)
		d.Count += a.count
	} else if d.Seq, ok = cur.nextFresh(); ok {
		d.Pending--
	} else {
		return d, false, cur.machine.store.Err()
	}
	stored, err := cur.machine.get(d.Seq)
	d.Time, d.Message = stored.Time, stored.Message
	return d, err == nil, err
}

func (cur *Cursor) nextReady() (seq uint64, ok bool) {
	cur.consumer.ready.Ascend(cur.readyFrom, func(first uint64) bool {
		seq, ok = first, true
		return false
	})
	return seq, ok
}

func (cur *Cursor) nextFresh() (seq uint64, ok bool) {
	c := cur.consumer
	switch {
	case uint64(c.ready.Len())+cur.fresh == cur.Available():
		return 0, false
	case cur.backlog.HasNext():
		return cur.backlog.PeekNext(), true
	}
	ref, ok := cur.machine.store.Next(cur.aheadFrom, c.Config.Filters)
	return ref.Seq, ok
}

// Take adds the delivery that Peek returned to the plan.
func (cur *Cursor) Take(d *proto.Delivery) {
	cur.seqs = append(cur.seqs, d.Seq)
	switch {
	case d.Count > 1:
		cur.readyFrom = d.Seq + 1
		return
	case cur.backlog.HasNext():
		cur.backlog.Next()
	default:
		cur.aheadFrom = d.Seq + 1
	}
	cur.fresh++
}

// Plan returns the operation that records what was taken.
func (cur *Cursor) Plan() proto.Deliver {
	return proto.Deliver{Consumer: cur.consumer.Config.Name, Seqs: cur.seqs}
}
