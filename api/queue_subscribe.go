package api

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// JoinQueue subscribes to a classic queue. A group that is new gets the messages from now on.
func (t *Tenant) JoinQueue(ctx context.Context, queue, group string, prefetch int, sink proto.QueueSink) (proto.QueueSubscription, error) {
	a, err := t.findQueueOfKind(ctx, queue, classicKind)
	if err != nil {
		return nil, err
	}
	consumer, err := t.provideGroup(ctx, a, group)
	if err != nil {
		return nil, asQueueError(err, queue, group)
	}
	return t.subscribe(ctx, a, group, proto.Pull{Consumer: consumer, Batch: math.MaxInt, Prefetch: prefetch}, sink)
}

// provideGroup returns once the queue's log has the group, even if another node is creating it.
func (t *Tenant) provideGroup(ctx context.Context, a *proto.Assignment, group string) (consumer string, err error) {
	if consumer, err = proto.GroupConsumer(group); err != nil || group == "" {
		return consumer, err
	}
	if a.Consumers[consumer] == nil {
		own := a.Consumers[proto.QueueConsumer].Config
		config := proto.ConsumerConfig{
			Name: consumer, Durable: true, Start: proto.StartNew, Ack: proto.AckExplicit, AckWait: own.AckWait, MaxDeliver: own.MaxDeliver, DeadLetter: own.DeadLetter,
		}
		if _, err := t.putDurable(ctx, a.Config.Name, proto.PutConsumer{Config: config, Mode: proto.CreateOnly}); proto.CodeOf(err) != proto.CodeConsumerExists {
			return consumer, err
		}
	}
	return consumer, t.remote(a).AwaitRevision(ctx, a.Revision)
}

// FollowQueue subscribes to a stream queue. It returns where each partition starts, for a
// group's member as if it owned them all.
func (t *Tenant) FollowQueue(ctx context.Context, f proto.Following, sink proto.QueueSink) (sub proto.QueueSubscription, starts []uint64, err error) {
	a, err := t.findQueueOfKind(ctx, f.Queue, streamKind)
	if err != nil {
		return nil, nil, err
	}
	state, err := t.remote(a).QueueState(ctx)
	if err != nil {
		return nil, nil, asQueueError(err, f.Queue, f.Group)
	}
	var group proto.GroupState
	if i := slices.IndexFunc(state.Groups, func(g proto.GroupState) bool { return g.Name == f.Group }); i >= 0 {
		group = state.Groups[i]
	}
	pull := proto.Pull{Group: f.Group, Batch: math.MaxInt}
	for i, partition := range state.Partitions {
		place := askedPlace(&f, i, partition.Next)
		start := group.Opening(i, place)
		pull.Places, starts = append(pull.Places, place), append(starts, max(start, partition.First))
	}
	sub, err = t.subscribe(ctx, a, f.Group, pull, sink)
	return sub, starts, err
}

func askedPlace(f *proto.Following, partition int, end uint64) proto.Place {
	if offset, given := f.Positions[partition]; given {
		return proto.Place{Offset: offset}
	}
	if f.Offset != nil {
		return proto.Place{Offset: *f.Offset}
	}
	return proto.Place{Offset: end, Kind: proto.PlaceAtEnd}
}

func (t *Tenant) subscribe(ctx context.Context, a *proto.Assignment, group string, pull proto.Pull, sink proto.QueueSink) (proto.QueueSubscription, error) {
	sub, run, err := t.remote(a).Subscribe(ctx, pull, &subscriber{t, a, group, sink})
	if proto.CodeOf(err) == proto.CodeStreamNotFound {
		err = cmp.Or(t.bury(ctx, a), err)
	}
	if err != nil {
		return nil, asQueueError(err, proto.QueueName(a.Config.Name), group)
	}
	if err := t.service.queues.workers.start(func() { run(t.service.serving) }); err != nil {
		return nil, err
	}
	return sub, nil
}

// AwaitSubscribers returns once the subscriptions, which must all be closed, have given back
// what they held, or when ctx ends. Without it, that waits for the leader to miss them.
func (s *Service) AwaitSubscribers(ctx context.Context) {
	defer context.AfterFunc(ctx, s.stopServing)()
	s.queues.workers.disband()
}

// subscriber turns a stream's deliveries into a queue's.
type subscriber struct {
	tenant *Tenant
	queue  *proto.Assignment
	group  string
	sink   proto.QueueSink
}

func (s *subscriber) Deliver(parcel *proto.Parcel, consumed func()) {
	deliveries := make([]proto.QueueDelivery, len(parcel.Deliveries))
	for i := range parcel.Deliveries {
		d := &parcel.Deliveries[i]
		out := proto.QueueDelivery{ID: uuidOf(s.queue, d), Body: d.Message.Body, Time: d.Time, Count: d.Count, Handle: proto.Handle{Stream: s.queue.ID, Group: s.group}}
		out.Trace = natswire.TraceContext(d.Message.Header)
		if s.queue.Config.ClassicQueue() {
			out.Handle.Seq, out.Handle.Delivery, out.Redelivered = d.Seq, d.ConsumerSeq, d.Count > 1 || jsrules.Died(d.Message.Header)
		} else {
			out.Handle.Partition, out.Handle.Offset = d.Message.Place()
		}
		deliveries[i] = out
	}
	s.sink.Deliver(deliveries, consumed)
}

func (s *subscriber) Led() { s.sink.Led(s.tenant.leaderName(s.queue)) }

func (s *subscriber) End(err *proto.Error) {
	s.sink.End(proto.AsError(asQueueError(err.Err(), proto.QueueName(s.queue.Config.Name), s.group)))
}
