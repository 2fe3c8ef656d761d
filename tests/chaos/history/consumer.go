package history

import (
	"cmp"
	"slices"
)

func (s *Stream) checkConsumer(v *verdict, seen ledger, dead []DeadLetter) {
	letters := groupBy(dead, func(l DeadLetter) uint64 { return l.Seq })
	deliveries := groupBy(s.Deliveries, func(d Delivery) uint64 { return d.Seq })
	acks := groupBy(s.Acks, func(a Ack) uint64 { return a.Seq })
	for _, seq := range seen.seqs() {
		// Workers drop some deliveries, so one delivery alone is not enough.
		if len(letters[seq]) == 0 && !slices.ContainsFunc(acks[seq], func(a Ack) bool { return a.Outcome != Refused && !a.Terminate }) {
			v.add(ErrUndelivered, "message %d of %s had %d deliveries, and no ack or dead letter", seq, s.Name, len(deliveries[seq]))
		}
		s.checkRedeliveries(v, deliveries[seq], acks[seq])
	}
	s.checkDeliveryOrder(v)
	for _, r := range s.Readings {
		if s.WorkQueue && len(r.Messages) > 0 {
			v.add(ErrRedelivered, "the work queue %s still has %+v through %s", s.Name, r.Messages[0], r.Node)
		}
	}
}

// checkRedeliveries takes the deliveries and acks of one message.
func (s *Stream) checkRedeliveries(v *verdict, deliveries []Delivery, acks []Ack) {
	for i, d := range deliveries {
		for _, a := range acks {
			if a.Outcome == Done && a.Return < d.Call {
				v.add(ErrRedelivered, "%s delivered %+v after %+v", s.Name, d, a)
			}
		}
		for j, other := range deliveries {
			if j < i && other.Count == d.Count || other.Return < d.Call && other.Count > d.Count {
				v.add(ErrMiscounted, "%s delivered %+v after %+v", s.Name, d, other)
			}
		}
	}
}

// checkDeliveryOrder goes by the consumer's own numbering, which all its workers
// share: no number is used twice, and first deliveries follow the stream unless it is Keyed.
func (s *Stream) checkDeliveryOrder(v *verdict) {
	numbered := slices.SortedFunc(slices.Values(s.Deliveries), func(a, b Delivery) int { return cmp.Compare(a.ConsumerSeq, b.ConsumerSeq) })
	var furthest Delivery
	for i, d := range numbered {
		if i > 0 && d.ConsumerSeq == numbered[i-1].ConsumerSeq {
			v.add(ErrMiscounted, "%s gave one number to %+v and %+v", s.Name, numbered[i-1], d)
		}
		if !s.Keyed && d.Count == 1 && d.Seq < furthest.Seq {
			v.add(ErrReordered, "%s first delivered %+v after %+v", s.Name, d, furthest)
		}
		if d.Seq > furthest.Seq {
			furthest = d
		}
	}
}
