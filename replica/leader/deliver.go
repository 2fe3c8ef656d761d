package leader

import (
	"errors"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	// maxStagedBytes bounds the messages that one entry delivers.
	maxStagedBytes = 4 << 20
	// window is how far a pull may run ahead of its client.
	window = 4 << 20
	// deliveryOverhead makes both of those bound the number of messages too.
	deliveryOverhead = 256
	// fullLinkPause is the wait before offering a parcel to a full link again.
	fullLinkPause = 5 * time.Millisecond
)

type parcel struct {
	encoded []byte
	bytes   int
}

// credit says that a client has taken a parcel, or never will.
type credit struct {
	pull  *pull
	bytes int
	lost  bool
}

func (l *Leader) planDeliveries(m *state.Machine, f *flight) {
	room := maxStagedBytes
	// A map's order changes every time, so no consumer is starved of room.
	for name, q := range l.pulls.active {
		if room <= 0 || l.retiring {
			return
		}
		cursor := m.Cursor(name)
		if cursor == nil || !l.serve(q, cursor, f, &room) {
			delete(l.pulls.active, name)
		}
		if cursor != nil && len(cursor.Plan().Seqs) > 0 {
			f.entry.Deliveries = append(f.entry.Deliveries, cursor.Plan())
			f.size += len(name) + 9*len(cursor.Plan().Seqs)
		}
	}
}

// serve deals a consumer's messages out, and reports whether the queue needs
// another turn even if nothing stirs it.
func (l *Leader) serve(q *queue, cursor *state.Cursor, f *flight, room *int) (again bool) {
	for *room > 0 && !l.retiring {
		p := q.nextWithRoom()
		if p == nil {
			return false
		}
		d, ok, err := cursor.Peek()
		switch {
		case err != nil:
			if l.notice(err); !l.retiring {
				l.endPull(p, proto.PullEnd{Reason: proto.EndFailed, Err: proto.AsError(err)})
			}
		case !ok:
			return l.endDrained(q, f)
		case p.MaxBytes > 0 && p.servedBytes+d.Cost(p.Overhead) > p.MaxBytes:
			l.endPull(p, proto.PullEnd{Reason: proto.EndNextTooLarge})
		default:
			cursor.Take(&d)
			*room -= l.stage(p, &d, f)
		}
	}
	return true
}

// nextWithRoom moves the pull that it returns to the back of the queue.
func (q *queue) nextWithRoom() *pull {
	for range q.waiting.Len() {
		p := q.waiting.Front().Value.(*pull)
		q.waiting.MoveToBack(p.place)
		if p.unconsumed < window {
			return p
		}
	}
	return nil
}

func (l *Leader) stage(p *pull, d *proto.Delivery, f *flight) (bytes int) {
	if len(p.staged) == 0 {
		f.staged = append(f.staged, p)
	}
	bytes = d.Message.Size() + deliveryOverhead
	p.staged = append(p.staged, *d)
	p.stagedBytes += bytes
	p.unconsumed += bytes
	p.served++
	p.servedBytes += d.Cost(p.Overhead)
	if p.served >= p.Batch || p.servedBytes == p.MaxBytes {
		l.endPull(p, proto.PullEnd{Reason: proto.EndFilled})
	}
	return bytes
}

// endDrained ends the pulls that will not wait for more. To tell one that there
// is nothing at all is a read, and needs an entry proposed after it arrived.
func (l *Leader) endDrained(q *queue, f *flight) (again bool) {
	// The pull whose turn found nothing keeps that turn.
	q.waiting.MoveToFront(q.waiting.Back())
	for e := q.waiting.Front(); e != nil; {
		p := e.Value.(*pull)
		e = e.Next()
		switch {
		case !p.NoWait || p.served == 0 && p.Expires > 0:
		case p.served > 0 || l.proposed >= p.fence:
			l.endPull(p, proto.PullEnd{Reason: proto.EndDrained})
		default:
			f.fences, again = true, true
		}
	}
	return again
}

// ship sends a pull its staged deliveries.
func (l *Leader) ship(p *pull, now time.Time) {
	if len(p.staged) == 0 {
		return
	}
	encoded := proto.EncodeSized(&proto.Parcel{Pull: p.call.PullID, Deliveries: p.staged}, p.stagedBytes)
	p.outbox = append(p.outbox, parcel{encoded, p.stagedBytes})
	p.staged, p.stagedBytes = nil, 0
	p.postponeHeartbeat(now)
	l.flush(p, now)
}

func (l *Leader) heartbeat(p *pull, now time.Time) {
	p.postponeHeartbeat(now)
	if len(p.staged) > 0 || p.unconsumed >= window {
		return
	}
	var info *proto.ConsumerInfo
	if l.view(func(m *state.Machine) { info = m.ConsumerInfo(p.Consumer) }) && info != nil {
		beat := proto.Parcel{Pull: p.call.PullID, LastConsumerSeq: info.Delivered.Consumer, LastSeq: info.Delivered.Stream}
		p.outbox = append(p.outbox, parcel{proto.Encode(&beat), deliveryOverhead})
		p.unconsumed += deliveryOverhead
	}
}

// flush empties a pull's outbox as far as the link allows.
func (l *Leader) flush(p *pull, now time.Time) {
	p.retryAt = time.Time{}
	for len(p.outbox) > 0 {
		err := l.send(p, p.outbox[0])
		if errors.Is(err, mesh.ErrBusy) {
			p.retryAt = now.Add(fullLinkPause)
			l.pulls.rearm(p)
			return
		}
		p.outbox[0] = parcel{}
		p.outbox = p.outbox[1:]
		if err != nil {
			l.endPull(p, proto.PullEnd{Reason: proto.EndCancelled})
		}
	}
	l.finishIfDone(p)
}

func (l *Leader) send(p *pull, out parcel) error {
	// Over a newer link, the pull's number may mean another pull.
	if l.mesh.Epoch(p.call.Node) != p.call.Link {
		return mesh.ErrDown
	}
	bytes := out.bytes
	return l.mesh.Go(p.call.Node, wire.Parcels, func(_ []byte, err error) {
		l.inbox.post(func(a *arrivals) { a.credits = append(a.credits, credit{p, bytes, err != nil}) })
	}, out.encoded)
}

func (l *Leader) credit(c credit) {
	wasFull := c.pull.unconsumed >= window
	c.pull.unconsumed -= c.bytes
	if c.lost {
		l.endPull(c.pull, proto.PullEnd{Reason: proto.EndCancelled})
	} else if wasFull {
		l.pulls.activate(c.pull.Consumer)
	}
}
