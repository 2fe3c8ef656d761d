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

const (
	noisyFrom                 = 30
	theMember proto.MemberKey = 1
)

// leaseTrial does the same to a leased queue and to its model.
type leaseTrial struct {
	t       *rapid.T
	queue   *stream
	model   *leaseModel
	handles []proto.Delivery
	// overtaken has, for each quiet group that waits, the groups that were served meanwhile.
	overtaken map[string][]string
	// asleep says that a long poll would be waiting to be stirred.
	asleep bool
}

func TestAStandardQueueAgreesWithItsModel(t *testing.T) { checkLeased(t, standard) }
func TestAFIFOQueueAgreesWithItsModel(t *testing.T)     { checkLeased(t, fifo) }

func checkLeased(t *testing.T, lease proto.LeaseConfig) {
	skipIfShort(t)
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		model := &leaseModel{fifo: lease.FIFO, retention: oneOf(t, "retention", 0, 200*time.Second), now: epoch, ids: map[string]leased{}, attempts: map[string]attempted{}}
		r := &leaseTrial{t: t, queue: newLeased(t, lease, model.retention), model: model, overtaken: map[string][]string{}}
		defer func() { r.queue.close() }()
		r.queue.join(own, theMember)
		r.limitReceives()
		actions := steps{"": func(*rapid.T) { r.compare() }}
		actions.add("send", 7, r.send)
		actions.add("receive", 9, r.receive)
		actions.add("settle", 7, r.settle)
		actions.add("pass", 5, r.pass)
		actions.add("post", 2, r.post)
		actions.add("move", 1, r.steerMove)
		actions.add("limit", 1, r.limitReceives)
		actions.add("disturb", 3, r.disturb)
		if lease.FIFO {
			actions.add("replay", 3, r.replay)
		}
		for range 3 {
			t.Repeat(actions)
		}
		r.compareWithFollower()
	})
}

func (r *leaseTrial) send() {
	p := inGroup(oneOf(r.t, "group", "a", "b", "c", ""))
	count := oneOf(r.t, "count", 1, 1, 2, 3)
	if r.model.fifo {
		p.ID = oneOf(r.t, "id", "", "", "", "x", "y")
	} else {
		p.Delay, count = oneOf(r.t, "delay", 0, 0, 0, 5*time.Second, 40*time.Second), oneOf(r.t, "burst", count, count, count, noisyFrom+5)
	}
	for _, got := range r.queue.write(proto.Batch{Publishes: run(slices.Repeat([]proto.Publish{p}, count)...)}).Receipts {
		equal(r.t, "receipt", got, r.model.send(p))
	}
}

func (r *leaseTrial) pass() {
	d := oneOf(r.t, "time", time.Second, 5*time.Second, 30*time.Second, 100*time.Second)
	r.queue.pass(d)
	r.model.now += int64(d)
}

func (r *leaseTrial) someLease() proto.Lease {
	lease := proto.Lease{For: oneOf(r.t, "lease", 30*time.Second, 5*time.Second, 0, time.Hour)}
	if r.model.fifo {
		lease.Attempt = oneOf(r.t, "attempt", "first", "second", "")
	}
	return lease
}

func (r *leaseTrial) someReceivers() (receivers []receiver) {
	for range oneOf(r.t, "receivers", 1, 1, 2, 3) {
		to := receiver{most: oneOf(r.t, "most", 1, 2, 10, noisyFrom), member: oneOf(r.t, "member", 0, 0, 0, 0, theMember)}
		if to.member == 0 {
			to.lease = r.someLease()
		}
		receivers = append(receivers, to)
	}
	return receivers
}

func (r *leaseTrial) receive() {
	receivers, m := r.someReceivers(), r.model
	spent, loads := m.where(m.spent), m.loads()
	for i, haul := range r.queue.serve(receivers...) {
		to := receivers[i]
		var l *leased
		for _, d := range haul {
			l = r.checkDelivery(d, l, loads)
			m.deliver(l, d, to)
			equal(r.t, "count, first receive and group", []any{d.Count, d.FirstAt, d.Message.OrderKey}, []any{l.count, l.firstAt, l.group})
		}
		if len(haul) < to.most && to.member == 0 {
			r.checkDrained(l)
		}
		if r.handles = append(r.handles, haul...); len(haul) > 0 && to.lease.Attempt != "" {
			m.attempts[to.lease.Attempt] = attempted{m.now, haul}
		}
	}
	for _, l := range spent {
		l.letter = proto.OutOfDeliveries
	}
	r.asleep = !m.hasWork()
}

