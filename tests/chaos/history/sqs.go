package history

import (
	"slices"
	"time"
)

// SQSQueue is the history of an SQS queue, which was empty after the round.
type SQSQueue struct {
	Name string
	// FIFO queues drop repeated ids. In the others, no two attempts have the same ID.
	FIFO bool
	// Visibility is the least time that a receive hides its messages for. It is zero if a
	// clock jumped, since that may end a lease early.
	Visibility time.Duration

	Sends    []SQSSend
	Receives []SQSReceive
	Deletes  []SQSVerdict
	Releases []SQSVerdict // set a message's visibility timeout to zero
}

// SQSMessage is a content, and what the queue knows it by.
type SQSMessage struct {
	Content
	MessageID string
	Group     string `json:",omitempty"` // only in a FIFO queue, as is Seq
	Seq       uint64 `json:",omitempty"`
}

// SQSSend is one attempt to store a message. If it is Done, it has the MessageID and Seq
// of whichever attempt was stored.
type SQSSend struct {
	Request
	SQSMessage
}

// SQSReceive is a receive that was answered, with its messages in their order.
type SQSReceive struct {
	Request
	Messages []SQSDelivery
}

// SQSDelivery is a message in a receive.
type SQSDelivery struct {
	SQSMessage
	Count uint64 // 1 the first time
}

// SQSVerdict is one attempt to use the receipt handle of the delivery with that Count.
type SQSVerdict struct {
	Request
	MessageID string
	Count     uint64
}

// receipt is a delivery, and the request that brought it.
type receipt struct {
	Request
	SQSDelivery
}

func (q *SQSQueue) check(v *verdict) {
	var receipts []receipt
	var held []SQSMessage
	seen := map[SQSMessage]bool{}
	for _, r := range q.Receives {
		for _, d := range r.Messages {
			if receipts = append(receipts, receipt{r.Request, d}); !seen[d.SQSMessage] {
				held, seen[d.SQSMessage] = append(held, d.SQSMessage), true
			}
		}
	}
	q.checkSends(v, held)
	deletes, releases := possibleVerdicts(q.Deletes), possibleVerdicts(q.Releases)
	for id, ofOne := range groupBy(receipts, func(r receipt) string { return r.MessageID }) {
		q.checkDeletes(v, ofOne, deletes[id])
		q.checkLeases(v, ofOne, releases[id])
	}
	if q.FIFO {
		groups := groupBy(held, func(m SQSMessage) string { return m.Group })
		q.checkSequences(v, groups)
		q.checkTurns(v, groups, deletes)
	}
}

// possibleVerdicts returns those that may have taken effect, by MessageID.
func possibleVerdicts(all []SQSVerdict) map[string][]SQSVerdict {
	possible := slices.DeleteFunc(slices.Clone(all), func(s SQSVerdict) bool { return s.Outcome == Refused })
	return groupBy(possible, func(s SQSVerdict) string { return s.MessageID })
}

func (q *SQSQueue) checkSends(v *verdict, held []SQSMessage) {
	var sends []Send
	var contents []Content
	for _, m := range held {
		contents = append(contents, m.Content)
	}
	copies := groupBy(held, func(m SQSMessage) string { return m.ID })
	for _, s := range q.Sends {
		// SQS does not say whether a send was a duplicate, so in a FIFO queue any may be.
		sends = append(sends, Send{Request: s.Request, Content: s.Content, Duplicate: q.FIFO})
		for _, m := range copies[s.ID] {
			if s.Outcome == Done && (m.MessageID != s.MessageID || m.Seq != s.Seq || m.Group != s.Group) {
				v.add(ErrForked, "%s confirmed %+v, and delivered %+v", q.Name, s, m)
			}
		}
	}
	checkStoredOnce(v, q.Name, sends, contents)
}

