package state_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// leaseModel is a leased queue as one list, which it searches afresh for every answer.
type leaseModel struct {
	fifo             bool
	delay, retention time.Duration
	limit            uint64 // of receives; zero for none

	now      int64
	last     uint64
	messages []*leased
	ids      map[string]leased
	attempts map[string]attempted
	move     *modelMove
}

type leased struct {
	seq             uint64
	group           string
	sent, visibleAt int64
	letter          proto.LetterReason // if it is in the outbox

	count    uint64
	delivery uint64 // the latest, unless that was given back
	firstAt  int64
	until    int64 // zero unless it is in flight
	held     bool  // by a member
	rehidden bool
}

type attempted struct {
	at         int64
	deliveries []proto.Delivery
}

type modelMove struct {
	proto.MoveTask
	next, upTo uint64
	nextAt     int64
}

func (m *leaseModel) where(test func(*leased) bool) []*leased {
	return slices.DeleteFunc(slices.Clone(m.messages), func(l *leased) bool { return !test(l) })
}

func (m *leaseModel) drop(test func(*leased) bool) { m.messages = slices.DeleteFunc(m.messages, test) }

// find returns nil for a message that has gone, if only to the outbox.
func (m *leaseModel) find(seq uint64) *leased {
	if i := slices.IndexFunc(m.messages, func(l *leased) bool { return l.seq == seq && l.queued() }); i >= 0 {
		return m.messages[i]
	}
	return nil
}

func (l *leased) queued() bool   { return l.letter == "" }
func (l *leased) moving() bool   { return l.letter == proto.Moved }
func (l *leased) inFlight() bool { return l.until != 0 }

func (m *leaseModel) delayed(l *leased) bool { return l.visibleAt > m.now }
func (m *leaseModel) visible(l *leased) bool { return l.queued() && !l.inFlight() && !m.delayed(l) }
func (m *leaseModel) spent(l *leased) bool   { return m.visible(l) && m.limit > 0 && l.count >= m.limit }

func (m *leaseModel) send(p proto.Publish) proto.Receipt {
	if original, seen := m.ids[p.ID]; seen && m.now < original.sent+int64(dedupWindow) {
		return proto.Receipt{Seq: original.seq, Duplicate: true}
	}
	m.last++
	l := &leased{seq: m.last, group: p.OrderKey, sent: m.now, visibleAt: m.now + int64(cmp.Or(p.Delay, m.delay))}
	if n := len(m.messages); m.fifo && n > 0 {
		l.visibleAt = max(l.visibleAt, m.messages[n-1].visibleAt)
	}
	if m.messages = append(m.messages, l); p.ID != "" {
		m.ids[p.ID] = *l
	}
	return proto.Receipt{Seq: l.seq}
}

// catchUp does all that is due by now.
func (m *leaseModel) catchUp() {
	m.drop(func(l *leased) bool { return l.queued() && m.retention > 0 && l.sent+int64(m.retention) <= m.now })
	for _, l := range m.messages {
		if l.inFlight() && l.until <= m.now {
			m.lapse(l)
		}
	}
	m.advanceMove()
}

// lapse gives up at once on a member's message, since no handle could yet delete that.
func (m *leaseModel) lapse(l *leased) {
	if l.until = 0; l.held && m.spent(l) {
		l.letter = proto.OutOfDeliveries
	}
	l.held = false
}

// nextInOrder returns what a FIFO queue sends to a receiver whose last message was previous.
func (m *leaseModel) nextInOrder(previous *leased) *leased {
	free := func(l *leased) bool { return m.visible(l) && !m.spent(l) }
	if previous != nil {
		rest := m.where(func(l *leased) bool { return l.queued() && l.group == previous.group && l.seq > previous.seq })
		if len(rest) > 0 && free(rest[0]) {
			return rest[0]
		}
	}
	passed := map[string]bool{}
	for _, l := range m.where((*leased).queued) {
		if !passed[l.group] && free(l) {
			return l
		}
		passed[l.group] = true
	}
	return nil
}

func (m *leaseModel) loads() map[string]int {
	loads := map[string]int{}
	for _, l := range m.where((*leased).inFlight) {
		loads[l.group]++
	}
	return loads
}

