package history

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

const length = 4 // of a sound history's streams, and the rounds of its other clients

func at(call int, outcome Outcome) Request {
	return Request{Client: "c", Call: time.Duration(call), Return: time.Duration(call + 1), Outcome: outcome}
}

func delivery(call int, m Message, count, consumerSeq uint64) Delivery {
	return Delivery{Request: at(call, Done), Message: m, Count: count, ConsumerSeq: consumerSeq}
}

// soundStream publishes message n at time 10n, and again at 100+10n. It delivers
// it at 200+10n, and confirms its ack at once.
func soundStream(name string, workQueue bool) *Stream {
	s := &Stream{Name: name, WorkQueue: workQueue}
	var messages []Message
	var resends []Publish
	for n := 1; n <= length; n++ {
		m := Message{uint64(n), Content{ID: fmt.Sprint("id", n)}}
		s.Publishes = append(s.Publishes, Publish{Request: at(10*n, Done), Content: m.Content, Seq: m.Seq})
		resends = append(resends, Publish{Request: at(100+10*n, Done), Content: Content{ID: m.ID, Attempt: 1}, Seq: m.Seq, Duplicate: true})
		s.Deliveries = append(s.Deliveries, delivery(200+10*n, m, 1, m.Seq))
		s.Acks = append(s.Acks, Ack{Request: at(202+10*n, Done), Seq: m.Seq})
		if !workQueue {
			messages = append(messages, m)
		}
	}
	s.Publishes = append(s.Publishes, resends...)
	s.Readings = []Reading{{"n1", length, messages}, {"n2", length, slices.Clone(messages)}}
	return s
}

// sound leaves its register with the value "last" at sequence 8, by time 50.
func sound() *History {
	h := &History{
		Streams:  []*Stream{soundStream("LOG", false), soundStream("QUEUE", true)},
		Changes:  []Change{{at(1, Done), "GONE", false}, {at(3, Done), "GONE", true}, {at(5, Done), "KEPT", false}},
		Listings: []Listing{{"n1", []string{"KEPT"}}},
	}
	for i, value := range [length]string{"first", "second", "third", "last"} {
		now, seq := 10*(i+1), uint64(2*i+1)
		h.access(RegisterOp{Request: at(now, Done), Access: Write, Value: "before " + value, Seq: seq})
		h.access(RegisterOp{Request: at(now+2, Done), Access: Swap, Value: value, Expect: seq, Seq: seq + 1})
		h.access(read(now+4, value, seq+1))
	}
	return h
}

func (h *History) access(ops ...RegisterOp) { h.Registers = append(h.Registers, ops...) }

func read(call int, value string, seq uint64) RegisterOp {
	return RegisterOp{Request: at(call, Done), Access: Read, Value: value, Seq: seq}
}

func unanswered(call int, outcome Outcome) RegisterOp {
	return RegisterOp{Request: at(call, outcome), Access: Write, Value: "new"}
}

func mismatch(call int, expect, found uint64) RegisterOp {
	return RegisterOp{Request: at(call, Done), Access: Swap, Value: "loser", Expect: expect, Seq: found, Mismatch: true}
}

// extend stores one more message, which is duly consumed.
func (s *Stream) extend(content Content) {
	m := Message{length + 1, content}
	for i := range s.Readings {
		s.Readings[i].LastSeq, s.Readings[i].Messages = m.Seq, append(s.Readings[i].Messages, m)
	}
	s.Deliveries = append(s.Deliveries, delivery(400, m, 1, m.Seq))
	s.Acks = append(s.Acks, Ack{Request: at(402, Done), Seq: m.Seq})
}

func (s *Stream) attempt(outcome Outcome, content Content, seq uint64) {
	s.Publishes = append(s.Publishes, Publish{Request: at(300, outcome), Content: content, Seq: seq})
}

func (s *Stream) redeliver(call int, count, consumerSeq uint64) {
	s.Deliveries = append(s.Deliveries, delivery(call, s.Deliveries[0].Message, count, consumerSeq))
}

var fresh = Content{ID: "fresh"}

// variation changes a sound history, and says what Check must then report.
type variation struct {
	want   error
	change func(h *History, log, queue *Stream)
}

