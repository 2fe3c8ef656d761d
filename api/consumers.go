package api

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// PutConsumer creates or updates a consumer. An ephemeral one exists only in its
// stream's group, and so needs no meta leader.
func (t *Tenant) PutConsumer(ctx context.Context, stream string, put proto.PutConsumer) (*proto.ConsumerInfo, error) {
	if err := t.checkDeadLetter(ctx, stream, &put); err != nil {
		return nil, err
	}
	if put.Config.Durable {
		return t.putDurable(ctx, stream, put)
	}
	result, err := t.execute(ctx, stream, proto.Command{PutEphemeral: &put})
	if err != nil {
		return nil, err
	}
	t.service.nameReplicas(&result.Consumer.Group)
	return result.Consumer, nil
}

func (t *Tenant) putDurable(ctx context.Context, stream string, put proto.PutConsumer) (*proto.ConsumerInfo, error) {
	a, err := t.find(ctx, stream)
	if err != nil {
		return nil, err
	}
	// Only the stream knows the ephemeral consumers that this one may conflict with.
	if _, err := t.remote(a).Query(ctx, wire.Query{Admit: &put, MinRevision: a.Revision}); err != nil {
		return nil, err
	}
	if a, err = t.service.meta.PutConsumer(ctx, a.ID, put); err != nil {
		return nil, err
	}
	info, err := t.consumerInfo(ctx, a, put.Config.Name, a.Revision)
	return info, pendingIfUnavailable(err)
}

// PauseConsumer holds a consumer's deliveries back until a time. Zero resumes them.
func (t *Tenant) PauseConsumer(ctx context.Context, stream, name string, until int64) (*proto.ConsumerInfo, error) {
	info, err := t.ConsumerInfo(ctx, stream, name)
	if err != nil {
		return nil, err
	}
	info.Config.PauseUntil = until
	return t.PutConsumer(ctx, stream, proto.PutConsumer{Config: info.Config, Mode: proto.PauseOnly})
}

// Unpin frees a consumer's priority group for the next client that pulls.
func (t *Tenant) Unpin(ctx context.Context, stream string, unpin proto.Unpin) error {
	_, err := t.query(ctx, stream, wire.Query{Unpin: &unpin})
	return err
}

// DeleteConsumer deletes a consumer of either kind.
func (t *Tenant) DeleteConsumer(ctx context.Context, stream, name string) error {
	a, err := t.find(ctx, stream)
	if err != nil {
		return err
	}
	info, err := t.consumerInfo(ctx, a, name, a.Revision)
	if err != nil {
		return err
	}
	if !info.Config.Durable {
		_, err := t.remote(a).Execute(ctx, proto.Command{DropEphemeral: name})
		return err
	}
	if a, err = t.service.meta.DeleteConsumer(ctx, a.ID, name, 0); err != nil {
		return err
	}
	return pendingIfUnavailable(t.remote(a).AwaitRevision(ctx, a.Revision))
}

// ConsumerInfo describes a consumer.
func (t *Tenant) ConsumerInfo(ctx context.Context, stream, name string) (*proto.ConsumerInfo, error) {
	a, err := t.find(ctx, stream)
	if err != nil {
		return nil, err
	}
	return t.consumerInfo(ctx, a, name, 0)
}

func (t *Tenant) consumerInfo(ctx context.Context, a *proto.Assignment, name string, minRevision uint64) (*proto.ConsumerInfo, error) {
	answer, err := t.remote(a).Query(ctx, wire.Query{Consumer: name, MinRevision: minRevision})
	if err != nil {
		return nil, err
	}
	if len(answer.Consumers) == 0 {
		return nil, proto.ConsumerNotFound(name)
	}
	t.service.nameReplicas(&answer.Consumers[0].Group)
	return answer.Consumers[0], nil
}

// Consumers describes a page of a stream's consumers, by name.
func (t *Tenant) Consumers(ctx context.Context, stream string, offset, limit int) (page []*proto.ConsumerInfo, total int, err error) {
	answer, err := t.query(ctx, stream, wire.Query{Consumers: &wire.Page{Offset: offset, Limit: limit}})
	if err != nil {
		return nil, 0, err
	}
	for _, info := range answer.Consumers {
		t.service.nameReplicas(&info.Group)
	}
	return answer.Consumers, answer.Total, nil
}

// Ack records a verdict on a delivery. It behaves as Publish does.
func (t *Tenant) Ack(ctx context.Context, stream string, ack proto.Ack, done func(error)) {
	if a := t.Stream(stream); a != nil {
		t.remote(a).Ack(ctx, ack, done)
	} else if done != nil || !t.service.meta.Synced() {
		// Worth blocking the caller only if it awaits the reason, or the map is stale.
		t.ackAfterCatchingUp(ctx, stream, ack, done)
	}
}

func (t *Tenant) ackAfterCatchingUp(ctx context.Context, stream string, ack proto.Ack, done func(error)) {
	if a, err := t.find(ctx, stream); err == nil {
		t.remote(a).Ack(ctx, ack, done)
	} else if done != nil {
		done(err)
	}
}

// Pull asks for messages, and never blocks. A missing stream or consumer ends
// the pull with EndFailed.
func (t *Tenant) Pull(stream string, pull proto.Pull, sink proto.PullSink) (cancel func()) {
	// Without a session it serves a push consumer, and only NATS has those.
	sink = t.service.tracer.At(t.name, proto.DoorNATS).Pull(stream, pull.Consumer, sink)
	return t.pullAtPace(t.account, t.account.trafficAt(proto.DoorNATS), stream, pull, sink)
}

func (t *Tenant) pull(stream string, pull proto.Pull, sink proto.PullSink) (cancel func()) {
	if a := t.Stream(stream); a != nil {
		return t.remote(a).Pull(pull, sink)
	}
	const maxCatchUp = 4 * time.Second
	cancelled, cancel := context.WithCancel(context.Background())
	go func() {
		ctx, stop := context.WithTimeout(cancelled, maxCatchUp)
		defer stop()
		if a, err := t.find(ctx, stream); err == nil {
			context.AfterFunc(cancelled, t.remote(a).Pull(pull, sink))
		} else {
			sink.End(proto.PullEnd{Reason: proto.EndFailed, Err: proto.AsError(err)})
		}
	}()
	return cancel
}
