package api

import (
	"context"
	"sync"

	"github.com/flotillamq/flotilla/proto"
)

// maxResends is how often a message follows its queue through a deletion.
const maxResends = 8

type queueKey struct{ tenant, name string }

// resends has, for each queue, a channel that closes once the messages that are being
// sent again have gone. Their number is bounded by what their senders have unanswered.
type resends struct{ last sync.Map }

// await keeps a new message from overtaking those.
func (r *resends) await(ctx context.Context, queue queueKey) {
	if last, found := r.last.Load(queue); found {
		select {
		case <-last.(chan struct{}):
		case <-ctx.Done():
		}
	}
}

// resend is for a message whose queue was deleted under it. Such messages go in turn.
func (t *Tenant) resend(ctx context.Context, gone *proto.Assignment, m *proto.QueueMessage, resends int, done func(proto.QueueReceipt)) {
	queues, key, sent := &t.service.queues, queueKey{t.name, proto.QueueName(gone.Config.Name)}, make(chan struct{})
	before, waits := queues.resends.last.Swap(key, sent)
	leave := func(err error) {
		queues.resends.last.CompareAndDelete(key, sent)
		if close(sent); err != nil {
			done(proto.QueueReceipt{Err: proto.AsError(err)})
		}
	}
	err := queues.workers.start(func() {
		if waits {
			<-before.(chan struct{})
		}
		a, err := t.successor(ctx, gone, m)
		if err == nil {
			t.sendTo(ctx, a, m, resends, done)
		}
		leave(err)
	})
	if err != nil {
		leave(err)
	}
}

// successor returns the queue that takes the place of one that is closed or gone.
func (t *Tenant) successor(ctx context.Context, gone *proto.Assignment, m *proto.QueueMessage) (a *proto.Assignment, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.service.serving, cancel)()
	if err = t.bury(ctx, gone); err == nil {
		a, err = t.target(ctx, proto.QueueName(gone.Config.Name), m)
	}
	if proto.CodeOf(err) == proto.CodeOutcomeUnknown {
		return nil, unavailable("%v", err) // whatever became of the queue, the message is not in it
	}
	return a, err
}
