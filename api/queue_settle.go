package api

import (
	"context"
	"math"

	"github.com/flotillamq/flotilla/proto"
)

var errGone = proto.Errorf(proto.CodeStale, "the delivery's queue or group no longer exists")

// Settle records a verdict on a delivery, from whichever node made it. It behaves as Send does.
func (t *Tenant) Settle(ctx context.Context, s proto.Settlement, done func(error)) {
	a, err := t.queueOf(ctx, s.Handle)
	var ack proto.Ack
	if err == nil {
		ack, err = ackOf(&s, a)
	}
	if err == nil && len(s.Then) > 0 {
		ack.Forwards, err = t.forwards(ctx, s.Then)
	}
	if err != nil {
		done(err)
		return
	}
	t.remote(a).Ack(ctx, ack, func(err error) {
		if code := proto.CodeOf(err); code == proto.CodeStreamNotFound || code == proto.CodeConsumerNotFound {
			err = errGone
		} else if code == proto.CodeFinished {
			err = proto.Errorf(proto.CodeStale, "%v", err)
		}
		done(err)
	})
}

func (t *Tenant) queueOf(ctx context.Context, h proto.Handle) (*proto.Assignment, error) {
	a := t.service.meta.StreamByID(h.Stream)
	if a == nil {
		if err := t.service.meta.CatchUp(ctx); err != nil {
			return nil, err
		}
		a = t.service.meta.StreamByID(h.Stream)
	}
	if a == nil || a.Tenant != t.name || a.Config.Queue == nil {
		return nil, errGone
	}
	return a, nil
}

func ackOf(s *proto.Settlement, queue *proto.Assignment) (ack proto.Ack, err error) {
	switch h := s.Handle; {
	case len(s.Then) > 0 && (s.Kind != proto.Acknowledge || s.Check == proto.Unchecked):
		return ack, proto.Errorf(proto.CodeBadRequest, "messages can only go with an acknowledgement that is checked")
	case queue.Config.ClassicQueue():
		ack = proto.Ack{Seq: h.Seq, ConsumerSeq: h.Delivery, Kind: s.Kind, Check: s.Check}
		ack.Consumer, err = proto.GroupConsumer(h.Group)
		return ack, err
	case s.Kind != proto.Acknowledge:
		return ack, proto.Errorf(proto.CodeBadRequest, "an entry of a stream queue can only be acknowledged")
	default:
		return commitOf(h.Group, h.Partition, h.Offset, s.Check), nil
	}
}

func commitOf(group string, partition int, offset uint64, check proto.AckCheck) proto.Ack {
	return proto.Ack{Kind: proto.Commit, Consumer: group, Partition: partition, Seq: min(offset, math.MaxInt64) + 1, Check: check}
}

// forwards routes the messages now, so that the log has their queues. It does not wait for room
// in them: a worker that feeds its own queue could then never empty it.
func (t *Tenant) forwards(ctx context.Context, messages []proto.QueueMessage) (forwards []proto.Message, err error) {
	size := 0
	for i := range messages {
		m := &messages[i]
		targets, err := t.targets(ctx, m)
		if err != nil {
			return nil, err
		}
		for _, a := range targets {
			forward := stored(m, a)
			if size += forward.Size(); len(forwards) == proto.MaxForwards || size > proto.MaxForwardBytes {
				return nil, proto.Errorf(proto.CodeLimit, "an acknowledgement takes %d messages and %d MiB at most, counting each queue's copy", proto.MaxForwards, proto.MaxForwardBytes>>20)
			}
			if limit := a.Config.MaxMessageSize; limit > 0 && uint64(len(forward.Header)+len(forward.Body)) > limit {
				return nil, proto.Errorf(proto.CodeMessageTooLarge, "queue %q takes no message of over %d bytes", proto.QueueName(a.Config.Name), limit)
			}
			forwards = append(forwards, forward)
		}
	}
	return forwards, nil
}

// Commit moves a stream queue's group on, to after an offset. It behaves as Send does.
func (t *Tenant) Commit(ctx context.Context, queue, group string, partition int, offset uint64, done func(error)) {
	a, err := t.findQueueOfKind(ctx, queue, streamKind)
	if err != nil {
		done(err)
		return
	}
	t.remote(a).Ack(ctx, commitOf(group, partition, offset, proto.Unchecked), func(err error) { done(asQueueError(err, queue, group)) })
}