func checkVariations(t *testing.T, variations map[string]variation) {
	t.Parallel()
	for name, v := range variations {
		h := sound()
		v.change(h, h.Streams[0], h.Streams[1])
		if err := h.Check(); !errors.Is(err, v.want) {
			t.Errorf("%s: got %v, want %v", name, err, v.want)
		}
	}
}

func TestPublishes(t *testing.T) {
	checkVariations(t, map[string]variation{
		"a sound history":            {nil, func(_ *History, _, _ *Stream) {}},
		"in doubt, and absent":       {nil, func(_ *History, s, _ *Stream) { s.attempt(Unknown, fresh, 0) }},
		"in doubt, and stored":       {nil, func(_ *History, s, _ *Stream) { s.attempt(Unknown, fresh, 0); s.extend(fresh) }},
		"acknowledged, and absent":   {ErrLost, func(_ *History, s, _ *Stream) { s.attempt(Done, fresh, length+1) }},
		"absent from a work queue":   {ErrLost, func(_ *History, _, q *Stream) { q.attempt(Done, fresh, length+1) }},
		"overwritten":                {ErrLost, func(_ *History, s, _ *Stream) { s.attempt(Done, fresh, length) }},
		"a duplicate of another":     {ErrLost, func(_ *History, s, _ *Stream) { s.Publishes[length].Seq = 2 }},
		"absent through one node":    {ErrLost, func(_ *History, s, _ *Stream) { s.Readings[1].Messages = s.Readings[1].Messages[1:] }},
		"a sequence that nobody saw": {ErrLost, func(_ *History, _, q *Stream) { q.Readings = []Reading{{LastSeq: length + 1}} }},
		"a stream that went back":    {ErrLost, func(_ *History, _, q *Stream) { q.Readings = []Reading{{LastSeq: length - 1}} }},
		"never sent":                 {ErrInvented, func(_ *History, s, _ *Stream) { s.extend(fresh) }},
		"refused, and stored":        {ErrInvented, func(_ *History, s, _ *Stream) { s.attempt(Refused, fresh, 0); s.extend(fresh) }},
		"altered": {ErrInvented, func(_ *History, s, _ *Stream) {
			s.attempt(Unknown, fresh, 0)
			s.extend(Content{ID: fresh.ID, Sum: 1})
		}},
		"stored twice": {ErrDuplicated, func(_ *History, s, _ *Stream) {
			resend := Content{ID: "id1", Attempt: 2}
			s.attempt(Unknown, resend, 0)
			s.extend(resend)
		}},
		"a duplicate of itself":     {ErrDuplicated, func(_ *History, s, _ *Stream) { s.Publishes[0].Duplicate = true }},
		"nodes differ in content":   {ErrForked, func(_ *History, s, _ *Stream) { s.Readings[1].Messages[0].Sum++ }},
		"nodes differ in length":    {ErrForked, func(_ *History, _, q *Stream) { q.Readings[1].LastSeq++ }},
		"a consumer saw otherwise":  {ErrForked, func(_ *History, s, _ *Stream) { s.Deliveries[0].Sum++ }},
		"read backwards":            {ErrReordered, func(_ *History, s, _ *Stream) { slices.Reverse(s.Readings[1].Messages) }},
		"ahead of an earlier ack":   {ErrReordered, func(_ *History, s, _ *Stream) { s.Publishes[0].Request, s.Publishes[0].Client = at(25, Done), "d" }},
		"overtaken in its pipeline": {ErrReordered, func(_ *History, s, _ *Stream) { s.Publishes[1].Call = 5 }},
		"overtaken from elsewhere":  {nil, func(_ *History, s, _ *Stream) { s.Publishes[1].Call, s.Publishes[1].Connection = 5, 1 }},
	})
}

