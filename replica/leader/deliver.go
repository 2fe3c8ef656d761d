package leader

import (
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

const (
	// maxStagedBytes bounds the messages that one entry delivers.
	maxStagedBytes = 4 << 20
	// window is how far a pull may run ahead of its client.
	window = 4 << 20
	// deliveryOverhead makes both of those bound the number of messages too.
	deliveryOverhead = 256
)

func (l *Leader) planDeliveries(m *state.Machine, f *flight) {
	// A map's order changes every time, so no consumer is starved of room.
	for name, q := range l.pulls.active {
		if f.staged >= maxStagedBytes || l.retiring {
			return
		}
		cursor := m.Cursor(name)
		if cursor == nil || !l.serve(q, cursor, f) {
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
//
// Each pull gets an even share, as one run. A client often has two pulls open,
// and would see the messages out of order if they were dealt one by one.
func (l *Leader) serve(q *queue, cursor *state.Cursor, f *flight) (again bool) {
	share := 1 + (max(cursor.Available(), 1)-1)/uint64(max(q.waiting.Len(), 1))
	for f.staged < maxStagedBytes && !l.retiring {
		p := q.nextWithRoom()
		if p == nil {
			return false
		}
		if drained := l.serveRun(p, share, cursor, f); drained {
			return l.endDrained(q, f)
		}
	}
	return true
}

// nextWithRoom leaves the pull that it returns at the front of the queue.
func (q *queue) nextWithRoom() *pull {
	for range q.waiting.Len() {
		p := q.waiting.Front().Value.(*pull)
		if p.unconsumed < window {
			return p
		}
		q.waiting.MoveToBack(p.place)
	}
	return nil
}

// serveRun gives a pull up to most messages. One that gets any loses its turn.
func (l *Leader) serveRun(p *pull, most uint64, cursor *state.Cursor, f *flight) (drained bool) {
	for ; most > 0 && p.end == nil && p.unconsumed < window && f.staged < maxStagedBytes; most-- {
		d, ok, err := cursor.Peek()
		switch {
		case err != nil:
			if l.notice(err); !l.retiring {
				l.endPull(p, proto.PullEnd{Reason: proto.EndFailed, Err: proto.AsError(err)})
			}
			return false
		case !ok:
			return true
		case p.MaxBytes > 0 && p.servedBytes+d.Cost(p.Overhead) > p.MaxBytes:
			l.endPull(p, proto.PullEnd{Reason: proto.EndNextTooLarge})
		default:
			cursor.Take(&d)
			p.queue.waiting.MoveToBack(p.place)
			l.stage(p, &d, f)
		}
	}
	return false
}

func (l *Leader) stage(p *pull, d *proto.Delivery, f *flight) {
	if n := len(f.parcels); n == 0 || f.parcels[n-1].pull != p {
		f.parcels = append(f.parcels, newParcel(p))
	}
	last, bytes := f.parcels[len(f.parcels)-1], d.Message.Size()+deliveryOverhead
	last.content.Deliveries = append(last.content.Deliveries, *d)
	last.bytes += bytes
	f.staged += bytes
	p.unconsumed += bytes
	p.served++
	p.servedBytes += d.Cost(p.Overhead)
	if p.served >= p.Batch || p.servedBytes == p.MaxBytes {
		l.endPull(p, proto.PullEnd{Reason: proto.EndFilled})
	}
}

// endDrained ends the pulls that will not wait for more. To tell one that there
// is nothing at all is a read, and needs an entry proposed after it arrived.
func (l *Leader) endDrained(q *queue, f *flight) (again bool) {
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
