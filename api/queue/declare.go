package queue

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

func (c *conn) declareQueue(ctx context.Context, p *queuewire.DeclareQueue) (queuewire.Payload, error) {
	spec, err := specOf(p)
	if err != nil {
		return nil, err
	}
	if spec, err = c.session.DeclareQueue(ctx, spec); err != nil {
		return nil, err
	}
	reply := &queuewire.Declared{Queue: spec.Name}
	if spec.Partitions > 0 {
		reply.Mode = queuewire.ModeStream
	}
	return reply, nil
}

func specOf(p *queuewire.DeclareQueue) (proto.QueueSpec, error) {
	err := cmp.Or(
		positive("maxDeliveries", p.MaxDeliveries), positive("dedupWindowMs", p.DedupWindowMs),
		positive("ackTimeoutMs", p.AckTimeoutMs), positive("capacity", p.Capacity), positive("replicas", p.Replicas),
	)
	if p.DeadLetterQueue.Valid { // to the engine, an empty name means none
		err = cmp.Or(err, proto.CheckQueueName("dead-letter queue", p.DeadLetterQueue.Value))
	}
	spec := proto.QueueSpec{
		Name: p.Queue, Replicas: int(p.Replicas.Value), ExactlyOnce: p.ExactlyOnce, DedupWindow: duration(p.DedupWindowMs.Value),
		QueueConfig: proto.QueueConfig{Durable: p.Durable, DefaultTTL: ttlOf(p.DefaultTTLMs)},
	}
	if strings.EqualFold(p.Mode, queuewire.ModeStream) {
		spec.Partitions = int(max(p.StreamPartitions.Value, 1))
		spec.MaxLength, spec.MaxAge = uint64(max(p.StreamMaxLength.Value, 0)), duration(p.StreamMaxAgeMs.Value)
	} else {
		spec.DeadLetter, spec.Capacity = p.DeadLetterQueue.Value, uint64(p.Capacity.Value)
		spec.MaxDeliveries, spec.AckTimeout = uint64(p.MaxDeliveries.Value), duration(p.AckTimeoutMs.Value)
	}
	return spec, err
}

func positive[T int32 | int64](name string, n queuewire.Optional[T]) error {
	if n.Valid && n.Value <= 0 {
		return badRequest("%q must be positive, not %d", name, n.Value)
	}
	return nil
}

// duration stops at about 70 years, so that the result can be added to a time.
func duration(ms int64) time.Duration {
	return time.Duration(min(max(ms, 0), math.MaxInt64/4/int64(time.Millisecond))) * time.Millisecond
}

// ttlOf has a TTL of zero or less expire at once.
func ttlOf(ms queuewire.Optional[int32]) time.Duration {
	if !ms.Valid {
		return 0
	}
	return max(duration(int64(ms.Value)), proto.Instant)
}

func (c *conn) locate(ctx context.Context, p *queuewire.Target) (queuewire.Payload, error) {
	info, err := c.session.QueueInfo(ctx, p.Queue)
	if err != nil {
		return nil, err
	}
	reply := &queuewire.Located{Queue: p.Queue, Leader: info.Leader, Mode: queuewire.ModeClassic, Partitions: info.Spec.Partitions}
	if reply.Partitions > 0 {
		reply.Mode = queuewire.ModeStream
	}
	return reply, nil
}

func (c *conn) declareExchange(ctx context.Context, p *queuewire.DeclareExchange) (queuewire.Payload, error) {
	kind, err := proto.ParseExchangeKind(cmp.Or(p.Type, string(proto.Direct)))
	if err != nil {
		return nil, err
	}
	return &queuewire.DeclareExchange{Exchange: p.Exchange, Type: string(kind)}, c.session.DeclareExchange(ctx, p.Exchange, kind, p.Durable)
}

func (c *conn) bind(ctx context.Context, p *queuewire.Binding) (queuewire.Payload, error) {
	return p, c.session.Bind(ctx, p.Exchange, proto.Binding{Queue: p.Queue, Key: p.RoutingKey})
}

func (c *conn) unbind(ctx context.Context, p *queuewire.Binding) (queuewire.Payload, error) {
	return nil, c.session.Unbind(ctx, p.Exchange, proto.Binding{Queue: p.Queue, Key: p.RoutingKey})
}
