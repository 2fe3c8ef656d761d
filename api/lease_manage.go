package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// maxRevising bounds the tries at one revision, with the wait for its turn.
const maxRevising = 15 * time.Second

// revisers has a node's revisions of one queue take turns, since only one of those
// that are under way together can succeed.
type revisers [64]sync.Mutex

// CreateLeased creates a leased queue, and fills in its replicas, salt, secret and time.
// It returns one that exists as it is. For cooldown after the deletion of one, it
// refuses its name with proto.CodeTooSoon.
func (t *Tenant) CreateLeased(ctx context.Context, spec proto.QueueSpec, cooldown time.Duration) (*proto.Assignment, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	a := t.Stream(proto.QueueStream(spec.Name))
	if a == nil {
		var err error
		if a, err = t.createLeased(ctx, spec, cooldown); err != nil {
			return nil, err
		}
	}
	switch {
	case a.Config.Leased() == nil:
		return nil, proto.Errorf(proto.CodeStreamExists, "the name %q belongs to a stream or queue of another kind", spec.Name)
	case a.Config.Restoring():
		return nil, a.Config.Unfinished()
	}
	return a, nil
}

func (t *Tenant) createLeased(ctx context.Context, spec proto.QueueSpec, cooldown time.Duration) (*proto.Assignment, error) {
	lease := *cmp.Or(spec.Lease, &proto.LeaseConfig{})
	lease.Salt, lease.Secret, lease.Modified = mathrand.Uint64(), rand.Text(), time.Now().UnixNano()
	spec.Lease, spec.Durable, spec.Replicas = &lease, true, cmp.Or(spec.Replicas, t.service.defaultReplicas())
	config, consumers := spec.Configs()
	a, err := t.service.meta.CreateLeased(ctx, t.name, config, consumers, cooldown)
	if err != nil {
		return nil, err
	}
	if made := a.Config.Leased(); made == nil || made.Salt != lease.Salt {
		return a, nil // another request was first
	}
	t.tellObservers(config.Name, StreamCreated)
	return a, pendingIfUnavailable(t.remote(a).AwaitRevision(ctx, a.Revision))
}

// LeasedQueue asks no other node unless the name is missing from this one's map.
func (t *Tenant) LeasedQueue(ctx context.Context, name string) (*proto.Assignment, error) {
	a, err := t.findQueue(ctx, name)
	if err == nil && a.Config.Leased() == nil {
		return nil, proto.QueueNotFound(name)
	}
	return a, err
}

// CurrentLeasedQueue is LeasedQueue with every change that was made before the call.
func (t *Tenant) CurrentLeasedQueue(ctx context.Context, name string) (*proto.Assignment, error) {
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	return t.LeasedQueue(ctx, name)
}

// LeasedQueues returns the tenant's, by the queues' names.
func (t *Tenant) LeasedQueues(ctx context.Context) ([]*proto.Assignment, error) {
	streams, err := t.Streams(ctx)
	streams = slices.DeleteFunc(streams, func(a *proto.Assignment) bool { return a.Config.Leased() == nil || a.Config.Restoring() })
	slices.SortFunc(streams, func(a, b *proto.Assignment) int {
		return cmp.Compare(proto.QueueName(a.Config.Name), proto.QueueName(b.Config.Name))
	})
	return streams, err
}

// ReviseLeased changes a leased queue's settings as one. change gets a copy of them, and
// runs again if another change gets in between. Its error is returned as it is.
func (t *Tenant) ReviseLeased(ctx context.Context, name string, change func(*proto.QueueSpec) error) error {
	ctx, cancel := context.WithTimeout(ctx, maxRevising)
	defer cancel()
	a, err := t.CurrentLeasedQueue(ctx, name)
	if err != nil {
		return err
	}
	if a, err = t.reviseInTurn(ctx, a.ID, name, change); err != nil {
		return err
	}
	t.tellObservers(a.Config.Name, StreamUpdated)
	return asQueueError(pendingIfUnavailable(t.remote(a).AwaitRevision(ctx, a.Revision)), name, "")
}

func (t *Tenant) reviseInTurn(ctx context.Context, id proto.StreamID, name string, change func(*proto.QueueSpec) error) (*proto.Assignment, error) {
	turns := &t.service.queues.revisers
	turn := &turns[id%proto.StreamID(len(turns))]
	turn.Lock()
	defer turn.Unlock()
	for ctx.Err() == nil {
		// After a conflict, the local map has the entry that caused it.
		old := t.service.meta.StreamByID(id)
		if old == nil {
			return nil, proto.QueueNotFound(name)
		}
		config, consumer, err := revised(old, change)
		if err != nil {
			return nil, err
		}
		if a, err := t.service.meta.ReviseQueue(ctx, old, config, consumer); proto.CodeOf(err) != proto.CodeConflict {
			return a, asQueueError(err, name, "")
		}
	}
	return nil, proto.Errorf(proto.CodeBusy, "too many changes to queue %q are under way", name)
}

// revised returns a queue's configurations with the change, and with all that a QueueSpec
// does not cover as it was.
func revised(a *proto.Assignment, change func(*proto.QueueSpec) error) (proto.StreamConfig, proto.ConsumerConfig, error) {
	config, consumer, before := a.Config, a.Consumers[proto.QueueConsumer].Config, a.QueueSpec()
	spec, lease := before, *before.Lease
	lease.Attributes, lease.Tags = maps.Clone(lease.Attributes), maps.Clone(lease.Tags)
	spec.Lease = &lease
	if err := change(&spec); err != nil {
		return config, consumer, err
	}
	if err := spec.Validate(); err != nil {
		return config, consumer, err
	}
	stream, consumers := spec.Configs()
	config.Queue, config.MaxAge, config.DuplicateWindow = stream.Queue, stream.MaxAge, stream.DuplicateWindow
	config.ApplySeal()
	for _, c := range consumers {
		consumer.AckWait, consumer.MaxDeliver = c.AckWait, c.MaxDeliver
		if spec.DeadLetter != before.DeadLetter { // an operator's may lead to no queue
			consumer.DeadLetter = c.DeadLetter
		}
	}
	return config, consumer, nil
}
