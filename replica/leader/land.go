package leader

import (
	"time"

	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

func (l *Leader) shipCommitted(now time.Time) {
	for _, out := range l.flight.parcels {
		l.ship(out, now)
	}
	l.flight.parcels = nil
}

// land answers all that waited for the first entry in flight.
func (l *Leader) land(index uint64, outcome *state.Outcome) {
	f, now := l.flight, time.Now()
	l.shipCommitted(now)
	l.flight, l.trailer = l.trailer, nil
	if f.changesState() || l.proposed == 1 {
		l.lastIndex, l.quietAt = index, now.Add(quietPeriod)
	}
	// A client that is told of its new push consumer must find it being served.
	l.announceOutcome(outcome)
	l.announceTerm()
	consumersChanged := f.entry.Define != nil
	for i, call := range f.batches {
		result := outcome.Results[i]
		if result.Batch != nil && result.Batch.Consumer != nil {
			withGroup, info := *result.Batch, *result.Batch.Consumer
			withGroup.Consumer, result.Batch = l.completeInfo(&info, l.describe()), &withGroup
			consumersChanged = true
		}
		l.answer(call, &wire.Answer{Batch: result.Batch, Err: result.Refusal})
	}
	for _, name := range outcome.Dropped {
		l.closeQueue(name)
	}
	for _, name := range outcome.Stirred {
		l.pulls.activate(name)
	}
	l.readers.stirred = l.readers.stirred || f.changesState()
	if outcome.Regrouped {
		l.readers.regrouped = true
		l.roll.callSoon(now)
	}
	if consumersChanged {
		l.nextReap = earliest(l.nextReap, now.Add(reapGrain))
	}
	for _, r := range f.reads {
		l.serveRead(r, index, now)
	}
}