func (r *leaseTrial) checkDelivery(d proto.Delivery, previous *leased, loads map[string]int) *leased {
	m := r.model
	l := m.find(d.Seq)
	switch {
	case l == nil || !m.visible(l) || m.spent(l):
		r.t.Fatalf("message %d was received, but is %+v", d.Seq, l)
	case m.fifo && l != m.nextInOrder(previous):
		r.t.Fatalf("message %d was received, want %+v", d.Seq, m.nextInOrder(previous))
	case !m.fifo && l.count == 0: // a redelivery waits for no turn
		r.checkTurn(l, loads)
		loads[l.group]++
	}
	return l
}

func (r *leaseTrial) checkTurn(l *leased, loads map[string]int) {
	noise := func(group string) int {
		if group == "" || loads[group] < noisyFrom {
			return 0
		}
		return loads[group]
	}
	heads := r.model.fresh()
	equal(r.t, "the next of its group", l.seq, heads[l.group].seq)
	for group := range heads {
		switch {
		case noise(group) < noise(l.group):
			r.t.Fatalf("group %q went before %q, with these in flight: %v", l.group, group, loads)
		case group == l.group || noise(group) > 0:
			delete(r.overtaken, group)
		case slices.Contains(r.overtaken[group], l.group):
			r.t.Fatalf("group %q had two turns while %q waited", l.group, group)
		default:
			r.overtaken[group] = append(r.overtaken[group], l.group)
		}
	}
}

func (r *leaseTrial) checkDrained(previous *leased) {
	m := r.model
	left := m.where(func(l *leased) bool { return m.visible(l) && !m.spent(l) && (!m.fifo || l == m.nextInOrder(previous)) })
	if len(left) > 0 {
		r.t.Fatalf("a receive with room left out %+v", left[0])
	}
}

// settle gives the verdicts that a gateway does, on a recent delivery.
func (r *leaseTrial) settle() {
	recent := slices.Clone(r.handles[max(len(r.handles)-12, 0):])
	slices.Reverse(recent)
	d, deleting, hidingCheck := oneOf(r.t, "handle", recent...), proto.IfUnfinished, proto.IfLatest
	if r.model.fifo {
		deleting, hidingCheck = proto.IfCurrent, proto.IfCurrent
	}
	ack := oneOf(r.t, "verdict",
		verdict(d, proto.Acknowledge, deleting), hiding(d, hidingCheck, 0), hiding(d, hidingCheck, 40*time.Second),
		verdict(d, proto.Return, proto.IfCurrent), verdict(d, proto.Nak, proto.IfCurrent))
	wantCode(r.t, r.queue.settle(ack), r.model.settle(ack))
}

func (r *leaseTrial) replay() {
	lease := r.someLease()
	equal(r.t, "replayed", r.queue.command(proto.Command{Replay: &lease}).Replayed, r.model.replay(lease))
}

func (r *leaseTrial) limitReceives() {
	r.model.limit = oneOf[uint64](r.t, "limit", 2, 0, 1, 3)
	r.queue.limitReceives(r.model.limit)
	for _, l := range r.model.messages {
		if r.model.limit == 0 && l.letter == proto.OutOfDeliveries {
			*l = leased{seq: l.seq, group: l.group, sent: l.sent}
		}
	}
	clear(r.overtaken) // the lanes are built anew
}

func (r *leaseTrial) steerMove() {
	m := r.model
	if m.moveIs(proto.MoveRunning) && oneOf(r.t, "cancel", true, false) {
		wantCode(r.t, r.queue.command(proto.Command{CancelMove: m.move.ID}).Err, "")
		m.move.Status = proto.MoveCancelling
		return
	}
	task := proto.MoveTask{ID: "task", Rate: oneOf(r.t, "rate", 1, 20)}
	wantCode(r.t, r.queue.command(proto.Command{StartMove: &task}).Err, m.startMove(task))
}

// post has a letter arrive or, if it is a move's, come back.
func (r *leaseTrial) post() {
	m, letter := r.model, oneOf(r.t, "letter", r.queue.mail().Letters...)
	is := func(l *leased) bool { return l.seq == letter.Seq }
	if letter.Reason == proto.Moved && oneOf(r.t, "unsend", false, true) {
		r.queue.command(proto.Command{Unsend: &proto.Posted{Numbers: []uint64{letter.Number}, Problem: "no target"}})
		l := m.where(is)[0]
		if *l = (leased{seq: l.seq, group: l.group, sent: l.sent}); m.moveIs(proto.MoveRunning, proto.MoveCancelling) {
			m.move.Status, m.move.Failure = proto.MoveFailed, "no target"
		}
		return
	}
	r.queue.posted(letter.Number)
	if m.drop(is); letter.Reason == proto.Moved && m.move != nil {
		m.move.Moved++
	}
}

