package state

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func declareLeased(name string, now, cooldown time.Duration) Entry {
	spec := proto.QueueSpec{Name: name, QueueConfig: proto.QueueConfig{Lease: &proto.LeaseConfig{Secret: "s"}}}
	return with(declare(spec, 1), func(e *Entry) { e.Time, e.CreateStream.Declare.Cooldown = int64(now), cooldown })
}

func dropAt(name string, now time.Duration) Entry {
	return with(drop("t", name), func(e *Entry) { e.Time = int64(now) })
}

func revision(a *proto.Assignment, change func(*ReviseQueue)) Entry {
	op := &ReviseQueue{Stream: a.ID, Revision: a.Revision, Config: a.Config, Consumer: a.Consumers[proto.QueueConsumer].Config}
	change(op)
	return Entry{ReviseQueue: op}
}

func TestLeasedQueuesDoNotCountTowardsMaxQueues(t *testing.T) {
	s := threePeers()
	for _, e := range []Entry{declareLeased("a", 0, 0), declare(proto.QueueSpec{Name: "b"}, 1), declareLeased("c", 0, 0), drop("t", "a")} {
		mustApply(t, s, e)
	}
	wantRefusal(t, s, declare(proto.QueueSpec{Name: "d"}, 1), proto.CodeLimit, "1 queues")
}

func TestADeletedQueuesNameCoolsDown(t *testing.T) {
	s := threePeers()
	mustApply(t, s, declareLeased("q", 0, time.Minute))
	mustApply(t, s, dropAt("q", time.Hour))
	s = reloaded(t, s)
	wantRefusal(t, s, declareLeased("q", time.Hour+time.Minute-1, time.Minute), proto.CodeTooSoon, "less than 1m0s ago")
	mustApply(t, s, with(declareLeased("q", time.Hour, time.Minute), func(e *Entry) { e.CreateStream.Tenant = "u" }))
	mustApply(t, reloaded(t, s), declareLeased("q", time.Hour, 0))
	mustApply(t, reloaded(t, s), declareLeased("q", time.Hour+time.Minute, time.Minute))
}

func TestTombstonesAreBounded(t *testing.T) {
	s := threePeers()
	for i := range maxTombstones {
		s.tombstones = append(s.tombstones, tombstone{Tenant: "t", Stream: strconv.Itoa(i)})
	}
	for _, step := range []struct {
		now  time.Duration
		left int
	}{{1, maxTombstones}, {proto.MaxCooldown, 1}} {
		mustApply(t, s, declareLeased("q", step.now, 0))
		if mustApply(t, s, dropAt("q", step.now)); len(s.tombstones) != step.left || s.tombstones[0].Stream == "0" {
			t.Errorf("at %v there are %d, from %+v", step.now, len(s.tombstones), s.tombstones[0])
		}
	}
}

func TestARevisionIsWholeOrNothing(t *testing.T) {
	s := threePeers()
	old := mustApply(t, s, declareLeased("q", 0, 0))
	both := func(op *ReviseQueue) { op.Config.MaxAge, op.Consumer.MaxDeliver = time.Hour, 3 }
	for words, spoil := range map[string]func(*ReviseQueue){
		"cannot have filters": func(op *ReviseQueue) { op.Consumer.Filters = []string{"x"} },
		"keeps its name":      func(op *ReviseQueue) { op.Config.Replicas = 1 },
		"kind":                func(op *ReviseQueue) { op.Config.Queue = &proto.QueueConfig{} },
		"UTF-8": func(op *ReviseQueue) {
			op.Config.Queue = &proto.QueueConfig{Lease: &proto.LeaseConfig{Secret: "s", Tags: map[string]string{"k": "\xff"}}}
		},
	} {
		outcome := apply(s, revision(old, func(op *ReviseQueue) { both(op); spoil(op) }))
		if outcome.Err == nil || !strings.Contains(outcome.Err.Error(), words) || s.StreamByID(old.ID) != old {
			t.Errorf("want a refusal with %q, got %+v", words, outcome)
		}
	}
	a := mustApply(t, s, revision(old, both))
	if own := a.Consumers[proto.QueueConsumer]; a.Config.MaxAge != time.Hour || own.Config.MaxDeliver != 3 || own.Revision != a.Revision || own.ID != uint64(old.ID) {
		t.Errorf("got %+v, with %+v", a, own)
	}
	wantRefusal(t, reloaded(t, s), revision(old, both), proto.CodeConflict, "in the meantime")
}
