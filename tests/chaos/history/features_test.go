package history

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// soundJobs has one key. Its first three messages are delayed by a second, and its
// last three are terminated.
func soundJobs(f *Features) {
	s := soundStream("JOBS", false)
	s.Keyed, f.Jobs, f.MaxDeliver = true, s, 3
	for i := range length - 1 {
		s.Publishes[i].Delay, s.Deliveries[i].Delay = time.Second, time.Second
		s.Readings[0].Messages[i].Delay, s.Readings[1].Messages[i].Delay = time.Second, time.Second
		s.Deliveries[i].Stored, s.Deliveries[i].SentBy = noon, noon.Add(time.Second)
	}
	for i := 1; i < length; i++ {
		s.Acks[i].Terminate = true
		f.DeadLetters = append(f.DeadLetters, DeadLetter{s.Deliveries[i].Message, terminated, 1})
	}
}

// withFeatures adds to a sound history. Its batches are pairs, and its counter gets
// 1, 2, 3 and 4. Perishable n is at sequence 3n, between one that lasts and its marker.
func withFeatures(h *History) *Features {
	log := h.Streams[0].Readings[0].Messages
	f := &Features{
		Followers: []Follower{{"MIRROR", log, slices.Clone(log)}},
		Sightings: []Sighting{{"", "first", 2}, {"", "before third", 5}, {"", "last", 8}},
	}
	soundJobs(f)
	for n := uint64(1); n <= length; n++ {
		a, b := Content{ID: fmt.Sprint("a", n)}, Content{ID: fmt.Sprint("b", n)}
		f.Batches = append(f.Batches, Batch{at(0, Done), []Content{a, b}, 2 * n})
		f.Batched = append(f.Batched, Message{2*n - 1, a}, Message{2 * n, b})

		f.Total += int64(n)
		f.Increments = append(f.Increments, Increment{Seq: n, Amount: int64(n), Total: f.Total})

		then := noon.Add(time.Duration(n) * time.Minute)
		f.Perishables = append(f.Perishables, Perishable{3*n - 1, a.ID, 0}, Perishable{3 * n, b.ID, time.Second})
		f.Remains = append(f.Remains, Remnant{3*n - 1, a.ID, then, false}, Remnant{3*n + 1, b.ID, then.Add(time.Second), true})
	}
	h.Features = f
	return f
}

type featureVariation struct {
	want   error
	change func(f *Features, jobs *Stream)
}

func checkFeatureVariations(t *testing.T, variations map[string]featureVariation) {
	t.Parallel()
	for name, v := range variations {
		h := sound()
		f := withFeatures(h)
		v.change(f, f.Jobs)
		if err := h.Check(); !errors.Is(err, v.want) {
			t.Errorf("%s: got %v, want %v", name, err, v.want)
		}
	}
}

// swapTurns has two messages delivered and settled in each other's place.
func (s *Stream) swapTurns(i, j int) {
	a, b := &s.Deliveries[i], &s.Deliveries[j]
	a.Request, b.Request, a.ConsumerSeq, b.ConsumerSeq = b.Request, a.Request, b.ConsumerSeq, a.ConsumerSeq
	s.Acks[i].Request, s.Acks[j].Request = s.Acks[j].Request, s.Acks[i].Request
}

func TestDelaysAndKeys(t *testing.T) {
	checkFeatureVariations(t, map[string]featureVariation{
		"a sound history":            {nil, func(*Features, *Stream) {}},
		"early":                      {ErrEarly, func(_ *Features, s *Stream) { s.Deliveries[0].SentBy = noon.Add(time.Second - 1) }},
		"never timed":                {ErrInconclusive, func(_ *Features, s *Stream) { s.Deliveries[0].SentBy = time.Time{} }},
		"delayed for good":           {ErrUndelivered, func(_ *Features, s *Stream) { s.Deliveries, s.Acks = s.Deliveries[1:], s.Acks[1:] }},
		"a delayed one is overtaken": {nil, func(_ *Features, s *Stream) { s.swapTurns(2, 3) }},
		"a prompt one is overtaken":  {ErrReordered, func(_ *Features, s *Stream) { s.swapTurns(2, 3); s.Deliveries[2].Delay = 0 }},
		"out before the last's ack":  {ErrKeyShared, func(_ *Features, s *Stream) { s.Acks[0].Request = at(225, Done) }},
		"out beside another key":     {nil, func(_ *Features, s *Stream) { s.Acks[0].Request, s.Deliveries[0].Subject = at(225, Done), "other" }},
		"back after its successor":   {ErrKeyShared, func(_ *Features, s *Stream) { s.Acks[0].Outcome = Unknown; s.redeliver(300, 2, 9) }},
	})
}