// checkDeletes wants one message to come until it is deleted, and not afterwards.
func (q *SQSQueue) checkDeletes(v *verdict, receipts []receipt, deletes []SQSVerdict) {
	if len(deletes) == 0 {
		v.add(ErrUndelivered, "%+v of %s had %d deliveries, and no delete", receipts[0].SQSMessage, q.Name, len(receipts))
	}
	for _, r := range receipts {
		for _, d := range deletes {
			if d.Outcome == Done && d.Return < r.Call {
				v.add(ErrRedelivered, "%s delivered %+v after %+v", q.Name, r, d)
			}
		}
	}
}

// checkLeases wants one message's counts to rise, and each receiver to have it alone for its time.
func (q *SQSQueue) checkLeases(v *verdict, receipts []receipt, releases []SQSVerdict) {
	for i, a := range receipts {
		for j, b := range receipts {
			released := func(s SQSVerdict) bool { return s.Count == a.Count && s.Call < b.Return }
			switch {
			case i < j && a.Count == b.Count, a.Count > b.Count && a.Return < b.Call:
				v.add(ErrMiscounted, "%s delivered %+v, and then %+v", q.Name, a, b)
			case a.Count < b.Count && b.Return < a.Call+q.Visibility && !slices.ContainsFunc(releases, released):
				v.add(ErrEarly, "%s delivered %+v while %+v hid it", q.Name, b, a)
			}
		}
	}
}

// checkSequences wants a message to stand behind those of its group that were confirmed
// before it was first sent.
func (q *SQSQueue) checkSequences(v *verdict, groups map[string][]SQSMessage) {
	sent, confirmed := map[string]time.Duration{}, map[string]time.Duration{}
	lower := func(times map[string]time.Duration, id string, t time.Duration) {
		if earliest, ok := times[id]; !ok || t < earliest {
			times[id] = t
		}
	}
	for _, s := range q.Sends {
		if lower(sent, s.ID, s.Call); s.Outcome == Done {
			lower(confirmed, s.ID, s.Return)
		}
	}
	for _, group := range groups {
		for _, a := range group {
			stored, ok := confirmed[a.ID]
			if i := slices.IndexFunc(group, func(b SQSMessage) bool { return b.Seq <= a.Seq && stored < sent[b.ID] }); ok && i >= 0 {
				v.add(ErrReordered, "%s has %+v ahead of %+v, which was confirmed before it was sent", q.Name, group[i], a)
			}
		}
	}
}

// checkTurns wants all that is ahead of a delivery in its group to be deleted, or earlier in
// the same receive. So no receiver gets past a message that another has.
func (q *SQSQueue) checkTurns(v *verdict, groups map[string][]SQSMessage, deletes map[string][]SQSVerdict) {
	for _, r := range q.Receives {
		for i, d := range r.Messages {
			for _, ahead := range groups[d.Group] {
				if ahead.Seq >= d.Seq || slices.ContainsFunc(deletes[ahead.MessageID], func(s SQSVerdict) bool { return s.Call < r.Return }) {
					continue
				}
				switch place := slices.IndexFunc(r.Messages, func(other SQSDelivery) bool { return other.SQSMessage == ahead }); {
				case place < 0:
					v.add(ErrKeyShared, "%s delivered %+v before %+v was deleted", q.Name, receipt{r.Request, d}, ahead)
				case place > i:
					v.add(ErrReordered, "%s delivered %+v", q.Name, r)
				}
			}
		}
	}
}

func (q *SQSQueue) tally(into map[string]int) {
	confirmed := slices.DeleteFunc(slices.Clone(q.Sends), func(s SQSSend) bool { return s.Outcome != Done })
	ids := len(groupBy(confirmed, func(s SQSSend) string { return s.ID }))
	if into["publishes to "+q.Name] = ids; q.FIFO {
		into["duplicates to "+q.Name] = len(confirmed) - ids
	}
	into["confirmed deletes of "+q.Name] = count(q.Deletes, func(s SQSVerdict) bool { return s.Outcome == Done })
}
