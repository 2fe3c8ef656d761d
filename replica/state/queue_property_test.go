package state_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
)

// queueTrial does the same to a classic queue and to its model.
type queueTrial struct {
	t        *rapid.T
	queue    *stream
	model    *queueModel
	joined   proto.MemberKey
	receipts []proto.Ack // of every delivery so far
}

func oneOf[T any](t *rapid.T, what string, choices ...T) T {
	if len(choices) == 0 {
		t.Skip("there is no " + what)
	}
	return rapid.SampledFrom(choices).Draw(t, what)
}

// steps makes the actions for Repeat, each as likely as its weight.
type steps map[string]func(*rapid.T)

func (s steps) add(name string, weight int, step func()) {
	for i := range weight {
		s[name+string(rune('1'+i))] = func(*rapid.T) { step() }
	}
}

func TestAClassicQueueAgreesWithItsModel(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		spec := proto.QueueSpec{MaxDeliveries: oneOf[uint64](t, "limit", 3, 5, 2, 1), DeadLetter: oneOf(t, "dead", "dead", "")}
		spec.Capacity, spec.DefaultTTL = 3, oneOf(t, "default TTL", 0, 100*time.Second)
		r := &queueTrial{t: t, queue: newQueue(t, spec)}
		defer r.queue.close()
		// The clock starts above zero, so that no expiry is zero.
		r.model = &queueModel{spec: spec, now: time.Hour, groups: map[string]map[uint64]*queued{own: {}}, members: map[proto.MemberKey]*subscriber{}}
		r.join()
		actions := steps{"": func(*rapid.T) { r.compare(r.queue) }}
		actions.add("publish", 4, r.publish)
		actions.add("deal", 7, r.deal)
		actions.add("settle", 5, r.settle)
		actions.add("pass", 3, r.pass)
		actions.add("join", 2, r.join)
		actions.add("part", 3, r.part)
		actions.add("post", 1, r.post)
		actions.add("regroup", 1, r.regroup)
		actions.add("restart", 1, r.queue.restartUnchanged)
		for range 3 {
			t.Repeat(actions)
		}
		r.restoreAndDrain()
	})
}

func (r *queueTrial) someGroup() string {
	return oneOf(r.t, "group", slices.Sorted(maps.Keys(r.model.groups))...)
}

func (r *queueTrial) someMember() (proto.MemberKey, *subscriber) {
	key := oneOf(r.t, "member", slices.Sorted(maps.Keys(r.model.members))...)
	return key, r.model.members[key]
}

func (r *queueTrial) publish() {
	ttl := oneOf(r.t, "TTL", 0, 0, 0, 30*time.Second, 150*time.Second, proto.Instant)
	r.queue.sendAll(lasting(intoQueue, ttl))
	r.model.publish(cmp.Or(ttl, r.model.spec.DefaultTTL))
}

func (r *queueTrial) pass() {
	d := oneOf(r.t, "time", ackTimeout/2, ackTimeout, time.Second)
	r.queue.pass(d)
	r.model.pass(d)
}

func (r *queueTrial) join() {
	group := r.someGroup()
	r.joined++
	r.queue.join(group, r.joined)
	r.model.members[r.joined] = &subscriber{group, 1}
}

// part has a member join again, leave or be evicted. Its gateway may have missed deliveries.
func (r *queueTrial) part() {
	key, member := r.someMember()
	received := []uint64{everything}
	for _, q := range r.model.heldBy(key) {
		received = append(received, q.delivery-1)
	}
	p := proto.Presence{Member: key, Group: member.group, Received: oneOf(r.t, "received", received...)}
	switch oneOf(r.t, "way", "rejoin", "leave", "evict", "late join") {
	case "rejoin":
		member.attempt++
		p.Attempt = member.attempt
		wantCode(r.t, r.queue.tryJoin(p), "")
		r.model.giveBackAfter(key, p.Received)
	case "late join":
		p.Attempt = member.attempt - 1
		wantCode(r.t, r.queue.tryJoin(p), "")
	case "leave":
		r.queue.leave(key, p.Received)
		r.model.giveBackAfter(key, p.Received)
		r.model.evict(key)
	case "evict":
		r.queue.evict(key)
		r.model.evict(key)
	}
}

