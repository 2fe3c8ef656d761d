package leader

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

const (
	// maxStagedBytes bounds the messages that one entry delivers.
	maxStagedBytes = 4 << 20
	// window is the furthest that a pull may run ahead of its client.
	window = 4 << 20
	// deliveryOverhead makes both of those bound the number of messages too.
	deliveryOverhead = 256
)

// round is one queue's part in the planning of an entry.
type round struct {
	*queue
	cursor *state.Cursor
	config *proto.ConsumerConfig
	flight *flight
	now    time.Time
	// draining gets no more, so that it can take a suspect.
	draining *pull
}

// runEnd says why a pull was given no more.
type runEnd uint8

const (
	served  runEnd = iota // it has had its turn
	drained               // the consumer has nothing
	paced                 // the consumer has more, but not yet
)

func (l *Leader) planDeliveries(m *state.Machine, f *flight, now time.Time) {
	// A map's order changes every time, so no consumer is starved of room.
	for name, q := range l.pulls.active {
		if f.staged >= maxStagedBytes || l.retiring {
			return
		}
		cursor := m.Cursor(name)
		if cursor == nil || !l.serve(&round{queue: q, cursor: cursor, config: cursor.Config(), flight: f, now: now}) {
			delete(l.pulls.active, name)
		}
		if cursor == nil {
			continue
		}
		if plan := cursor.Plan(); len(plan.Seqs) > 0 || plan.Exhaust {
			f.entry.Deliveries = append(f.entry.Deliveries, plan)
			f.size += len(name) + 9*(len(plan.Seqs)+len(plan.Keys)+len(plan.Holders)) + 3*len(plan.Sizes)
			f.staged += cursor.LinedUpBytes()
		}
	}
}

// serve deals a consumer's messages out, and reports whether the queue needs
// another turn even if nothing stirs it.
//
// Each pull gets an even share, as one run. A client often has two pulls open,
// and would see the messages out of order if they were dealt one by one.
func (l *Leader) serve(r *round) (again bool) {
	l.lapsePin(r.queue, r.config, r.now)
	l.takeHands(r)
	l.serveSuspects(r)
	share := 1 + (max(r.cursor.Available(), 1)-1)/uint64(max(r.waiting.Len(), 1))
	for r.flight.staged < maxStagedBytes && !l.retiring {
		p := r.next()
		if p == nil {
			return r.config.Priority != proto.PriorityNone && l.endDrained(r, (*pull).hasRoom)
		}
		switch l.serveTurn(r, p, share) {
		case drained:
			l.refuseIfSaturated(r)
			return r.cursor.Winded() || r.cursor.Exhausting() || l.endDrained(r, func(*pull) bool { return true })
		case paced:
			return false
		case served:
		}
	}
	return true
}

// serveRun gives a pull up to most messages. One that gets any loses its turn.
func (l *Leader) serveRun(r *round, p *pull, most uint64) runEnd {
	r.cursor.DealTo(p.hand)
	for ; most > 0 && p.end == nil && r.eligible(p) && r.flight.staged < maxStagedBytes; most-- {
		d, ok, err := r.cursor.Peek()
		switch {
		case err != nil:
			l.failPull(p, err)
			return served
		case !ok:
			return drained
		}
		if allowed := r.pace.allows(&d, r); allowed.After(r.now) {
			l.pulls.rest(r.queue, allowed)
			return paced
		}
		pin := r.pinFor(&d)
		if p.MaxBytes > 0 && p.servedBytes+d.Cost(p.Overhead) > p.MaxBytes {
			l.endPull(p, proto.PullEnd{Reason: proto.EndNextTooLarge})
			break
		}
		l.pinTo(r, p, pin)
		r.cursor.Take(&d)
		r.pace.note(&d, r)
		r.waiting.MoveToBack(p.place)
		l.stage(p, &d, r.flight)
	}
	return served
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
func (l *Leader) endDrained(r *round, dry func(*pull) bool) (again bool) {
	if r.impatient == 0 {
		return false
	}
	for p := range r.waiters() {
		switch {
		case !p.NoWait || p.served == 0 && p.Expires > 0 || !dry(p):
		case p.served > 0 || l.proposed >= p.fence:
			l.endPull(p, proto.PullEnd{Reason: proto.EndDrained})
		default:
			r.flight.fences, again = true, true
		}
	}
	return again
}