// fresh returns the oldest message of each group that is yet to be received.
func (m *leaseModel) fresh() map[string]*leased {
	heads := map[string]*leased{}
	for _, l := range m.messages {
		if m.visible(l) && l.count == 0 && heads[l.group] == nil {
			heads[l.group] = l
		}
	}
	return heads
}

// hasWork reports whether a receive would get a message, or give up on one.
func (m *leaseModel) hasWork() bool {
	if m.fifo {
		return m.nextInOrder(nil) != nil || slices.ContainsFunc(m.messages, m.spent)
	}
	return slices.ContainsFunc(m.messages, m.visible)
}

func (m *leaseModel) deliver(l *leased, d proto.Delivery, to receiver) {
	l.count, l.delivery, l.firstAt = l.count+1, d.ConsumerSeq, cmp.Or(l.firstAt, m.now)
	if l.until, l.held, l.rehidden = m.now+int64(to.lease.For), to.member != 0, false; l.held {
		l.until = m.now + int64(ackTimeout)
	}
}

func (m *leaseModel) settle(ack proto.Ack) proto.Code {
	l := m.find(ack.Seq)
	switch {
	case l == nil:
		return proto.CodeFinished
	case l.count == 0, ack.Check != proto.IfUnfinished && l.delivery != ack.ConsumerSeq, ack.Check == proto.IfCurrent && !l.inFlight():
		return proto.CodeStale
	}
	switch ack.Kind {
	case proto.Hide:
		l.until, l.held, l.rehidden = m.now+ack.Delay, false, true
	case proto.Nak:
		m.lapse(l)
	case proto.Return:
		if l.count, l.delivery, l.until, l.held = l.count-1, 0, 0, false; l.count == 0 {
			l.firstAt = 0
		}
	default:
		m.drop(func(other *leased) bool { return other == l })
	}
	return ""
}

func (m *leaseModel) replay(lease proto.Lease) []proto.Delivery {
	a := m.attempts[lease.Attempt]
	touched := func(d proto.Delivery) bool {
		l := m.find(d.Seq)
		return l == nil || l.delivery != d.ConsumerSeq || l.rehidden
	}
	if m.now >= a.at+int64(proto.ReplayWindow) || slices.ContainsFunc(a.deliveries, touched) {
		return nil
	}
	var replayed []proto.Delivery
	for _, d := range a.deliveries {
		m.find(d.Seq).until = m.now + int64(lease.For)
		replayed = append(replayed, proto.Delivery{Seq: d.Seq, ConsumerSeq: d.ConsumerSeq, Count: d.Count, At: a.at, FirstAt: d.FirstAt})
	}
	return replayed
}

func (m *leaseModel) moveIs(statuses ...proto.MoveStatus) bool {
	return m.move != nil && slices.Contains(statuses, m.move.Status)
}

func (m *leaseModel) startMove(task proto.MoveTask) proto.Code {
	if m.moveIs(proto.MoveRunning, proto.MoveCancelling) || slices.ContainsFunc(m.messages, (*leased).moving) {
		return proto.CodeConflict
	}
	task.Status, task.Started, task.Total = proto.MoveRunning, m.now, uint64(len(m.where(m.visible)))
	m.move = &modelMove{MoveTask: task, next: 1, upTo: m.last, nextAt: m.now}
	return ""
}

func (m *leaseModel) advanceMove() {
	if !m.moveIs(proto.MoveRunning, proto.MoveCancelling) {
		return
	}
	mv := m.move
	mv.nextAt = max(mv.nextAt, m.now-int64(time.Second/10))
	for mv.Status == proto.MoveRunning && mv.next <= mv.upTo && mv.nextAt <= m.now {
		rest := m.where(func(l *leased) bool {
			stays := func(e *leased) bool { return m.fifo && e.queued() && e.group == l.group && e.seq < l.seq }
			return m.visible(l) && l.seq >= mv.next && l.seq <= mv.upTo && !slices.ContainsFunc(m.messages, stays)
		})
		if mv.next = mv.upTo + 1; len(rest) > 0 {
			rest[0].letter, mv.next, mv.nextAt = proto.Moved, rest[0].seq+1, mv.nextAt+int64(time.Second)/int64(mv.Rate)
		}
	}
	switch {
	case slices.ContainsFunc(m.messages, (*leased).moving):
	case mv.Status == proto.MoveCancelling:
		mv.Status = proto.MoveCancelled
	case mv.next > mv.upTo:
		mv.Status = proto.MoveCompleted
	}
}