func (r *queueTrial) deal() {
	key, member := r.someMember()
	most := oneOf(r.t, "most", 1, 2, 5)
	deliveries := r.queue.deal(member.group, key, member.attempt, most)
	for _, d := range deliveries {
		if eligible := r.model.eligible(key); !slices.Contains(eligible, d.Seq) {
			r.t.Fatalf("member %d was sent message %d, want one of %v", key, d.Seq, eligible)
		}
		equal(r.t, "the count of deliveries", d.Count, r.model.deliver(key, d))
		r.receipts = append(r.receipts, proto.Ack{Consumer: member.group, Seq: d.Seq, ConsumerSeq: d.ConsumerSeq})
	}
	if len(deliveries) < most {
		list(r.t, "messages that were held back", r.model.eligible(key))
	}
}

func (r *queueTrial) settle() {
	recent := slices.Clone(r.receipts[max(len(r.receipts)-6, 0):])
	slices.Reverse(recent)
	ack := oneOf(r.t, "receipt", recent...)
	ack.Kind, ack.Check = oneOf(r.t, "kind", proto.Nak, proto.Acknowledge, proto.Return, proto.Progress, proto.Terminate), proto.IfCurrent
	if ack.Kind == proto.Acknowledge || ack.Kind == proto.Terminate {
		ack.Check = oneOf(r.t, "check", proto.IfCurrent, proto.IfUnfinished)
	}
	if ack.Kind == proto.Acknowledge {
		forward := proto.Message{Subject: proto.QueueSubject("next"), TTL: oneOf(r.t, "TTL", 0, time.Second, proto.Instant)}
		ack.Forwards = slices.Repeat([]proto.Message{forward}, oneOf(r.t, "forwards", 0, 1, 2))
	}
	want := proto.CodeStale
	if r.model.settle(ack) {
		want = ""
	}
	wantCode(r.t, r.queue.settle(ack), want)
}

func (r *queueTrial) post() {
	l := oneOf(r.t, "letter", r.queue.mail().Letters...)
	r.queue.posted(l.Number)
	r.model.letters = slices.DeleteFunc(r.model.letters, func(m sentOn) bool { return m.Seq == l.Seq && m.Group == l.Consumer })
}

// regroup purges a group, or creates or deletes one.
func (r *queueTrial) regroup() {
	switch name := oneOf(r.t, "group", "_grp:a", own, "_grp:b"); {
	case r.model.groups[name] == nil:
		r.queue.addGroup(name)
		r.model.groups[name] = map[uint64]*queued{}
	case name == own || oneOf(r.t, "purge", true, false):
		equal(r.t, "purged", r.queue.command(proto.Command{Clear: name}).Purged, uint64(len(r.model.groups[name])))
		clear(r.model.groups[name])
	default:
		r.queue.dropDurable(name)
		delete(r.model.groups, name)
		maps.DeleteFunc(r.model.members, func(_ proto.MemberKey, m *subscriber) bool { return m.group == name })
		r.receipts = slices.DeleteFunc(r.receipts, func(a proto.Ack) bool { return a.Consumer == name })
	}
}

func (r *queueTrial) compare(queue *stream) {
	state := queue.queueState()
	for i := range state.Groups {
		state.Groups[i].Idle = 0
	}
	groups, crowded := r.model.describe()
	equal(r.t, "groups", state.Groups, groups)
	equal(r.t, "crowded", state.Crowded, crowded)
	queue.wantMessages(r.model.stored()...)

	var letters []sentOn
	for _, l := range queue.mail().Letters {
		letters = append(letters, sentOn{l.Seq, l.Consumer, l.Reason})
	}
	bySeq := func(a, b sentOn) int { return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Group, b.Group)) }
	slices.SortFunc(letters, bySeq)
	slices.SortFunc(r.model.letters, bySeq)
	list(r.t, "letters", letters, r.model.letters...)

	kept, counted := queue.Usage()
	equal(r.t, "usage", kept, counted)
}

// restoreAndDrain expects a backup to be the queue without its members, in any order.
func (r *queueTrial) restoreAndDrain() {
	restored := r.queue.restored()
	defer restored.close()
	for key := range r.model.members {
		r.model.evict(key)
	}
	r.compare(restored)
	for name := range r.model.groups {
		got, want := map[uint64]uint64{}, map[uint64]uint64{}
		for _, d := range restored.pull(name, 1000) {
			got[d.Seq] = d.Count
		}
		for _, q := range r.model.waiting(name) {
			want[q.seq] = q.count + 1
		}
		equal(r.t, "the restored messages' next deliveries", got, want)
	}
}
