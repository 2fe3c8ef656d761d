package history

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

const base = 7 // of each partition of soundQueues

// soundQueues sends task n, and event n, at time 10n, and again at 100+10n. It delivers
// them at 200+10n, settles them at once, and reads the commits. Every other task has a result.
func soundQueues() *Queues {
	const tasks = 2 * length
	q := &Queues{
		Tasks:   Classic{Name: "TASKS"},
		Results: Partitioned{Name: "RESULTS", Base: []uint64{base}, End: []uint64{base + length}},
		Events:  Partitioned{Name: "EVENTS", Base: []uint64{base, base}, End: []uint64{base + tasks, base}},
	}
	var resends []Send
	for n := 1; n <= tasks; n++ {
		content, place := Content{ID: fmt.Sprint("id", n)}, Place{Offset: uint64(base + n - 1)}
		q.Tasks.Sends = append(q.Tasks.Sends, Send{Request: at(10*n, Done), Content: content, Key: "k"})
		resends = append(resends, Send{Request: at(100+10*n, Done), Content: Content{ID: content.ID, Attempt: 1}, Key: "k", Duplicate: true})

		q.Tasks.Handouts = append(q.Tasks.Handouts, Handout{at(200+10*n, Done), content, 1})
		settlement := Settlement{Request: at(202+10*n, Done), ID: content.ID}
		if n%2 == 1 {
			settlement.Result, settlement.Sent = &content, true
			q.Results.Entries = append(q.Results.Entries, Entry{Place{Offset: uint64(base + n/2)}, content})
		}
		q.Tasks.Settlements = append(q.Tasks.Settlements, settlement)

		q.Events.Entries = append(q.Events.Entries, Entry{place, content})
		q.Group.Reads = append(q.Group.Reads, GroupRead{at(200+10*n, Done), Entry{place, content}})
		q.Group.Commits = append(q.Group.Commits, Commit{at(202+10*n, Done), place})
		q.Group.audit(204+10*n, place.Offset+1)
	}
	q.Tasks.Sends = append(q.Tasks.Sends, resends...)
	q.Events.Sends = slices.Clone(q.Tasks.Sends)
	return q
}

func (g *Group) audit(call int, position uint64) {
	g.Audits = append(g.Audits, Audit{at(call, Done), map[int]uint64{0: position, 1: base}})
}

// handOut delivers a task, which is duly acknowledged.
func (c *Classic) handOut(call int, content Content, count uint64) {
	c.Handouts = append(c.Handouts, Handout{at(call, Done), content, count})
	c.Settlements = append(c.Settlements, Settlement{Request: at(500, Done), ID: content.ID})
}

func (p *Partitioned) store(partition int, content Content) Entry {
	e := Entry{Place{partition, p.End[partition]}, content}
	p.Entries = append(p.Entries, e)
	p.End[partition]++
	return e
}

// storeEvent stores one more, which the group duly gets.
func (q *Queues) storeEvent(partition int, content Content) {
	q.Group.Reads = append(q.Group.Reads, GroupRead{at(400, Done), q.Events.store(partition, content)})
}

func send(sends *[]Send, call int, outcome Outcome, key string) {
	*sends = append(*sends, Send{Request: at(call, outcome), Content: fresh, Key: key})
}

type queueVariation struct {
	want   error
	change func(*Queues)
}

func checkQueueVariations(t *testing.T, variations map[string]queueVariation) {
	t.Parallel()
	for name, v := range variations {
		h := sound()
		h.Queues = soundQueues()
		v.change(h.Queues)
		if err := h.Check(); !errors.Is(err, v.want) {
			t.Errorf("%s: got %v, want %v", name, err, v.want)
		}
	}
}

var secondTask = Content{ID: "id2"} // which has no result

func TestAClassicQueue(t *testing.T) {
	checkQueueVariations(t, map[string]queueVariation{
		"sound":                      {nil, func(*Queues) {}},
		"unanswered, and not stored": {nil, func(q *Queues) { send(&q.Tasks.Sends, 300, Unknown, "") }},
		"unanswered, and stored":     {nil, func(q *Queues) { send(&q.Tasks.Sends, 300, Unknown, ""); q.Tasks.handOut(400, fresh, 1) }},
		"a duplicate of its own try": {nil, func(q *Queues) { q.Tasks.Sends[0].Duplicate = true }},
		"redelivered before the ack": {nil, func(q *Queues) { q.Tasks.handOut(222, secondTask, 2) }},

		"confirmed, and never delivered": {ErrLost, func(q *Queues) { send(&q.Tasks.Sends, 300, Done, "") }},
		"a resend confirmed as new":      {ErrLost, func(q *Queues) { q.Tasks.Sends[2*length].Duplicate = false }},
		"refused, and stored":            {ErrInvented, func(q *Queues) { send(&q.Tasks.Sends, 300, Refused, ""); q.Tasks.handOut(400, fresh, 1) }},
		"garbled":                        {ErrInvented, func(q *Queues) { q.Tasks.Handouts[1].Sum++ }},
		"a resend stored":                {ErrDuplicated, func(q *Queues) { q.Tasks.handOut(200, Content{ID: "id2", Attempt: 1}, 1) }},
		"one attempt stored twice":       {ErrDuplicated, func(q *Queues) { q.Tasks.handOut(200, secondTask, 1) }},
		"redelivered after the ack":      {ErrRedelivered, func(q *Queues) { q.Tasks.handOut(224, secondTask, 2) }},
		"gone without an ack":            {ErrUndelivered, func(q *Queues) { q.Tasks.Settlements[1].Outcome = Refused }},
		"no resends":                     {ErrInconclusive, func(q *Queues) { q.Tasks.Sends = q.Tasks.Sends[:2*length] }},
	})
}