func TestDeadLetters(t *testing.T) {
	exhaust := func(f *Features, deliveries uint64) {
		f.Jobs.Acks = f.Jobs.Acks[1:]
		f.DeadLetters = append(f.DeadLetters, DeadLetter{f.Jobs.Deliveries[0].Message, outOfDeliveries, deliveries})
	}
	checkFeatureVariations(t, map[string]featureVariation{
		"out of deliveries":      {nil, func(f *Features, _ *Stream) { exhaust(f, 3) }},
		"given up too soon":      {ErrInvented, func(f *Features, _ *Stream) { exhaust(f, 2) }},
		"terminated, and absent": {ErrUndelivered, func(_ *Features, s *Stream) { s.Acks[0].Terminate = true }},
		"stored twice":           {ErrDuplicated, func(f *Features, _ *Stream) { f.DeadLetters = append(f.DeadLetters, f.DeadLetters[0]) }},
		"altered":                {ErrInvented, func(f *Features, _ *Stream) { f.DeadLetters[0].Sum++ }},
		"never terminated":       {ErrInvented, func(_ *Features, s *Stream) { s.Acks[1].Terminate = false }},
		"delivered afterwards":   {ErrMiscounted, func(_ *Features, s *Stream) { s.Deliveries[1].Count = 2 }},
	})
}

func TestFollowers(t *testing.T) {
	copies := func(change func([]Message) []Message) featureVariation {
		return featureVariation{ErrUnfaithful, func(f *Features, _ *Stream) { f.Followers[0].Copies = change(f.Followers[0].Copies) }}
	}
	checkFeatureVariations(t, map[string]featureVariation{
		"a gap":             copies(func(c []Message) []Message { return slices.Delete(c, 1, 2) }),
		"short":             copies(func(c []Message) []Message { return c[:length-1] }),
		"the last twice":    copies(func(c []Message) []Message { return append(c, c[length-1]) }),
		"backwards":         copies(func(c []Message) []Message { slices.Reverse(c); return c }),
		"altered":           copies(func(c []Message) []Message { c[0].Sum++; return c }),
		"a value twice":     {ErrUnfaithful, func(f *Features, _ *Stream) { f.Sightings[0] = f.Sightings[1] }},
		"not the last":      {ErrUnfaithful, func(f *Features, _ *Stream) { f.Sightings[2] = Sighting{"", "third", 6} }},
		"a value misplaced": {ErrForked, func(f *Features, _ *Stream) { f.Sightings[1].Seq = 4 }},
		"a value made up":   {ErrInvented, func(f *Features, _ *Stream) { f.Sightings = append(f.Sightings, Sighting{"", "new", 9}) }},
	})
}

func TestAtomicBatches(t *testing.T) {
	checkFeatureVariations(t, map[string]featureVariation{
		"in doubt, and whole":      {nil, func(f *Features, _ *Stream) { f.Batches[0].Outcome = Unknown }},
		"in doubt, and absent":     {nil, func(f *Features, _ *Stream) { f.Batches[0].Outcome, f.Batched = Unknown, f.Batched[2:] }},
		"in doubt, and in part":    {ErrTorn, func(f *Features, _ *Stream) { f.Batches[0].Outcome, f.Batched = Unknown, f.Batched[1:] }},
		"interleaved":              {ErrTorn, func(f *Features, _ *Stream) { f.Batched[1].Seq, f.Batched[2].Seq = 3, 2 }},
		"stored twice":             {ErrTorn, func(f *Features, _ *Stream) { f.Batched = append(f.Batched, f.Batched[:2]...) }},
		"acknowledged, and absent": {ErrLost, func(f *Features, _ *Stream) { f.Batched = f.Batched[2:] }},
		"acknowledged elsewhere":   {ErrLost, func(f *Features, _ *Stream) { f.Batches[0].Seq++ }},
		"refused, and stored":      {ErrInvented, func(f *Features, _ *Stream) { f.Batches[0].Outcome = Refused }},
		"never sent":               {ErrInvented, func(f *Features, _ *Stream) { f.Batches = f.Batches[1:] }},
	})
}

func TestCountersAndTTLs(t *testing.T) {
	checkFeatureVariations(t, map[string]featureVariation{
		"a duplicate has no total": {nil, func(f *Features, _ *Stream) { f.Increments[1].Duplicate, f.Increments[1].Total = true, 0 }},
		"a wrong total on the way": {ErrWrongTotal, func(f *Features, _ *Stream) { f.Increments[1].Total++ }},
		"added twice":              {ErrWrongTotal, func(f *Features, _ *Stream) { f.Total += length }},
		"expired early":            {ErrEarly, func(f *Features, _ *Stream) { f.Remains[1].Time = f.Remains[1].Time.Add(-1) }},
		"never expired":            {ErrOverstayed, func(f *Features, _ *Stream) { f.Remains[1].Marker = false }},
		"no marker":                {ErrLost, func(f *Features, _ *Stream) { f.Remains = slices.Delete(f.Remains, 1, 2) }},
		"a lasting one expired":    {ErrLost, func(f *Features, _ *Stream) { f.Remains[0].Marker = true }},
	})
}
