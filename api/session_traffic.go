package api

import (
	"cmp"
	"context"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// MayPublish applies the client's subject permissions. The NATS door asks it of every
// message that a client sends, whatever that turns out to be.
func (s *Session) MayPublish(subject string) error {
	if s.permit.Publishes(subject) {
		return s.Err()
	}
	return s.refuse(rules.Publish, "", proto.Errorf(proto.CodeForbidden, "the credential may not publish to that subject"))
}

// Post is Broadcast for a client's own message. It waits for the rates, since a core message has
// no reply to carry a refusal. One that a stream captures is left to Publish, unless it has
// subscribers too: they get it whatever the stream says. A session that is not lasting
// posts such a message only after Publish has admitted it.
func (s *Session) Post(ctx context.Context, m *proto.CoreMessage, captured bool) (matched bool, err error) {
	size := len(m.Header) + len(m.Body)
	switch err = s.allow(rules.Publish, ""); {
	case err != nil:
	case !captured:
		if err = s.used(rules.Publish, "", s.awaitBothRates(ctx)); err == nil {
			s.tookUnstored(size)
		}
	case !s.limited(inward) && !s.limited(outward) || !s.HasInterest(m.Subject):
	case !s.lasting:
		err = s.await(ctx, func() time.Duration { return s.account.debt(outward) })
	default:
		if err = s.awaitBothRates(ctx); err == nil {
			s.spend(inward, 1, size)
			s.prepaid.Store(int64(size) + 1)
		}
	}
	if err != nil {
		return false, err
	}
	m.Posted = true
	return s.tenant.Broadcast(m), nil
}

// Broadcast is Tenant.Broadcast, for the door's own replies and a consumer's deliveries.
func (s *Session) Broadcast(m *proto.CoreMessage) (matched bool) { return s.tenant.Broadcast(m) }

// Emit is Tenant.Emit, for the door's advisories.
func (s *Session) Emit(m *proto.CoreMessage) { s.tenant.Emit(m) }

// HasInterest is Tenant.HasInterest.
func (s *Session) HasInterest(subject string) bool { return s.tenant.HasInterest(subject) }

// HasSubscriber is Tenant.HasSubscriber.
func (s *Session) HasSubscriber(subject, queue string) bool {
	return s.tenant.HasSubscriber(subject, queue)
}

// Subscribe is Tenant.Subscribe, within the client's subject permissions.
func (s *Session) Subscribe(sub proto.Subscription, deliver func(*proto.CoreMessage) (taken bool)) (cancel func(), err error) {
	if !s.permit.Subscribes(sub.Pattern, sub.Queue) {
		return nil, s.refuse(rules.Subscribe, "", proto.Errorf(proto.CodeForbidden, "the credential may not subscribe to that subject"))
	}
	if err := s.use(rules.Subscribe, sub.Pattern); err != nil {
		return nil, err
	}
	return s.tenant.Subscribe(sub, func(m *proto.CoreMessage) bool {
		taken := s.permit.Receives(m, sub.Queue) && deliver(m)
		if taken && m.Posted {
			s.handedOutUnstored(1, len(m.Header)+len(m.Body))
		}
		return taken
	}), nil
}

// Prepare is Tenant.Prepare.
func (s *Session) Prepare(stream *proto.Assignment, p *proto.Publish) error {
	return s.tenant.Prepare(stream, p)
}

// Publish is Tenant.Publish. A refusal for the rates holds the caller up for a moment.
func (s *Session) Publish(ctx context.Context, stream *proto.Assignment, p *proto.Publish, done func(proto.Receipt)) {
	size := publishSize(p)
	counted := s.spans.Publish(stream.Config.Name, &p.Message, s.counting(size, done))
	if err := s.admitIn(ctx, stream.Config.Name, 1, size, done == nil); err != nil {
		counted(proto.Receipt{Err: proto.AsError(err)})
		return
	}
	s.tenant.Publish(ctx, stream, p, counted)
}

func publishSize(p *proto.Publish) int { return len(p.Header) + len(p.Body) }

// PublishAll is Tenant.PublishAll, and refuses as Publish does.
func (s *Session) PublishAll(ctx context.Context, stream *proto.Assignment, run []proto.Publish, done func(proto.Receipt)) {
	counted := done
	for i := range run { // all share the one receipt
		counted = s.counting(publishSize(&run[i]), counted)
	}
	counted = s.spans.PublishAll(stream.Config.Name, run, counted)
	if err := s.admitIn(ctx, stream.Config.Name, len(run), sum(run, publishSize), done == nil); err == nil {
		s.tenant.PublishAll(ctx, stream, run, counted)
	} else if counted != nil {
		counted(proto.Receipt{Err: proto.AsError(err)})
	}
}

// Send is Tenant.Send. A connection waits for the rates, unless the message has NoWait.
func (s *Session) Send(ctx context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt)) {
	arrived, size := time.Now(), len(m.Body)
	counted := s.spans.Send(m, func(receipt proto.QueueReceipt) {
		s.countPublish(arrived, size, receipt.Err)
		done(receipt)
	})
	if err := s.admitIn(ctx, cmp.Or(m.Exchange, m.Queue), 1, size, s.lasting && !m.NoWait); err != nil {
		counted(proto.QueueReceipt{Err: proto.AsError(err)})
		return
	}
	s.tenant.Send(ctx, m, counted)
}