func TestAckAndPublish(t *testing.T) {
	rival := Content{ID: "id1", Attempt: 1}
	settleToo := func(q *Queues, sent bool) {
		q.Tasks.Settlements = append(q.Tasks.Settlements, Settlement{at(212, Done), rival.ID, &rival, sent})
	}
	checkQueueVariations(t, map[string]queueVariation{
		"a rival comes too late": {nil, func(q *Queues) { settleToo(q, false) }},
		"sent by a lost try":     {nil, func(q *Queues) { q.Tasks.Settlements[0].Sent = false }},

		"a rival's is sent too":    {ErrDuplicated, func(q *Queues) { settleToo(q, true); q.Results.store(0, rival) }},
		"forwarded twice":          {ErrDuplicated, func(q *Queues) { q.Results.store(0, q.Results.Entries[0].Content) }},
		"a rival is told it sent":  {ErrLost, func(q *Queues) { settleToo(q, true) }},
		"acknowledged, never sent": {ErrLost, func(q *Queues) { q.Tasks.Settlements[1].Result = &secondTask }},
		"sent by nobody":           {ErrInvented, func(q *Queues) { q.Results.store(0, secondTask) }},
		"refused, and sent": {ErrInvented, func(q *Queues) {
			q.Tasks.Settlements[0].Outcome, q.Tasks.Settlements[0].Sent = Refused, false
			settleToo(q, false)
		}},
	})
}

func TestAStreamQueue(t *testing.T) {
	checkQueueVariations(t, map[string]queueVariation{
		"another key, elsewhere": {nil, func(q *Queues) { send(&q.Events.Sends, 1, Done, "other"); q.storeEvent(1, fresh) }},
		"unanswered, and late":   {nil, func(q *Queues) { send(&q.Events.Sends, 1, Unknown, "k"); q.storeEvent(0, fresh) }},

		"confirmed, and missing":  {ErrLost, func(q *Queues) { send(&q.Events.Sends, 300, Done, "k") }},
		"stored twice":            {ErrDuplicated, func(q *Queues) { q.storeEvent(0, secondTask) }},
		"a key in two partitions": {ErrReordered, func(q *Queues) { send(&q.Events.Sends, 300, Done, "k"); q.storeEvent(1, fresh) }},
		"confirmed, and late":     {ErrReordered, func(q *Queues) { send(&q.Events.Sends, 1, Done, "k"); q.storeEvent(0, fresh) }},
		"an offset left out":      {ErrGap, func(q *Queues) { q.Results.Entries[length-1].Offset++; q.Results.End[0]++ }},
		"an end with no entry":    {ErrGap, func(q *Queues) { q.Events.End[1]++ }},
		"a partition too many":    {ErrInvented, func(q *Queues) { q.Results.Entries[0].Partition = 1 }},
		"not read":                {ErrInconclusive, func(q *Queues) { q.Events.End = nil }},
	})
}

func TestAGroup(t *testing.T) {
	reread := func(q *Queues, call int) {
		q.Group.Reads = append(q.Group.Reads, GroupRead{at(call, Done), q.Events.Entries[0]})
	}
	checkQueueVariations(t, map[string]queueVariation{
		"read again before the commit":  {nil, func(q *Queues) { reread(q, 212) }},
		"audited amid a commit":         {nil, func(q *Queues) { q.Group.audit(222, base+1); q.Group.audit(222, base+2) }},
		"an unanswered commit was made": {nil, func(q *Queues) { q.Group.Commits[0].Outcome = Unknown }},

		"read again after the commit": {ErrRewound, func(q *Queues) { reread(q, 214) }},
		"a commit forgotten":          {ErrRewound, func(q *Queues) { q.Group.Audits[1].Positions[0]-- }},
		"an earlier round forgotten":  {ErrRewound, func(q *Queues) { delete(q.Group.Audits[0].Positions, 1) }},
		"a position seen, then gone":  {ErrRewound, func(q *Queues) { q.Group.Commits[0].Outcome = Unknown; q.Group.audit(216, base) }},
		"a refused commit was made":   {ErrInvented, func(q *Queues) { q.Group.Commits[0].Outcome = Refused }},
		"an entry passed over":        {ErrUndelivered, func(q *Queues) { q.Group.Reads = q.Group.Reads[:2*length-1] }},
		"an entry ahead of its turn":  {ErrGap, func(q *Queues) { q.Group.Reads[1].Request = at(200, Done) }},
		"another entry at its place":  {ErrForked, func(q *Queues) { q.Group.Reads[0].Sum++ }},
	})
}
