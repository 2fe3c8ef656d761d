package history

import (
	"cmp"
	"slices"
)

// The reasons that a dead letter can give.
const (
	outOfDeliveries = "max_deliver"
	terminated      = "terminated"
)

func (d Delivery) timed() bool { return d.Delay > 0 && !d.SentBy.IsZero() }

// checkDelays goes by the stream's clock alone, which may be far from the clients'.
func (f *Features) checkDelays(v *verdict) {
	for _, d := range f.Jobs.Deliveries {
		if early := d.Stored.Add(d.Delay).Sub(d.SentBy); d.timed() && early > 0 {
			v.add(ErrEarly, "by %v or more, %s delivered %+v", early, f.Jobs.Name, d)
		}
	}
}

// checkKeys follows each key through the consumer's own numbering.
func (f *Features) checkKeys(v *verdict) {
	acks := groupBy(f.Jobs.Acks, func(a Ack) uint64 { return a.Seq })
	dead := groupBy(f.DeadLetters, func(l DeadLetter) uint64 { return l.Seq })
	released := func(holder, next Delivery) bool {
		return slices.ContainsFunc(acks[holder.Seq], func(a Ack) bool { return a.Outcome != Refused && a.Call < next.Return }) ||
			slices.ContainsFunc(dead[holder.Seq], func(l DeadLetter) bool { return l.Reason == outOfDeliveries })
	}
	for _, deliveries := range groupBy(f.Jobs.Deliveries, func(d Delivery) string { return d.Subject }) {
		slices.SortFunc(deliveries, func(a, b Delivery) int { return cmp.Compare(a.ConsumerSeq, b.ConsumerSeq) })
		var holder, furthest Delivery
		done := map[uint64]bool{}
		for _, d := range deliveries {
			if holder.Seq != 0 && holder.Seq != d.Seq {
				if done[holder.Seq] = true; done[d.Seq] || !released(holder, d) {
					v.add(ErrKeyShared, "%s delivered %+v and %+v", f.Jobs.Name, holder, d)
				}
			}
			// A delayed message holds up no other, so it alone may be overtaken.
			if d.Delay == 0 && d.Seq < furthest.Seq {
				v.add(ErrReordered, "%s delivered %+v after %+v, of the same key", f.Jobs.Name, d, furthest)
			}
			if holder = d; d.Seq > furthest.Seq {
				furthest = d
			}
		}
	}
}

// checkDeadLetters finds those that should not be there. One that is missing shows
// as a message with neither an acknowledgement nor a letter.
func (f *Features) checkDeadLetters(v *verdict) {
	if len(f.Jobs.Readings) == 0 {
		return
	}
	acks := groupBy(f.Jobs.Acks, func(a Ack) uint64 { return a.Seq })
	deliveries := groupBy(f.Jobs.Deliveries, func(d Delivery) uint64 { return d.Seq })
	for seq, letters := range groupBy(f.DeadLetters, func(l DeadLetter) uint64 { return l.Seq }) {
		l := letters[0]
		wasTerminated := slices.ContainsFunc(acks[seq], func(a Ack) bool { return a.Terminate && a.Outcome != Refused })
		hadCause := l.Reason == terminated && wasTerminated || l.Reason == outOfDeliveries && l.Deliveries == f.MaxDeliver
		switch {
		case len(letters) > 1:
			v.add(ErrDuplicated, "one message became the dead letters %+v", letters)
		case !slices.Contains(f.Jobs.Readings[0].Messages, l.Message):
			v.add(ErrInvented, "%s never had the dead letter %+v", f.Jobs.Name, l)
		case !hadCause:
			v.add(ErrInvented, "the dead letter %+v had no cause", l)
		case slices.ContainsFunc(deliveries[seq], func(d Delivery) bool { return d.Count > l.Deliveries }):
			v.add(ErrMiscounted, "the dead letter %+v had the deliveries %+v", l, deliveries[seq])
		}
	}
}