// Enqueue is Tenant.Enqueue. Its error refuses all of the messages.
func (s *Session) Enqueue(ctx context.Context, queue *proto.Assignment, messages []proto.LeasedMessage) ([]proto.LeasedReceipt, error) {
	arrived := time.Now()
	if err := s.admitIn(ctx, queueName(queue), len(messages), sum(messages, leasedSize), false); err != nil {
		for i := range messages {
			s.traffic.Failed(proto.CodeOf(err))
			s.spans.Enqueued(queueName(queue), &messages[i], arrived, proto.LeasedReceipt{Err: proto.AsError(err)})
		}
		return nil, err
	}
	receipts := s.tenant.Enqueue(ctx, queue, messages)
	for i, receipt := range receipts {
		s.countPublish(arrived, leasedSize(&messages[i]), receipt.Err)
		s.spans.Enqueued(queueName(queue), &messages[i], arrived, receipt)
	}
	return receipts, nil
}

func leasedSize(m *proto.LeasedMessage) int { return len(m.Header) + len(m.Body) }

func sum[T any](items []T, size func(*T) int) (total int) {
	for i := range items {
		total += size(&items[i])
	}
	return total
}

// GetMessage is Tenant.GetMessage.
func (s *Session) GetMessage(ctx context.Context, stream string, lookup proto.Lookup) (*proto.Stored, error) {
	if err := s.admitOut(ctx, rules.ReadMessages, stream); err != nil {
		return nil, err
	}
	stored, err := s.tenant.GetMessage(ctx, stream, lookup)
	if err == nil {
		s.handedOutUnstored(1, storedSize(stored))
	}
	return stored, err
}

// Scan is Tenant.Scan.
func (s *Session) Scan(ctx context.Context, stream string, scan proto.Scan) (*proto.Run, error) {
	if err := s.admitOut(ctx, rules.ReadMessages, stream); err != nil {
		return nil, err
	}
	run, err := s.tenant.Scan(ctx, stream, scan)
	if err == nil {
		s.handedOutUnstored(len(run.Messages), sum(run.Messages, storedSize))
	}
	return run, err
}

func storedSize(s *proto.Stored) int { return len(s.Message.Header) + len(s.Message.Body) }

// Pull is Tenant.Pull. Deliveries come no faster than the rates allow.
func (s *Session) Pull(stream string, pull proto.Pull, sink proto.PullSink) (cancel func()) {
	if err := s.use(rules.Consume, stream); err != nil {
		go sink.End(proto.PullEnd{Reason: proto.EndFailed, Err: proto.AsError(err)})
		return func() {}
	}
	end := s.tenant.pullAtPace(s, s.traffic, stream, pull, s.spans.Pull(stream, pull.Consumer, sink))
	if s.lasting {
		return end // its door drops it when it is revoked
	}
	stop := context.AfterFunc(s.valid, end)
	return func() {
		stop()
		end()
	}
}

// Ack is Tenant.Ack.
func (s *Session) Ack(ctx context.Context, stream string, ack proto.Ack, done func(error)) {
	if err := s.allow(rules.Settle, stream); err == nil {
		s.tenant.Ack(ctx, stream, ack, done)
	} else if done != nil {
		done(err)
	}
}