func TestDeliveries(t *testing.T) {
	checkVariations(t, map[string]variation{
		"again, racing its ack":        {nil, func(_ *History, s, _ *Stream) { s.redeliver(212, 2, 9) }},
		"again, after an ack in doubt": {nil, func(_ *History, s, _ *Stream) { s.Acks[0].Outcome = Unknown; s.redeliver(300, 2, 9) }},
		"again, after a confirmed ack": {ErrRedelivered, func(_ *History, s, _ *Stream) { s.redeliver(300, 2, 9) }},
		"left in a work queue":         {ErrRedelivered, func(_ *History, s, q *Stream) { q.Readings = s.Readings }},
		"a count that repeats":         {ErrMiscounted, func(_ *History, s, _ *Stream) { s.redeliver(212, 1, 0) }},
		"a count that falls":           {ErrMiscounted, func(_ *History, s, _ *Stream) { s.redeliver(150, 2, 9) }},
		"a number that repeats":        {ErrMiscounted, func(_ *History, s, _ *Stream) { s.redeliver(212, 2, 1) }},
		"out of the stream's order":    {ErrReordered, func(_ *History, s, _ *Stream) { s.Deliveries[0].ConsumerSeq = 9 }},
		"never delivered":              {ErrUndelivered, func(_ *History, s, _ *Stream) { s.Deliveries, s.Acks = s.Deliveries[1:], s.Acks[1:] }},
		"dropped, and not redelivered": {ErrUndelivered, func(_ *History, _, q *Stream) { q.Acks = q.Acks[1:] }},
	})
}

func TestRegisters(t *testing.T) {
	accesses := func(want error, ops ...RegisterOp) variation {
		return variation{want, func(h *History, _, _ *Stream) { h.access(ops...) }}
	}
	checkVariations(t, map[string]variation{
		"a write in doubt lands late":      accesses(nil, unanswered(60, Unknown), read(70, "last", 8), read(80, "new", 9)),
		"a write in doubt fails a swap":    accesses(nil, unanswered(60, Unknown), mismatch(70, 8, 9)),
		"a swap of a stale value fails":    accesses(nil, mismatch(60, 6, 8)),
		"a stale read":                     accesses(ErrNotLinearizable, read(60, "third", 6)),
		"a read of nothing":                accesses(ErrNotLinearizable, read(60, "", 0)),
		"a write in doubt comes and goes":  accesses(ErrNotLinearizable, unanswered(60, Unknown), read(70, "new", 9), read(80, "last", 8)),
		"a read from the future":           accesses(ErrNotLinearizable, read(60, "new", 9), unanswered(70, Unknown)),
		"a swap fails for no reason":       accesses(ErrNotLinearizable, mismatch(60, 8, 8)),
		"a swap fails on a phantom":        accesses(ErrNotLinearizable, mismatch(60, 8, 9), unanswered(70, Unknown)),
		"a swap of a stale value succeeds": accesses(ErrNotLinearizable, RegisterOp{Request: at(60, Done), Access: Swap, Value: "new", Expect: 7, Seq: 9}),
		"a refused write is read":          accesses(ErrInvented, unanswered(60, Refused), read(70, "new", 9)),
		"a write lands twice":              accesses(ErrDuplicated, read(60, "last", 9)),
		"two values share a sequence":      accesses(ErrForked, unanswered(1, Unknown), read(60, "new", 8)),
	})
}

func TestStreamChanges(t *testing.T) {
	listed := func(want error, names []string, more ...Change) variation {
		return variation{want, func(h *History, _, _ *Stream) {
			h.Changes, h.Listings = append(h.Changes, more...), append(h.Listings, Listing{"n2", names})
		}}
	}
	checkVariations(t, map[string]variation{
		"a deletion in doubt":        listed(nil, nil, Change{at(9, Unknown), "KEPT", true}),
		"a creation that lands late": listed(nil, []string{"KEPT", "GONE"}, Change{at(0, Unknown), "GONE", false}),
		"a stream is denied":         {ErrLost, func(h *History, _, _ *Stream) { h.Denials = []Request{at(9, Refused)} }},
		"a stream vanishes":          listed(ErrLost, nil),
		"a refused deletion":         listed(ErrLost, nil, Change{at(9, Refused), "KEPT", true}),
		"a stream returns":           listed(ErrLost, []string{"KEPT", "GONE"}),
		"a refused creation":         listed(ErrInvented, []string{"KEPT", "NEW"}, Change{at(9, Refused), "NEW", false}),
	})
}

func TestIdleHistoriesProveNothing(t *testing.T) {
	checkVariations(t, map[string]variation{
		"no reading":    {ErrInconclusive, func(_ *History, s, _ *Stream) { s.Readings = nil }},
		"no listing":    {ErrInconclusive, func(h *History, _, _ *Stream) { h.Listings = nil }},
		"no registers":  {ErrInconclusive, func(h *History, _, _ *Stream) { h.Registers = nil }},
		"no duplicates": {ErrInconclusive, func(_ *History, s, _ *Stream) { s.Publishes = s.Publishes[:length] }},
	})
}
