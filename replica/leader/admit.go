package leader

import (
	"cmp"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

// admitPull queues or refuses a pull. It returns false, having done neither, if
// the consumer is not known to exist.
func (l *Leader) admitPull(call wire.Call, now time.Time) bool {
	if call.Pull.Push && call.Node != l.mesh.Self() {
		// It is a former leader's, and would take turns with this node's own.
		l.answer(call, &wire.Answer{End: &proto.PullEnd{Reason: proto.EndLeaderChanged}})
		return true
	}
	var config proto.ConsumerConfig
	var partitions int
	sound := l.view(func(m *state.Machine) {
		partitions = m.Partitions()
		if c := m.ConsumerConfig(call.Pull.Consumer); c != nil {
			config = *c
		}
	})
	if !sound || l.mesh.Epoch(call.Node) != call.Link {
		l.answer(call, &wire.Answer{Err: wire.ErrNotLeader})
		return true
	}
	if len(call.Pull.Places) > 0 {
		return l.admitReader(call, partitions, now)
	}
	if config.Name == "" || l.lastIndex == 0 {
		return false
	}
	q := l.pulls.queues[config.Name]
	if q == nil {
		q = &queue{consumer: config.Name}
		l.pulls.queues[config.Name] = q
	}
	l.lapsePin(q, &config, now)
	if end := cmp.Or(overLimit(call.Pull, &config, q.waiting.Len()), q.checkPriority(call.Pull, &config, now)); end != nil {
		q.lastLeft = now
		l.answer(call, &wire.Answer{End: end})
		return true
	}
	if p := l.enqueue(call, q, now); p != nil {
		p.needsAck = config.Ack != proto.AckNone
		l.pulls.activate(q.consumer)
	}
	return true
}

// enqueue returns nil if the term has ended.
func (l *Leader) enqueue(call wire.Call, q *queue, now time.Time) *pull {
	if !l.inbox.advance(waiting, call) {
		return nil
	}
	l.pulls.count++
	p := &pull{Pull: *call.Pull, call: call, serial: l.pulls.count, queue: q, fence: l.proposed + 1}
	if p.Window <= 0 || p.Window > window {
		p.Window = window
	}
	if p.Expires > 0 {
		p.expiresAt = now.Add(p.Expires)
	}
	p.postponeHeartbeat(now)
	p.place = q.waiting.PushBack(p)
	q.count(p, 1)
	l.pulls.all[p.key()] = p
	l.pulls.rearm(p)
	return p
}

func overLimit(p *proto.Pull, c *proto.ConsumerConfig, waiting int) *proto.PullEnd {
	switch {
	case p.Push != (c.DeliverTo != ""):
		return &proto.PullEnd{Reason: proto.EndPushBased}
	case p.Member != 0 || p.Lease != nil: // the limits are on what a client asks for, not a gateway
	case c.MaxPullBatch > 0 && p.Batch > c.MaxPullBatch:
		return &proto.PullEnd{Reason: proto.EndBatchOverLimit, Limit: int64(c.MaxPullBatch)}
	case c.MaxPullExpires > 0 && p.Expires > c.MaxPullExpires:
		return &proto.PullEnd{Reason: proto.EndExpiresOverLimit, Limit: int64(c.MaxPullExpires)}
	case c.MaxPullBytes > 0 && p.MaxBytes > c.MaxPullBytes:
		return &proto.PullEnd{Reason: proto.EndBytesOverLimit, Limit: int64(c.MaxPullBytes)}
	case c.MaxWaiting > 0 && waiting >= c.MaxWaiting:
		return &proto.PullEnd{Reason: proto.EndTooManyWaiting}
	}
	return nil
}
