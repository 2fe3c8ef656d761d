package admin

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const (
	maxPullWait = 5 * time.Minute
	// pullGrace is how long past its wait a pull may take, before its leader counts as frozen.
	pullGrace       = 15 * time.Second
	maxPullAttempts = 4
	maxPullBytes    = 16 << 20 // the largest message fits
	maxRank         = 9
	maxAcks         = 10_000
)

// pull returns as soon as it has any messages. Those have been recorded as
// delivered, so it returns them however the pull then ends.
func pull(c *call, in schema.Pull) (*schema.Deliveries, error) {
	wait := time.Duration(in.Wait)
	switch {
	case in.Batch < 0 || in.Batch > maxBatch:
		return nil, badRequest(`field "batch" must be from 1 to %d`, maxBatch)
	case in.Rank < 0 || in.Rank > maxRank:
		return nil, badRequest(`field "rank" must be from 0 to %d`, maxRank)
	}
	if err := checkWait(wait); err != nil {
		return nil, err
	}
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	expires := time.Now().Add(wait)
	ctx, cancel := context.WithDeadline(c.ctx(), expires.Add(pullGrace))
	defer cancel()
	ask := proto.Pull{
		Consumer: c.consumer, Batch: max(in.Batch, 1), MaxBytes: maxPullBytes, Expires: wait, NoWait: true,
		Group: in.Group, MinPending: in.MinPending, MinAckPending: in.MinAckPending, Pin: in.Pin, Rank: in.Rank,
	}
	for attempt := 1; ; attempt++ {
		messages, end := c.collect(ctx, ask)
		switch again := attempt < maxPullAttempts; {
		case len(messages) > 0:
			return &schema.Deliveries{Messages: messages}, nil
		case again && end.Reason == proto.EndBytesOverLimit:
			ask.MaxBytes = int(end.Limit) // the bound was this door's choice, not the client's
		case again && end.Reason == proto.EndLeaderChanged:
			c.wantsRedirect = false
			if _, err := c.locate(); err != nil {
				return nil, err
			}
			ask.Expires = max(time.Until(expires), 0)
		default:
			return &schema.Deliveries{Messages: []schema.Delivery{}}, pullError(c.consumer, end)
		}
	}
}

// collect runs one pull until it ends, or ctx or the session does.
func (c *call) collect(ctx context.Context, ask proto.Pull) ([]schema.Delivery, proto.PullEnd) {
	sink := &basket{ended: make(chan proto.PullEnd, 1)}
	cancel := c.tenant.Pull(c.stream, ask, sink)
	defer cancel()
	end := proto.PullEnd{Reason: proto.EndCancelled}
	select {
	case end = <-sink.ended:
	case <-c.session.Revoked():
	case <-ctx.Done():
	}
	if err := c.session.Err(); err != nil {
		end = proto.PullEnd{Reason: proto.EndFailed, Err: proto.AsError(err)}
	}
	return sink.messages(), end
}

// basket takes all that comes at once: the pull's MaxBytes is its bound.
type basket struct {
	ended chan proto.PullEnd

	mu         sync.Mutex
	deliveries []proto.Delivery
}

// Deliver implements proto.PullSink.
func (b *basket) Deliver(parcel *proto.Parcel, consumed func()) {
	b.mu.Lock()
	b.deliveries = append(b.deliveries, parcel.Deliveries...)
	b.mu.Unlock()
	consumed()
}

// End implements proto.PullSink.
func (b *basket) End(end proto.PullEnd) { b.ended <- end }

func (b *basket) messages() []schema.Delivery {
	b.mu.Lock()
	deliveries := b.deliveries
	b.mu.Unlock()
	list := make([]schema.Delivery, len(deliveries))
	for i, d := range deliveries {
		message := describeMessage(&proto.Stored{Seq: d.Seq, Time: d.Time, Message: d.Message})
		list[i] = schema.Delivery{Message: message, Deliveries: d.Count, Pending: d.Pending, ConsumerSeq: d.ConsumerSeq}
	}
	return list
}

