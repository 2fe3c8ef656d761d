package api

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// roomPoll is how often a publisher that is held back asks whether its queue has room.
const roomPoll = 50 * time.Millisecond

// Send stores a message in its queue, or in each that its exchange routes it to. It keeps
// m until done, and one caller's order. It blocks only for back-pressure, to create a queue,
// or while one is at its capacity. done is called once, on any goroutine, and must not block.
func (t *Tenant) Send(ctx context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt)) {
	targets, err := t.targets(ctx, m)
	for i := 0; err == nil && i < len(targets); i++ {
		err = t.awaitRoom(ctx, targets[i], m.NoWait)
	}
	if err != nil || len(targets) == 0 {
		done(proto.QueueReceipt{Err: proto.AsError(err)})
		return
	}
	if len(targets) > 1 {
		done = gather(len(targets), done)
	}
	for _, a := range targets {
		t.sendTo(ctx, a, m, maxResends, done)
	}
}

func (t *Tenant) targets(ctx context.Context, m *proto.QueueMessage) (targets []*proto.Assignment, err error) {
	if len(m.PartitionKey) > proto.MaxOrderKeyBytes {
		return nil, proto.Errorf(proto.CodeBadRequest, "a partition key cannot exceed %d bytes", proto.MaxOrderKeyBytes)
	}
	names := []string{m.Queue}
	if m.Exchange != "" {
		if names, err = t.routes(ctx, m); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		t.service.queues.resends.await(ctx, queueKey{t.name, name})
		a, err := t.target(ctx, name, m)
		if err != nil {
			return nil, err
		}
		targets = append(targets, a)
	}
	return targets, nil
}

func (t *Tenant) target(ctx context.Context, queue string, m *proto.QueueMessage) (*proto.Assignment, error) {
	if m.MustExist && m.Exchange == "" {
		return t.findQueue(ctx, queue)
	}
	return t.provideQueue(ctx, proto.QueueSpec{Name: queue})
}

// routes drops no message on the word of a map that may have missed a binding.
func (t *Tenant) routes(ctx context.Context, m *proto.QueueMessage) ([]string, error) {
	group := t.service.meta
	if err := proto.CheckRoutingKey(m.RoutingKey); err != nil {
		return nil, err
	}
	if !group.Synced() || group.CheckQuorum() != nil && len(group.Routes(t.name, m.Exchange, m.RoutingKey)) == 0 {
		if err := group.CatchUp(ctx); err != nil {
			return nil, err
		}
	}
	names := group.Routes(t.name, m.Exchange, m.RoutingKey)
	if len(names) == 0 {
		t.account.unroutable.Add(1)
	}
	return names, nil
}

// awaitRoom goes by what the queue's last answer said. To refuse a message only after it
// was sent would let a later one of the same pipeline get ahead of it.
func (t *Tenant) awaitRoom(ctx context.Context, a *proto.Assignment, noWait bool) error {
	for stream := t.remote(a); stream.Crowded(); {
		state, err := stream.QueueState(ctx)
		switch {
		case proto.CodeOf(err) == proto.CodeStreamNotFound:
			return nil
		case err != nil || !state.Crowded:
			return err
		case noWait || !wake.Sleep(ctx, roomPoll):
			return proto.Errorf(proto.CodeThrottled, "queue %q is at its capacity of %d messages", proto.QueueName(a.Config.Name), a.Config.Queue.Capacity)
		}
	}
	return nil
}

// stored returns what a queue is to store.
func stored(m *proto.QueueMessage, queue *proto.Assignment) proto.Message {
	message := proto.Message{Subject: proto.QueueSubject(queue.Config.Name), Header: jsrules.HeaderWithID(m.ID), Body: m.Body, ID: m.ID, TTL: m.TTL}
	jsrules.AddTraceContext(&message, m.Trace, &queue.Config)
	switch {
	case queue.Config.ClassicQueue():
	case m.Partition != nil:
		message.Subject = proto.PartitionSubject(queue.Config.Name, int(*m.Partition))
	default:
		message.OrderKey = m.PartitionKey
	}
	return message
}

func (t *Tenant) sendTo(ctx context.Context, a *proto.Assignment, m *proto.QueueMessage, resends int, done func(proto.QueueReceipt)) {
	t.remote(a).Publish(ctx, &proto.Publish{Message: stored(m, a)}, func(r proto.Receipt) {
		switch {
		case r.Err == nil:
			done(proto.QueueReceipt{Routed: 1, Duplicate: r.Duplicate, Expired: cmp.Or(m.TTL, a.Config.Queue.DefaultTTL) == proto.Instant})
		case r.Err.Code != proto.CodeStreamNotFound:
			done(proto.QueueReceipt{Err: r.Err})
		case resends > 0:
			t.resend(ctx, a, m, resends-1, done)
		default:
			done(proto.QueueReceipt{Err: proto.Errorf(proto.CodeUnavailable, "queue %q keeps being deleted", proto.QueueName(a.Config.Name))})
		}
	})
}

// gather returns a function that takes so many queues' receipts, and passes their sum to done.
func gather(queues int, done func(proto.QueueReceipt)) func(proto.QueueReceipt) {
	var mu sync.Mutex
	sum, left := proto.QueueReceipt{Duplicate: true, Expired: true}, queues
	return func(r proto.QueueReceipt) {
		mu.Lock()
		sum.Routed, sum.Duplicate, sum.Expired = sum.Routed+r.Routed, sum.Duplicate && r.Duplicate, sum.Expired && r.Expired
		if r.Err != nil && (sum.Err == nil || r.Err.Code == proto.CodeOutcomeUnknown) {
			sum.Err = r.Err
		}
		left--
		last := left == 0
		mu.Unlock()
		if !last {
			return
		}
		if sum.Err != nil && sum.Routed > 0 {
			sum.Err = proto.Errorf(proto.CodeOutcomeUnknown, "%d of %d queues took the message, and the others may or may not have: %v", sum.Routed, queues, sum.Err)
		}
		done(sum)
	}
}
