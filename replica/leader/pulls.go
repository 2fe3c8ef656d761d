package leader

import (
	"cmp"
	"container/list"
	"iter"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

// pulls is every pull that has not been answered.
type pulls struct {
	all    map[pullKey]*pull
	queues map[string]*queue // by consumer
	// active queues may have something to serve. The rest cost nothing until an
	// entry stirs their consumer, or a pull or a credit arrives.
	active map[string]*queue
	alarms *btree.BTreeG[*pull]
	count  uint64

	// resting queues are activated at a time: their pace allows more, or their pin lapses.
	resting *btree.BTreeG[*queue]

	blocked []*queue // by a full link
	retryAt time.Time
}

type pullKey struct {
	node     proto.NodeID
	link, id uint64
}

// queue is one consumer's waiting pulls. They take turns.
type queue struct {
	consumer string
	waiting  list.List
	// These count among those, and spare a round a walk past thousands of long polls.
	members, impatient int
	lastLeft           time.Time
	outbox             []*parcel // ready to go, but held up by a full link

	restsUntil time.Time
	pace       pace
	pin        pin
}

type pull struct {
	proto.Pull
	call     wire.Call
	serial   uint64
	needsAck bool
	hand     *state.Hand // of its member, in the round that is being planned
	queue    *queue
	place    *list.Element  // nil once it has ended
	end      *proto.PullEnd // held back until all of its deliveries are out

	// fence is the first entry proposed after the pull arrived.
	fence               uint64
	served, servedBytes int
	unsent              int // parcels
	unconsumed          int // bytes that the client has no room for yet

	expiresAt, heartbeatAt time.Time
	alarm                  time.Time // the earlier of those, when it was set
}

func newPulls() pulls {
	byAlarm := func(a, b *pull) bool {
		if order := a.alarm.Compare(b.alarm); order != 0 {
			return order < 0
		}
		return a.serial < b.serial
	}
	byRest := func(a, b *queue) bool {
		return cmp.Or(a.restsUntil.Compare(b.restsUntil), cmp.Compare(a.consumer, b.consumer)) < 0
	}
	return pulls{
		resting: btree.NewBTreeGOptions(byRest, btree.Options{NoLocks: true}),
		all:     map[pullKey]*pull{}, queues: map[string]*queue{}, active: map[string]*queue{},
		alarms: btree.NewBTreeGOptions(byAlarm, btree.Options{NoLocks: true}),
	}
}

func (ps *pulls) activate(consumer string) {
	if q := ps.queues[consumer]; q != nil && q.waiting.Len() > 0 {
		ps.active[consumer] = q
	}
}

func (ps *pulls) nextWake() time.Time {
	next := ps.retryAt
	if p, ok := ps.alarms.Min(); ok {
		next = earliest(next, p.alarm)
	}
	if q, ok := ps.resting.Min(); ok {
		next = earliest(next, q.restsUntil)
	}
	return next
}

// rest has the queue activated at a time, or earlier if that was asked for already.
func (ps *pulls) rest(q *queue, until time.Time) {
	ps.resting.Delete(q)
	q.restsUntil = earliest(q.restsUntil, until)
	ps.resting.Set(q)
}

func (ps *pulls) setAlarm(p *pull, at time.Time) {
	if !p.alarm.IsZero() {
		ps.alarms.Delete(p)
	}
	if p.alarm = at; !at.IsZero() {
		ps.alarms.Set(p)
	}
}

func (ps *pulls) rearm(p *pull) {
	ps.setAlarm(p, earliest(p.expiresAt, p.heartbeatAt))
}

func (q *queue) count(p *pull, change int) {
	if p.Member != 0 {
		q.members += change
	}
	if p.NoWait && (p.Lease == nil || p.Expires == 0) {
		q.impatient += change
	}
}

func (q *queue) idleFor(now time.Time) time.Duration {
	if q.waiting.Len() > 0 {
		return 0
	}
	return now.Sub(q.lastLeft)
}

func (p *pull) hasRoom() bool { return p.unconsumed < p.Window }

func (p *pull) key() pullKey { return pullKey{p.call.Node, p.call.Link, p.call.PullID} }

func (p *pull) postponeHeartbeat(now time.Time) {
	const shortest = time.Millisecond // a client must not make the leader spin
	if p.Heartbeat > 0 && p.end == nil {
		p.heartbeatAt = now.Add(max(p.Heartbeat, shortest))
	}
}

// endPull serves p no more. The first reason stands.
func (l *Leader) endPull(p *pull, end proto.PullEnd) {
	if p.end != nil {
		return
	}
	p.queue.waiting.Remove(p.place)
	p.queue.count(p, -1)
	p.queue.lastLeft = time.Now()
	p.place, p.end, p.expiresAt, p.heartbeatAt = nil, &end, time.Time{}, time.Time{}
	delete(l.readers.all, p)
	if p.Member != 0 {
		l.roll.callSoon(p.queue.lastLeft)
		l.pulls.activate(p.Consumer) // it may have been the one to drain for a suspect
	}
	l.finishIfDone(p)
}

// failPull ends p if a read for it has failed, unless another replica is about to lead.
func (l *Leader) failPull(p *pull, err error) {
	if l.notice(err); err != nil && !l.retiring {
		l.endPull(p, proto.PullEnd{Reason: proto.EndFailed, Err: proto.AsError(err)})
	}
}

func (l *Leader) finishIfDone(p *pull) {
	if p.end != nil && p.unsent == 0 && l.pulls.all[p.key()] == p {
		delete(l.pulls.all, p.key())
		l.pulls.setAlarm(p, time.Time{})
		l.answer(p.call, &wire.Answer{End: p.end})
	}
}

func (l *Leader) cancelPull(call wire.Call) {
	l.inbox.release(call)
	key, end := pullKey{call.Node, call.Link, call.Cancel}, proto.PullEnd{Reason: proto.EndCancelled}
	if p := l.pulls.all[key]; p != nil {
		l.endPull(p, end)
		return
	}
	cancelled := func(r read) bool {
		match := r.Pull != nil && key == pullKey{r.Node, r.Link, r.PullID}
		if match {
			l.answer(r.Call, &wire.Answer{End: &end})
		}
		return match
	}
	l.reads = slices.DeleteFunc(l.reads, cancelled)
	if l.flight != nil {
		l.flight.reads = slices.DeleteFunc(l.flight.reads, cancelled)
	}
}

func (l *Leader) dropOrphanedPulls() {
	for key, p := range l.pulls.all {
		if l.mesh.Epoch(key.node) != key.link {
			l.endPull(p, proto.PullEnd{Reason: proto.EndCancelled})
		}
	}
}

// waiters yields the waiting pulls in turn. The loop's body may end the one that it has.
func (q *queue) waiters() iter.Seq[*pull] {
	return func(yield func(*pull) bool) {
		for e := q.waiting.Front(); e != nil; {
			p := e.Value.(*pull)
			if e = e.Next(); !yield(p) {
				return
			}
		}
	}
}

func (l *Leader) closeQueue(consumer string) {
	q := l.pulls.queues[consumer]
	if q == nil {
		return
	}
	for p := range q.waiters() {
		l.endPull(p, proto.PullEnd{Reason: proto.EndConsumerDeleted})
	}
	l.pulls.resting.Delete(q)
	delete(l.pulls.queues, consumer)
	delete(l.pulls.active, consumer)
}

// tendPulls serves the alarms that have gone off.
func (l *Leader) tendPulls(now time.Time) {
	if passed(l.pulls.retryAt, now) {
		l.retryBlocked(now)
	}
	for q, ok := l.pulls.resting.Min(); ok && passed(q.restsUntil, now); q, ok = l.pulls.resting.Min() {
		l.pulls.resting.PopMin()
		q.restsUntil = time.Time{}
		l.pulls.active[q.consumer] = q
	}
	for p, ok := l.pulls.alarms.Min(); ok && passed(p.alarm, now); p, ok = l.pulls.alarms.Min() {
		if passed(p.expiresAt, now) {
			l.endPull(p, proto.PullEnd{Reason: proto.EndExpired})
		}
		if passed(p.heartbeatAt, now) {
			l.heartbeat(p, now)
		}
		l.pulls.rearm(p)
	}
}
