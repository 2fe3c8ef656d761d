package leader

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// burst is how much of a rate limit may be saved up. Without it, an entry could
// carry only one message.
const burst = 100 * time.Millisecond

// pace holds a consumer to its rate limit, and to its messages' original timing.
type pace struct {
	paidUntil time.Time // when the bytes sent so far have had their time
	// The last first delivery went out at sent, and its message is from stored.
	sent   time.Time
	stored int64
}

// allows returns the earliest time for a delivery.
func (p *pace) allows(d *proto.Delivery, r *round) (at time.Time) {
	if r.config.RateLimit > 0 {
		at = p.paidUntil
	}
	if r.config.Replay && d.Count == 1 && !p.sent.IsZero() && d.Time <= r.cursor.Created() {
		at = latest(at, p.sent.Add(time.Duration(d.Time-p.stored)))
	}
	return at
}

func (p *pace) note(d *proto.Delivery, r *round) {
	if rate := r.config.RateLimit; rate > 0 {
		seconds := float64(8*d.Cost(0)) / float64(rate)
		p.paidUntil = latest(p.paidUntil, r.now.Add(-burst)).Add(time.Duration(seconds * float64(time.Second)))
	}
	if r.config.Replay && d.Count == 1 {
		p.sent, p.stored = r.now, d.Time
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
