package api

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Lease receives messages from a leased queue. It returns none if none comes within the wait,
// and fails with CodeLimit while a standard queue has MaxLeased in flight.
func (t *Tenant) Lease(ctx context.Context, queue *proto.Assignment, request proto.LeaseRequest) ([]proto.LeasedDelivery, error) {
	deliveries, err := t.replay(ctx, queue, request.Lease)
	if err == nil && len(deliveries) == 0 {
		deliveries, err = t.pullLeased(ctx, queue, request)
	}
	if err != nil {
		return nil, asLeaseError(err, queue)
	}
	leased := make([]proto.LeasedDelivery, len(deliveries))
	for i := range deliveries {
		leased[i] = describeLeased(queue, &deliveries[i])
	}
	return leased, nil
}

func (t *Tenant) replay(ctx context.Context, queue *proto.Assignment, lease proto.Lease) ([]proto.Delivery, error) {
	if lease.Attempt == "" {
		return nil, nil
	}
	result, err := t.remote(queue).Execute(ctx, proto.Command{Replay: &lease})
	if err != nil {
		return nil, err
	}
	deliveries := result.Replayed
	var reading errgroup.Group
	for i := range deliveries {
		reading.Go(func() error {
			answer, err := t.remote(queue).Query(ctx, wire.Query{Lookup: &proto.Lookup{Seq: deliveries[i].Seq}})
			if err == nil {
				deliveries[i].Time, deliveries[i].Message = answer.Message.Time, answer.Message.Message
			}
			return err
		})
	}
	if err := reading.Wait(); proto.CodeOf(err) == proto.CodeMessageNotFound {
		return nil, nil // one was deleted just now
	} else if err != nil {
		return nil, err
	}
	return deliveries, nil
}

// pullLeased asks the next leader if this one goes. Deliveries that were lost with it come
// again when their lease ends, or at once if the receive can be replayed.
func (t *Tenant) pullLeased(ctx context.Context, queue *proto.Assignment, request proto.LeaseRequest) ([]proto.Delivery, error) {
	pull := proto.Pull{Consumer: proto.QueueConsumer, Batch: request.Max, NoWait: true, Lease: &request.Lease}
	for deadline := endOfWait(time.Now(), request.Wait); ; {
		pull.Expires = max(time.Until(deadline), 0)
		switch deliveries, end := t.haulIn(ctx, queue, pull); {
		case ctx.Err() != nil:
			t.giveBack(queue, deliveries)
			return nil, errGivenUp
		case len(deliveries) > 0:
			return deliveries, nil
		case end.Err != nil || end.Reason == proto.EndExpired || end.Reason == proto.EndDrained:
			return nil, end.Err.Err()
		case time.Since(deadline) > maxOverrun:
			return nil, unavailable("queue %q keeps changing its leader", proto.QueueName(queue.Config.Name))
		}
		if deliveries, err := t.replay(ctx, queue, request.Lease); err != nil || len(deliveries) > 0 {
			return deliveries, err
		}
	}
}

// endOfWait lets long polls end together, up to half a second late. Waking the nodes for
// each one alone costs several times as much as answering it.
func endOfWait(now time.Time, wait time.Duration) time.Time {
	const long, tick = 10 * time.Second, 500 * time.Millisecond
	end := now.Add(wait)
	if wait < long {
		return end
	}
	return end.Add(tick - time.Duration(end.UnixNano())%tick)
}

// haulIn makes one pull. If it gives that up, it still waits for what is on its way.
func (t *Tenant) haulIn(ctx context.Context, queue *proto.Assignment, pull proto.Pull) ([]proto.Delivery, proto.PullEnd) {
	haul := &haul{ended: make(chan proto.PullEnd, 1)}
	cancel := t.remote(queue).Pull(pull, haul)
	defer cancel()
	select {
	case end := <-haul.ended:
		return haul.take(), end
	case <-ctx.Done():
	case <-time.After(pull.Expires + maxOverrun):
	}
	cancel()
	select {
	case <-haul.ended:
	case <-time.After(maxOverrun):
	}
	return haul.take(), proto.PullEnd{Err: proto.Errorf(proto.CodeUnavailable, "queue %q did not answer in time", proto.QueueName(queue.Config.Name))}
}

// giveBack is for deliveries whose client has gone.
func (t *Tenant) giveBack(queue *proto.Assignment, deliveries []proto.Delivery) {
	for _, d := range deliveries {
		ack := proto.Ack{Consumer: proto.QueueConsumer, Seq: d.Seq, ConsumerSeq: d.ConsumerSeq, Kind: proto.Return, Check: proto.IfCurrent}
		t.remote(queue).Ack(t.service.serving, ack, nil)
	}
}

// haul is the sink of one receive.
type haul struct {
	ended chan proto.PullEnd

	mu         sync.Mutex
	deliveries []proto.Delivery
}

func (h *haul) Deliver(parcel *proto.Parcel, consumed func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deliveries = append(h.deliveries, parcel.Deliveries...)
	consumed()
}

func (h *haul) End(end proto.PullEnd) { h.ended <- end }

func (h *haul) take() []proto.Delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.deliveries
}

func describeLeased(queue *proto.Assignment, d *proto.Delivery) proto.LeasedDelivery {
	m := &d.Message
	leased := proto.LeasedDelivery{
		ID: uuidOf(queue, d), Handle: sealHandle(queue, leaseHandle{d.Seq, d.ConsumerSeq, d.At}), Header: m.Header, Body: m.Body,
		Group: m.OrderKey, Seq: d.Seq, Count: d.Count, Sent: cmp.Or(m.Birth.Time(), d.Time), FirstReceived: d.FirstAt,
	}
	if jsrules.Died(m.Header) {
		death, _ := jsrules.ReadDeath(m.Header)
		leased.DeadLetterOf, leased.Count = proto.QueueName(death.Stream), d.Count+death.Deliveries
	}
	if queue.Config.Leased().FIFO {
		leased.Sent, leased.DedupID = d.Time, cmp.Or(strings.TrimPrefix(m.ID, m.OrderKey+groupEnd), leased.ID)
	}
	return leased
}
