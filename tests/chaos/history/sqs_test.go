package history

import (
	"errors"
	"fmt"
	"testing"
)

func sqsMessage(n int) SQSMessage {
	return SQSMessage{Content: Content{ID: fmt.Sprint("id", n)}, MessageID: fmt.Sprint("m", n), Group: "g", Seq: uint64(n)}
}

// soundSQS sends message n at time 10n and, with FIFO, again at 100+10n. It delivers it
// at 100+100n, hidden for 20, and deletes it 50 later.
func soundSQS(fifo bool) *SQSQueue {
	q := &SQSQueue{Name: "ORDERS", FIFO: fifo, Visibility: 20}
	for n := 1; n <= length; n++ {
		q.send(10*n, Done, sqsMessage(n))
		q.receive(100+100*n, 1, sqsMessage(n))
		q.Deletes = append(q.Deletes, SQSVerdict{at(150+100*n, Done), sqsMessage(n).MessageID, 1})
	}
	for n := 1; fifo && n <= length; n++ {
		resend := sqsMessage(n)
		resend.Attempt = 1
		q.send(100+10*n, Done, resend)
	}
	return q
}

func (q *SQSQueue) send(call int, outcome Outcome, m SQSMessage) {
	q.Sends = append(q.Sends, SQSSend{at(call, outcome), m})
}

func (q *SQSQueue) receive(call int, count uint64, messages ...SQSMessage) {
	r := SQSReceive{Request: at(call, Done)}
	for _, m := range messages {
		r.Messages = append(r.Messages, SQSDelivery{m, count})
	}
	q.Receives = append(q.Receives, r)
}

// work delivers one more message, which is duly deleted.
func (q *SQSQueue) work(m SQSMessage) {
	q.receive(900, 1, m)
	q.Deletes = append(q.Deletes, SQSVerdict{at(902, Done), m.MessageID, 1})
}

type sqsVariations map[string]struct {
	want   error
	change func(*SQSQueue)
}

func (variations sqsVariations) check(t *testing.T, fifo bool) {
	t.Helper()
	for name, v := range variations {
		h := sound()
		h.SQS = []*SQSQueue{soundSQS(fifo)}
		v.change(h.SQS[0])
		if err := h.Check(); !errors.Is(err, v.want) {
			t.Errorf("%s, with FIFO %v: got %v, want %v", name, fifo, err, v.want)
		}
	}
}

func TestAnySQSQueue(t *testing.T) {
	t.Parallel()
	first, extra, twin := sqsMessage(1), sqsMessage(length+1), sqsMessage(1)
	twin.MessageID = "twin"
	afterRelease := func(outcome Outcome, count uint64) func(*SQSQueue) {
		return func(q *SQSQueue) {
			q.Releases = []SQSVerdict{{at(205, outcome), first.MessageID, count}}
			q.receive(210, 2, first)
		}
	}
	variations := sqsVariations{
		"sound":                          {nil, func(*SQSQueue) {}},
		"unanswered, and not stored":     {nil, func(q *SQSQueue) { q.send(800, Unknown, extra) }},
		"unanswered, and stored":         {nil, func(q *SQSQueue) { q.send(800, Unknown, SQSMessage{Content: extra.Content}); q.work(extra) }},
		"again, after its timeout":       {nil, func(q *SQSQueue) { q.receive(230, 2, first) }},
		"again, after a release":         {nil, afterRelease(Unknown, 1)},
		"again, after a clock's jump":    {nil, func(q *SQSQueue) { q.Visibility = 0; q.receive(210, 2, first) }},
		"again, after a delete in doubt": {nil, func(q *SQSQueue) { q.Deletes[0].Outcome = Unknown; q.receive(260, 2, first) }},

		"confirmed, and never delivered": {ErrLost, func(q *SQSQueue) { q.send(800, Done, extra) }},
		"refused, and stored":            {ErrInvented, func(q *SQSQueue) { q.send(800, Refused, extra); q.work(extra) }},
		"garbled":                        {ErrInvented, func(q *SQSQueue) { q.Receives[0].Messages[0].Sum++ }},
		"stored twice":                   {ErrDuplicated, func(q *SQSQueue) { q.work(twin) }},
		"confirmed under another id":     {ErrForked, func(q *SQSQueue) { q.Sends[0].MessageID = "other" }},
		"again, after its delete":        {ErrRedelivered, func(q *SQSQueue) { q.receive(260, 2, first) }},
		"gone without a delete":          {ErrUndelivered, func(q *SQSQueue) { q.Deletes[length-1].Outcome = Refused }},
		"a count that repeats":           {ErrMiscounted, func(q *SQSQueue) { q.receive(230, 1, first) }},
		"a count that falls":             {ErrMiscounted, func(q *SQSQueue) { q.receive(150, 2, first) }},
		"again, while hidden":            {ErrEarly, func(q *SQSQueue) { q.receive(210, 2, first) }},
		"after a refused release":        {ErrEarly, afterRelease(Refused, 1)},
		"after another's release":        {ErrEarly, afterRelease(Done, 2)},
		"idle":                           {ErrInconclusive, func(q *SQSQueue) { *q = SQSQueue{} }},
	}
	variations.check(t, false)
	variations.check(t, true)
}

func TestAFIFOQueue(t *testing.T) {
	t.Parallel()
	together := func(a, b int) func(*SQSQueue) {
		return func(q *SQSQueue) { q.Receives = q.Receives[2:]; q.receive(200, 1, sqsMessage(a), sqsMessage(b)) }
	}
	other, resend := sqsMessage(length+1), sqsMessage(1)
	other.Group, resend.Attempt, resend.MessageID = "other", 1, "resend"
	sqsVariations{
		"two in one receive": {nil, together(1, 2)},
		"another group overtakes": {nil, func(q *SQSQueue) {
			q.send(50, Done, other)
			q.work(other)
			q.Receives[length].Request = at(60, Done)
		}},
		"sent at the same time": {nil, func(q *SQSQueue) { q.Sends[1].Request = q.Sends[0].Request }},

		"a resend stored":           {ErrDuplicated, func(q *SQSQueue) { q.work(resend) }},
		"a resend with its own seq": {ErrForked, func(q *SQSQueue) { q.Sends[length].Seq = 9 }},
		"backwards in one receive":  {ErrReordered, together(2, 1)},
		"ahead of an earlier send":  {ErrReordered, func(q *SQSQueue) { q.Sends[0].Request = at(25, Done) }},
		"past a message in flight":  {ErrKeyShared, func(q *SQSQueue) { q.Receives[1].Request = at(210, Done) }},
		"past a waiting message":    {ErrKeyShared, func(q *SQSQueue) { q.Receives[1].Request = at(190, Done) }},
		"no resends":                {ErrInconclusive, func(q *SQSQueue) { q.Sends = q.Sends[:length] }},
	}.check(t, true)
}