// Receive is Tenant.Receive.
func (s *Session) Receive(ctx context.Context, queue, group string, wait time.Duration) (*proto.QueueDelivery, error) {
	if err := s.admitOut(ctx, rules.Consume, queue); err != nil {
		return nil, err
	}
	d, err := untilRevoked(ctx, s, func(ctx context.Context) (*proto.QueueDelivery, error) {
		return s.tenant.Receive(ctx, queue, group, wait)
	})
	if d != nil {
		s.handedOut(1, len(d.Body))
		s.spans.Received(queue, d)
	}
	return d, err
}

// JoinQueue is Tenant.JoinQueue, at the pace of the rates.
func (s *Session) JoinQueue(ctx context.Context, queue, group string, prefetch int, sink proto.QueueSink) (sub proto.QueueSubscription, err error) {
	if err := s.admitSubscriber(ctx, queue); err != nil {
		return nil, err
	}
	paced := newPacedQueue(s, s.spans.Subscription(queue, sink))
	// A new group is a new consumer.
	err = s.declare(rules.PutConsumer, within(queue, group), s.groupsOf(queue), func() (err error) {
		paced.QueueSubscription, err = s.tenant.JoinQueue(ctx, queue, group, prefetch, paced)
		return err
	})
	if err != nil {
		return nil, err
	}
	return paced, nil
}

func (s *Session) groupsOf(queue string) func() any {
	return func() any {
		if a := s.tenant.Stream(proto.QueueStream(queue)); a != nil {
			return len(a.Consumers)
		}
		return nil
	}
}

// FollowQueue is Tenant.FollowQueue, at the pace of the rates.
func (s *Session) FollowQueue(ctx context.Context, f proto.Following, sink proto.QueueSink) (sub proto.QueueSubscription, starts []uint64, err error) {
	if err := s.admitSubscriber(ctx, f.Queue); err != nil {
		return nil, nil, err
	}
	paced := newPacedQueue(s, meteredReads{s.spans.Subscription(f.Queue, sink), s.account})
	if paced.QueueSubscription, starts, err = s.tenant.FollowQueue(ctx, f, paced); err != nil {
		return nil, nil, err
	}
	return paced, starts, nil
}

// Settle is Tenant.Settle. The messages that go with it wait for the rates, and pass even a full
// storage quota: to refuse them would keep the worker from making room.
func (s *Session) Settle(ctx context.Context, settlement proto.Settlement, done func(error)) {
	for i := range settlement.Then {
		m := &settlement.Then[i]
		done = s.spans.Forward(m, s.countingForward(len(m.Body), done))
	}
	err := s.allow(rules.Settle, "")
	if then := settlement.Then; err == nil && len(then) > 0 {
		if err = s.use(rules.Publish, cmp.Or(then[0].Exchange, then[0].Queue)); err == nil {
			err = s.pass(ctx, len(then), sum(then, func(m *proto.QueueMessage) int { return len(m.Body) }), true)
		}
	}
	if err != nil {
		done(err)
		return
	}
	s.tenant.Settle(ctx, settlement, done)
}

// Commit is Tenant.Commit.
func (s *Session) Commit(ctx context.Context, queue, group string, partition int, offset uint64, done func(error)) {
	if err := s.allow(rules.Settle, queue); err != nil {
		done(err)
		return
	}
	s.tenant.Commit(ctx, queue, group, partition, offset, done)
}

// Lease is Tenant.Lease.
func (s *Session) Lease(ctx context.Context, queue *proto.Assignment, request proto.LeaseRequest) ([]proto.LeasedDelivery, error) {
	if err := s.admitOut(ctx, rules.Consume, queueName(queue)); err != nil {
		return nil, err
	}
	leased, err := untilRevoked(ctx, s, func(ctx context.Context) ([]proto.LeasedDelivery, error) { return s.tenant.Lease(ctx, queue, request) })
	s.handedOut(len(leased), sum(leased, func(d *proto.LeasedDelivery) int { return len(d.Header) + len(d.Body) }))
	s.spans.Leased(queueName(queue), leased)
	return leased, err
}

// SettleLeases is Tenant.SettleLeases. Its last result refuses all of the verdicts.
func (s *Session) SettleLeases(ctx context.Context, queue *proto.Assignment, verdicts []proto.LeaseVerdict) ([]error, error) {
	return look(s, rules.Settle, queueName(queue), func() ([]error, error) { return s.tenant.SettleLeases(ctx, queue, verdicts), nil })
}
