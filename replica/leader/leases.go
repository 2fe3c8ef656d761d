package leader

import (
	"cmp"

	"github.com/flotillamq/flotilla/proto"
)

var errSaturated = proto.Errorf(proto.CodeLimit, "the queue has %d messages in flight, which is its limit: delete some", proto.MaxLeased)

// serveTurn is serveRun, except that a pull with a lease gets all that it asks for, and
// then ends: a FIFO group's messages must go to one receiver, under one grant.
func (l *Leader) serveTurn(r *round, p *pull, share uint64) runEnd {
	if p.Lease == nil {
		return l.serveRun(r, p, share)
	}
	end := l.serveRun(r, p, uint64(max(p.Batch, 1)))
	if p.served == 0 {
		return end
	}
	r.cursor.Grant(p.served, *p.Lease)
	deliveries, now := r.flight.parcels[len(r.flight.parcels)-1].content.Deliveries, r.flight.entry.Time
	for i := range deliveries {
		deliveries[i].At, deliveries[i].FirstAt = now, cmp.Or(deliveries[i].FirstAt, now)
	}
	l.endPull(p, proto.PullEnd{Reason: proto.EndDrained})
	return end
}

// refuseIfSaturated tells receivers why they get nothing. Those of a FIFO queue just wait.
func (l *Leader) refuseIfSaturated(r *round) {
	if !r.cursor.Saturated() || r.cursor.Ordered() {
		return
	}
	for p := range r.waiters() {
		if p.Lease != nil {
			l.endPull(p, proto.PullEnd{Reason: proto.EndFailed, Err: errSaturated})
		}
	}
}
