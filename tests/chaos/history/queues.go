package history

// Queues is the history of the clients that use the Go SDK. That retries by itself, so
// each Request here is one call of it, which may have reached several nodes.
type Queues struct {
	// Tasks is a classic queue that drops repeated ids.
	Tasks Classic
	// Results gets what acknowledges tasks and publishes in one step. It drops no repeats.
	Results Partitioned
	// Events drops repeated ids, and has one group.
	Events Partitioned
	Group  Group
}

// Send is one attempt to store a message in a queue. A Duplicate may be of this very attempt.
type Send struct {
	Request
	Content
	Key       string `json:",omitempty"` // that picks its partition
	Duplicate bool
}

// Classic is the history of a classic queue, which was empty before and after the round.
type Classic struct {
	Name        string
	Sends       []Send
	Handouts    []Handout
	Settlements []Settlement
}

// Handout is a delivery from a classic queue. It may have lain in a buffer, so its Call is
// the latest time that is known to precede its sending.
type Handout struct {
	Request
	Content
	Count uint64 // 1 the first time
}

// Settlement is one attempt to acknowledge the task with that ID.
type Settlement struct {
	Request
	ID string
	// Result, if set, was to be published in the same step, and has the task's ID. A task
	// gets a Result with all of its settlements, or with none.
	Result *Content `json:",omitempty"`
	// Sent says that the Result was. Without it, an earlier try of this call may have sent it.
	Sent bool `json:",omitempty"`
}

// Partitioned is the history of a stream queue that has no limits.
type Partitioned struct {
	Name  string
	Sends []Send
	// Base and End have each partition's next offset, before the round and after it.
	Base, End []uint64
	// Entries is what it held at the end, in the order of reading.
	Entries []Entry
}

// Place is where an entry of a stream queue stands.
type Place struct {
	Partition int
	Offset    uint64
}

// Entry is a content at a place.
type Entry struct {
	Place
	Content
}

// Group is the history of a stream queue's group, whose positions were at first its Base.
type Group struct {
	Reads   []GroupRead
	Commits []Commit
	Audits  []Audit
}

// GroupRead is an entry that a member was given. Its Call is that of the subscription.
type GroupRead struct {
	Request
	Entry
}

// Commit is one attempt to move a group's position past a place.
type Commit struct {
	Request
	Place
}

// Audit is a group's positions, as the operations API gave them: each partition's next offset.
type Audit struct {
	Request
	Positions map[int]uint64
}

func (q *Queues) check(v *verdict) {
	q.Tasks.check(v)
	q.Results.checkOffsets(v)
	q.checkResults(v)
	q.Events.checkOffsets(v)
	q.Events.checkSends(v)
	q.Group.check(v, &q.Events)
}

func (q *Queues) tally(into map[string]int) {
	for name, sends := range map[string][]Send{q.Tasks.Name: q.Tasks.Sends, q.Events.Name: q.Events.Sends} {
		into["publishes to "+name] = count(sends, Send.stored)
		into["duplicates to "+name] = count(sends, func(s Send) bool { return s.Duplicate })
	}
	into["confirmed acks of "+q.Tasks.Name] = count(q.Tasks.Settlements, func(s Settlement) bool { return s.Outcome == Done && s.Result == nil })
	into["acks that published to "+q.Results.Name] = count(q.Tasks.Settlements, func(s Settlement) bool { return s.Sent })
	into["commits of "+q.Events.Name] = count(q.Group.Commits, func(c Commit) bool { return c.Outcome == Done })
	into["readings of the commits of "+q.Events.Name] = len(q.Group.Audits)
}