// pullError says why a pull got nothing, or returns nil if there was nothing to get.
func pullError(consumer string, end proto.PullEnd) error {
	switch end.Reason {
	case proto.EndFilled, proto.EndDrained, proto.EndExpired:
		return nil
	case proto.EndFailed:
		return end.Err.Err()
	case proto.EndConsumerDeleted:
		return proto.ConsumerNotFound(consumer)
	case proto.EndTooManyWaiting:
		return proto.Errorf(proto.CodeBusy, "consumer %q has too many pulls waiting", consumer)
	case proto.EndBatchOverLimit:
		return badRequest(`field "batch" cannot exceed %d for consumer %q`, end.Limit, consumer)
	case proto.EndExpiresOverLimit:
		return badRequest(`field "wait" cannot exceed %v for consumer %q`, time.Duration(end.Limit), consumer)
	case proto.EndNextTooLarge:
		return proto.Errorf(proto.CodeMessageTooLarge, "the next message is larger than consumer %q lets one pull take", consumer)
	case proto.EndPushBased:
		return proto.Errorf(proto.CodeConflict, "consumer %q pushes its messages to NATS subscribers, and cannot be pulled from", consumer)
	case proto.EndBadRequest:
		return badRequest("the pull does not fit the priority and the groups of consumer %q: %v", consumer, end.Err)
	case proto.EndWrongPin, proto.EndUnpinned:
		return proto.Errorf(schema.CodeNotPinned, "consumer %q is not pinned to this client; pull again without a pin", consumer)
	default:
		return proto.Errorf(proto.CodeUnavailable, "the stream's leader did not finish the pull")
	}
}

var ackKinds = map[string]proto.AckKind{
	schema.KindAck: proto.Acknowledge, schema.KindNak: proto.Nak, schema.KindTerm: proto.Terminate, schema.KindProgress: proto.Progress,
}

// acknowledge returns once every verdict is committed.
func acknowledge(c *call, in schema.Ack) (*none, error) {
	kind, known := ackKinds[cmp.Or(in.Kind, schema.KindAck)]
	switch {
	case len(in.Seqs) == 0 || len(in.Seqs) > maxAcks || slices.Contains(in.Seqs, 0):
		return nil, badRequest(`field "seqs" must hold 1 to %d sequences, each above 0`, maxAcks)
	case !known:
		return nil, badRequest(`field "kind" must be ack, nak, term or progress, not %.100q`, in.Kind)
	case in.Delay < 0 || in.Delay > 0 && kind != proto.Nak:
		return nil, badRequest(`field "delay" goes only with kind nak, and cannot be negative`)
	case len(in.Reason) > proto.MaxReasonBytes || in.Reason != "" && kind != proto.Terminate:
		return nil, badRequest(`field "reason" goes only with kind term, and cannot exceed %d bytes`, proto.MaxReasonBytes)
	case len(in.ConsumerSeqs) > 0 && len(in.ConsumerSeqs) != len(in.Seqs):
		return nil, badRequest(`field "consumer_seqs" must have one for each of "seqs", or none`)
	}
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	results := make(chan error, len(in.Seqs))
	for i, seq := range in.Seqs {
		ack := proto.Ack{Consumer: c.consumer, Seq: seq, Kind: kind, Delay: int64(in.Delay), Reason: in.Reason}
		if len(in.ConsumerSeqs) > 0 {
			ack.ConsumerSeq = in.ConsumerSeqs[i]
		}
		c.tenant.Ack(c.ctx(), c.stream, ack, func(err error) { results <- err })
	}
	return &none{}, awaitAcks(c.ctx(), results)
}

// awaitAcks reads as many results as the channel has room for.
func awaitAcks(ctx context.Context, results <-chan error) (failure error) {
	committed := 0
	for range cap(results) {
		select {
		case err := <-results:
			if failure = cmp.Or(failure, err); err == nil {
				committed++
			}
		case <-ctx.Done():
			return errAbandoned
		}
	}
	if failure != nil && committed > 0 {
		return proto.Errorf(proto.CodeOutcomeUnknown, "only %d of %d verdicts are known to be committed: %v", committed, cap(results), failure)
	}
	return failure
}
