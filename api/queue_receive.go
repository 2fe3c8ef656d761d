package api

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// maxOverrun is how long a Receive may outlast its wait, while its queue has no leader.
const maxOverrun = 4 * time.Second

var errGivenUp = proto.Errorf(proto.CodeUnavailable, "the request was given up")

// Receive takes one message of a classic queue, and acknowledges it. It returns nil if none
// comes within the wait. It is a member meanwhile, so a delivery that is lost on its way here
// comes back at once, and does not count.
func (t *Tenant) Receive(ctx context.Context, queue, group string, wait time.Duration) (*proto.QueueDelivery, error) {
	a, err := t.findQueueOfKind(ctx, queue, classicKind)
	if err != nil {
		return nil, err
	}
	consumer, err := proto.GroupConsumer(group)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(wait); ; wait = time.Until(deadline) {
		d, err := t.receiveOnce(ctx, a, group, proto.Pull{Consumer: consumer, Batch: 1, Prefetch: 1, NoWait: wait <= 0, Expires: max(wait, 0)})
		if proto.CodeOf(err) != proto.CodeStale { // or else it was purged at the last moment
			return d, err
		}
	}
}

func (t *Tenant) receiveOnce(ctx context.Context, a *proto.Assignment, group string, pull proto.Pull) (*proto.QueueDelivery, error) {
	one := &receiver{delivered: make(chan proto.QueueDelivery, 1), ended: make(chan *proto.Error, 1)}
	sub, err := t.subscribe(ctx, a, group, pull, one)
	if err != nil {
		return nil, err
	}
	defer sub.Close()
	select {
	case d := <-one.delivered:
		return t.keep(ctx, &d)
	case refusal := <-one.ended:
		err = refusal.Err()
	case <-time.After(pull.Expires + maxOverrun):
		err = unavailable("queue %q did not answer in time", proto.QueueName(a.Config.Name))
	case <-ctx.Done():
		err = errGivenUp
	}
	sub.SetPrefetch(0)
	select {
	case d := <-one.delivered:
		return t.keep(ctx, &d)
	default:
		return nil, err
	}
}

// keep acknowledges a delivery, or gives it back if the client has gone. While the outcome is
// unknown the client gets the message: it may come again, but cannot be lost.
func (t *Tenant) keep(ctx context.Context, d *proto.QueueDelivery) (*proto.QueueDelivery, error) {
	s := proto.Settlement{Handle: d.Handle, Check: proto.IfCurrent}
	if ctx.Err() != nil {
		s.Kind = proto.Return
	}
	settled := make(chan error, 1)
	t.Settle(t.service.serving, s, func(err error) { settled <- err })
	switch err := <-settled; {
	case s.Kind == proto.Return:
		return nil, errGivenUp
	case err != nil && proto.CodeOf(err) != proto.CodeOutcomeUnknown:
		return nil, err
	}
	return d, nil
}

// receiver is the sink of a subscription for one message.
type receiver struct {
	delivered chan proto.QueueDelivery
	ended     chan *proto.Error
}

// Deliver is called again only if the leader changed just then. That message comes back
// when the member leaves.
func (r *receiver) Deliver(deliveries []proto.QueueDelivery, consumed func()) {
	select {
	case r.delivered <- deliveries[0]:
	default:
	}
	consumed()
}

func (r *receiver) Led(string) {}

func (r *receiver) End(err *proto.Error) { r.ended <- err }
