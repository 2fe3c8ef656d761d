package state_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// readOffsets moves a bookmark on by up to most entries.
func (s *stream) readOffsets(partition int, at *state.Bookmark, most int) (offsets []uint64) {
	for len(offsets) < most {
		d, ok, err := s.Read(partition, at)
		if check(s.t, err); !ok {
			break
		}
		from, offset := d.Message.Place()
		equal(s.t, "the entry's partition", from, partition)
		offsets = append(offsets, offset)
	}
	return offsets
}

// owners fails unless each partition has just one among the members, if there are any.
func (s *stream) owners(members []proto.MemberKey) map[int]proto.MemberKey {
	owners := map[int]proto.MemberKey{}
	for _, member := range members {
		partitions, present := s.Owned(member, 1)
		equal(s.t, "present", present, true)
		for _, partition := range partitions {
			equal(s.t, "another owner", owners[partition], 0)
			owners[partition] = member
		}
	}
	equal(s.t, "owned partitions", len(owners), min(len(members), 1)*s.Partitions())
	return owners
}

func TestARebalanceIsEvenAndMovesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		partitions := oneOf(t, "partitions", 4, 1, 2, 7, 16)
		s := newQueue(t, proto.QueueSpec{QueueConfig: proto.QueueConfig{Partitions: partitions}})
		defer s.close()
		const stranger = 1000
		s.join("other", stranger)
		var members []proto.MemberKey
		for key := range proto.MemberKey(12) {
			before, changed := s.owners(members), key+1
			if len(members) == 0 || oneOf(t, "join", true, true, false) {
				s.join("g", changed)
				members = append(members, changed)
				gained, _ := s.Owned(changed, 1)
				equal(t, "the joiner's share", len(gained), max(partitions/len(members), 1))
			} else {
				changed = oneOf(t, "leaver", members...)
				s.evict(changed)
				members = slices.DeleteFunc(members, func(m proto.MemberKey) bool { return m == changed })
			}
			for partition, owner := range s.owners(members) {
				if was := before[partition]; owner != was && owner != changed && was != changed {
					t.Fatalf("partition %d went from %d to %d, when %d came or went", partition, was, owner, changed)
				}
			}
			for _, member := range members {
				if owned, _ := s.Owned(member, 1); len(owned) < partitions/len(members) || len(owned) > partitions/len(members)+1 {
					t.Fatalf("one of %d members has %d of %d partitions", len(members), len(owned), partitions)
				}
			}
		}
		s.owners([]proto.MemberKey{stranger})
	})
}

// logTrial does the same to a stream queue and to a list of entries for each partition.
type logTrial struct {
	t         *rapid.T
	queue     *stream
	spec      proto.QueueSpec
	logs      []modelLog
	committed map[int]uint64 // by group "g"
	letters   int
}

type modelLog struct {
	entries []modelEntry
	next    uint64
	// One reader stays, whatever is removed around it.
	reader  state.Bookmark
	reached uint64
}

type modelEntry struct {
	offset  uint64
	expires int64
}

func (l *modelLog) from(offset uint64, most int) (offsets []uint64) {
	for _, e := range l.entries {
		if e.offset >= offset && len(offsets) < most {
			offsets = append(offsets, e.offset)
		}
	}
	return offsets
}

func TestAStreamQueueAgreesWithItsModel(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		spec := proto.QueueSpec{MaxLength: oneOf[uint64](t, "length", 100, 3, 1), MaxAge: oneOf(t, "age", time.Hour, time.Minute)}
		spec.Partitions = oneOf(t, "partitions", 3, 1)
		r := &logTrial{t: t, queue: newQueue(t, spec), spec: spec, logs: make([]modelLog, spec.Partitions), committed: map[int]uint64{}}
		defer r.queue.close()
		actions := steps{"": func(*rapid.T) { r.compare(r.queue) }}
		actions.add("append", 6, r.append)
		actions.add("read", 3, r.read)
		actions.add("commit", 3, r.commit)
		actions.add("pass", 2, r.pass)
		actions.add("purge", 1, r.purge)
		actions.add("restart", 1, r.queue.restartUnchanged)
		t.Repeat(actions)

		restored := r.queue.restored()
		defer restored.close()
		r.compare(restored)
		r.queue = restored
		r.append()
		r.compare(restored)
	})
}

