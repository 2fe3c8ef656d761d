package leader

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// A trailer is a second entry in flight, which keeps the disks busy while the first is applied.
// It has batches alone, since they need no plan.
const (
	// minTrailerBytes is how much must be waiting. Less is better left to grow.
	minTrailerBytes = 1 << 20
	// maxTrailers in a row bounds the wait of what only a plan notices, such as a schedule.
	maxTrailers = 8
)

// mayTrail is false while anyone waits for a plan, or for the state as the first entry leaves it.
func (l *Leader) mayTrail() bool {
	f := l.flight
	if f == nil || len(f.batches) == 0 || f.entry.Define != nil || len(f.reads) > 0 || l.trailer != nil || l.trailers >= maxTrailers {
		return false
	}
	if !l.announced || l.retiring || l.pause.on || len(l.reads)+len(l.pulls.active) > 0 {
		return false
	}
	waiting := 0
	for i := 0; i < len(l.batches) && waiting < minTrailerBytes; i++ {
		waiting += l.batches[i].Size
	}
	return waiting >= minTrailerBytes
}

func (l *Leader) proposeTrailer(now time.Time) {
	first := &l.flight.entry
	f := &flight{entry: proto.Entry{Version: first.Version, Term: l.term, Time: l.clock.read(now, first.Time)}}
	f.entry.Ahead = l.clock.ahead
	l.boardBatches(f)
	l.trailer = f
	l.trailers++
	l.propose(f, now)
}
