package api

import (
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Enqueue stores messages in a leased queue, in order and each on its own.
func (t *Tenant) Enqueue(ctx context.Context, queue *proto.Assignment, messages []proto.LeasedMessage) []proto.LeasedReceipt {
	lease, receipts := queue.Config.Leased(), make([]proto.LeasedReceipt, len(messages))
	var answered sync.WaitGroup
	answered.Add(len(messages))
	for i := range messages {
		t.remote(queue).Publish(ctx, publishOf(&messages[i], queue), func(r proto.Receipt) {
			defer answered.Done()
			if receipts[i].Err = proto.AsError(asLeaseError(r.Err.Err(), queue)); r.Err == nil {
				receipts[i].ID, receipts[i].Seq = derivedUUID(lease.Birth(r.Seq, 0).Place()), r.Seq
			}
		})
	}
	answered.Wait()
	return receipts
}

func publishOf(m *proto.LeasedMessage, queue *proto.Assignment) *proto.Publish {
	p := &proto.Publish{Message: proto.Message{Subject: proto.QueueSubject(queue.Config.Name), Header: m.Header, Body: m.Body, ID: m.DedupID, OrderKey: m.Group}}
	if m.DedupID != "" && queue.Config.Leased().DedupPerGroup {
		p.ID = m.Group + groupEnd + m.DedupID
	}
	if m.Delay != nil {
		p.Delay, p.NotBefore = *m.Delay, 1 // long past, but it keeps the queue's delay from applying
	}
	return p
}

// groupEnd is in no group's name, and no deduplication id.
const groupEnd = " "

func asLeaseError(err error, queue *proto.Assignment) error {
	return asQueueError(err, proto.QueueName(queue.Config.Name), "")
}

// SettleLeases applies verdicts, in order and each on its own. To delete a message that is
// gone succeeds, and so does any verdict on a standard queue's latest delivery, even after its
// lease. Other failures are CodeBadHandle, CodeStale, CodeFinished and, past MaxLease, CodeLimit.
func (t *Tenant) SettleLeases(ctx context.Context, queue *proto.Assignment, verdicts []proto.LeaseVerdict) []error {
	errs := make([]error, len(verdicts))
	var answered sync.WaitGroup
	for i, verdict := range verdicts {
		ack, err := t.leaseAck(queue, verdict)
		if errs[i] = err; err != nil {
			continue
		}
		answered.Add(1)
		t.remote(queue).Ack(ctx, ack, func(err error) {
			defer answered.Done()
			if verdict.HideFor != nil || proto.CodeOf(err) != proto.CodeFinished {
				errs[i] = asLeaseError(err, queue)
			}
		})
	}
	answered.Wait()
	return errs
}

func (t *Tenant) leaseAck(queue *proto.Assignment, verdict proto.LeaseVerdict) (proto.Ack, error) {
	h, err := openHandle(queue, verdict.Handle)
	if err != nil {
		return proto.Ack{}, err
	}
	ack := proto.Ack{Consumer: proto.QueueConsumer, Seq: h.Seq, ConsumerSeq: h.Delivery, Check: proto.IfUnfinished}
	if d := verdict.HideFor; d != nil {
		// In whole seconds, so that the longest lease can be asked for right after the receive.
		if held := t.service.mesh.Now().Sub(time.Unix(0, h.At)).Truncate(time.Second); *d > 0 && held+*d > proto.MaxLease {
			return ack, proto.Errorf(proto.CodeLimit, "a message cannot be hidden for more than %v after it was received", proto.MaxLease)
		}
		ack.Kind, ack.Delay, ack.Check = proto.Hide, int64(*d), proto.IfLatest
	}
	if queue.Config.Leased().FIFO {
		ack.Check = proto.IfCurrent
	}
	return ack, nil
}