func (r *logTrial) somePartition() (int, *modelLog) {
	partition := rapid.IntRange(0, len(r.logs)-1).Draw(r.t, "partition")
	return partition, &r.logs[partition]
}

func (r *logTrial) append() {
	partition, l := r.somePartition()
	ttl := oneOf(r.t, "TTL", 0, 0, 20*time.Second, proto.Instant)
	r.queue.sendAll(lasting(proto.PartitionSubject("S", partition+len(r.logs)*oneOf(r.t, "laps", 0, 2)), ttl))
	if ttl == 0 {
		ttl = r.spec.MaxAge
	}
	l.entries = append(l.entries, modelEntry{l.next, r.queue.clock + int64(ttl.Truncate(time.Second))})
	l.entries, l.next = l.entries[max(len(l.entries)-int(r.spec.MaxLength), 0):], l.next+1
	r.expire()
}

func (r *logTrial) pass() {
	r.queue.pass(oneOf(r.t, "time", 10*time.Second, 40*time.Second))
	r.expire()
}

func (r *logTrial) expire() {
	for i := range r.logs {
		r.logs[i].entries = slices.DeleteFunc(r.logs[i].entries, func(e modelEntry) bool { return e.expires <= r.queue.clock })
	}
}

func (r *logTrial) purge() {
	wantCode(r.t, r.queue.purge(proto.Purge{Filter: intoQueue + ".*"}).Err, "")
	for i := range r.logs {
		r.logs[i].entries = nil
	}
}

func (r *logTrial) read() {
	partition, l := r.somePartition()
	most := oneOf(r.t, "most", 1, 3)
	want := l.from(l.reached, most)
	list(r.t, "what the steady reader gets", r.queue.readOffsets(partition, &l.reader, most), want...)
	if len(want) > 0 {
		l.reached = want[len(want)-1] + 1
	}

	asked := rapid.Uint64Range(0, l.next+1).Draw(r.t, "offset")
	at := r.queue.Open("", partition, proto.Place{Offset: asked})
	list(r.t, "what a new reader gets", r.queue.readOffsets(partition, &at, most), l.from(asked, most)...)
}

// commit forwards a message, if it moves the group on.
func (r *logTrial) commit() {
	partition, l := r.somePartition()
	ack := position("g", partition, rapid.Uint64Range(1, l.next+2).Draw(r.t, "next"))
	ack.Check, ack.Forwards = proto.IfUnfinished, []proto.Message{{Subject: intoQueue}}
	want := proto.CodeStale
	if next := min(ack.Seq, l.next); next > r.committed[partition] {
		r.committed[partition], want = next, ""
		r.letters++
	}
	wantCode(r.t, r.queue.settle(ack), want)
}

func (r *logTrial) compare(queue *stream) {
	got := queue.queueState()
	for partition, l := range r.logs {
		all := l.from(0, len(l.entries))
		equal(r.t, "the partition", got.Partitions[partition], proto.PartitionState{First: append(all, l.next)[0], Next: l.next})
		at := queue.Open("g", partition, proto.Place{})
		list(r.t, "what the group gets", queue.readOffsets(partition, &at, 1000), l.from(r.committed[partition], 1000)...)
	}
	committed := map[int]uint64{}
	for _, g := range got.Groups {
		maps.Copy(committed, g.Committed)
	}
	equal(r.t, "positions", committed, r.committed)
	equal(r.t, "letters", len(queue.mail().Letters), r.letters)
}
