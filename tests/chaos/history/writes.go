package history

import (
	"cmp"
	"slices"
	"time"
)

// checkBatches finds each batch whole, in one run of sequences, or not at all.
func (f *Features) checkBatches(v *verdict) {
	places := groupBy(f.Batched, func(m Message) Content { return m.Content })
	for _, b := range f.Batches {
		var found []Message
		for _, content := range b.Contents {
			found = append(found, places[content]...)
			delete(places, content)
		}
		switch {
		case len(found) > 0 && !b.isWhole(found):
			v.add(ErrTorn, "%+v left %+v", b, found)
		case b.Outcome == Done && (len(found) == 0 || found[len(found)-1].Seq != b.Seq):
			v.add(ErrLost, "%+v left %+v", b, found)
		case b.Outcome == Refused && len(found) > 0:
			v.add(ErrInvented, "%+v left %+v", b, found)
		}
	}
	for _, strays := range places {
		v.add(ErrInvented, "%+v was in no batch", strays[0])
	}
}

func (b Batch) isWhole(found []Message) bool {
	next := found[0].Seq
	return slices.EqualFunc(found, b.Contents, func(m Message, content Content) bool {
		next++
		return m == Message{next - 1, content}
	})
}

func (f *Features) checkCounter(v *verdict) {
	var sum int64
	for _, inc := range slices.SortedFunc(slices.Values(f.Increments), func(a, b Increment) int { return cmp.Compare(a.Seq, b.Seq) }) {
		if sum += inc.Amount; !inc.Duplicate && inc.Total != sum {
			v.add(ErrWrongTotal, "the increments up to %+v add up to %d", inc, sum)
			return
		}
	}
	if f.Total != sum {
		v.add(ErrWrongTotal, "it ends at %d, but the increments add up to %d", f.Total, sum)
	}
}

func (f *Features) checkPerishables(v *verdict) {
	remains := groupBy(f.Remains, func(r Remnant) string { return r.Subject })
	for _, p := range f.Perishables {
		switch left := remains[p.Subject]; {
		case len(left) == 0:
			v.add(ErrLost, "%+v left nothing", p)
		case p.TTL == 0 && (left[0].Marker || left[0].Seq != p.Seq):
			v.add(ErrLost, "%+v became %+v", p, left[0])
		case p.TTL > 0 && !left[0].Marker:
			v.add(ErrOverstayed, "%+v", p)
		case p.TTL > 0 && left[0].Time.Before(f.timeBefore(p.Seq).Add(p.TTL)):
			v.add(ErrEarly, "%+v was stored after %v, and became %+v", p, f.timeBefore(p.Seq), left[0])
		}
	}
}

// timeBefore returns a time that the stream's clock had reached when it stored a
// message, whose own time went with it.
func (f *Features) timeBefore(seq uint64) (reached time.Time) {
	for _, r := range f.Remains {
		if r.Seq < seq {
			reached = r.Time
		}
	}
	return reached
}