// disturb does the rarer things. Whose turn it is need not survive them.
func (r *leaseTrial) disturb() {
	clear(r.overtaken)
	switch m := r.model; oneOf(r.t, "event", "dropped plan", "restart", "delay", "dropped plan", "eviction", "removal", "restore", "purge") {
	case "dropped plan":
		r.queue.planFor(r.someReceivers()...)
	case "restart":
		r.queue.restartUnchanged()
	case "delay":
		m.delay = oneOf(r.t, "delay", 0, 5*time.Second, 40*time.Second)
		r.queue.delayBy(m.delay)
	case "eviction":
		r.queue.evict(theMember)
		r.asleep = false
		r.queue.join(own, theMember)
		for _, l := range m.where(func(l *leased) bool { return l.held }) {
			m.lapse(l)
		}
	case "removal": // as an operator's, of one whose delay no later message depends on
		gone := oneOf(r.t, "message", m.where(func(l *leased) bool { return l.queued() && (!m.fifo || !m.delayed(l)) })...)
		r.queue.remove(gone.seq)
		m.drop(func(l *leased) bool { return l == gone })
	case "restore":
		r.restore()
	case "purge":
		equal(r.t, "purged", r.queue.command(proto.Command{Clear: own}).Purged, uint64(len(m.where((*leased).queued))))
		m.drop((*leased).queued)
	}
}

// restore goes on with a copy, which has no members, handles, attempts or tasks.
func (r *leaseTrial) restore() {
	original, m := r.queue, r.model
	defer original.close()
	r.queue, r.handles, r.asleep = original.restored(), nil, false
	r.queue.join(own, theMember)
	for _, l := range m.where(func(l *leased) bool { return l.held }) {
		l.until, l.held = 0, false
	}
	m.move = nil
	clear(m.attempts)
}

// compare asks for no cursor, so that changes pile up between two plans.
func (r *leaseTrial) compare() {
	m, queue := r.model, r.queue
	stirred := len(queue.outcome.Stirred) > 0
	queue.pass(0)
	m.catchUp()
	if r.asleep && m.hasWork() && !stirred && len(queue.outcome.Stirred) == 0 {
		r.t.Fatalf("a long poll was not woken")
	}
	r.asleep = !m.hasWork()
	heads := m.fresh()
	maps.DeleteFunc(r.overtaken, func(group string, _ []string) bool { return heads[group] == nil })

	state := queue.queueState()
	counts := state.Groups[0]
	list(r.t, "visible, delayed, in flight and exhausted", []uint64{counts.Pending, counts.Delayed, counts.InFlight, counts.Exhausted},
		uint64(len(m.where(m.visible))), uint64(len(m.where(m.delayed))), uint64(len(m.where((*leased).inFlight))), 0)
	if m.move != nil {
		equal(r.t, "the task", state.Moves[0], m.move.MoveTask)
	}
	r.compareMessages()
	kept, counted := queue.Usage()
	equal(r.t, "usage", kept, counted)
}

func (r *leaseTrial) compareMessages() {
	var stored []uint64
	got, want := map[uint64]proto.LetterReason{}, map[uint64]proto.LetterReason{}
	due, _ := r.queue.NextDue()
	for _, l := range r.model.messages {
		if stored = append(stored, l.seq); !l.queued() {
			want[l.seq] = l.letter
		}
		if at := cmp.Or(l.until, l.visibleAt); at > r.model.now && at < due {
			r.t.Fatalf("nothing is due until %d, after %+v is", due, l)
		}
	}
	for mail := r.queue.mail(); len(mail.Letters) > 0; {
		for _, l := range mail.Letters {
			got[l.Seq] = l.Reason
		}
		var err error
		mail, err = r.queue.Mail(mail.Letters[len(mail.Letters)-1].Number + 1)
		check(r.t, err)
	}
	r.queue.wantMessages(stored...)
	equal(r.t, "letters", got, want)
}

// compareWithFollower applies the log to a replica that never plans, and so has no lanes.
func (r *leaseTrial) compareWithFollower() {
	follower := newReplica(r.t, 0)
	defer follower.store.Close()
	for i := range r.queue.log {
		follower.mustApply(&r.queue.log[i])
	}
	equal(r.t, "the follower's digest", follower.digest(), r.queue.digest())
}
