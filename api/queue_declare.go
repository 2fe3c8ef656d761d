package api

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// A queue's defaults.
const (
	queueReplicas        = 3
	defaultMaxDeliveries = 5
	defaultAckTimeout    = 5 * time.Minute
	defaultDedupWindow   = 24 * time.Hour
	defaultMaxLength     = 100_000
)

// queues is what a node keeps for the queues of all tenants.
type queues struct {
	policy  proto.QueuePolicy
	workers crew // one for each subscription, and each message that is sent again

	revisers revisers

	resends resends

	led    sync.Map // of *proto.Lead, for the classic queues that this node leads
	gcRuns atomic.Uint64
}

// SetQueuePolicy must be called before the node's replicas start, if at all.
func (s *Service) SetQueuePolicy(p proto.QueuePolicy) {
	p.MaxDeliveries = cmp.Or(p.MaxDeliveries, defaultMaxDeliveries)
	p.AckTimeout, p.DedupWindow = cmp.Or(p.AckTimeout, defaultAckTimeout), cmp.Or(p.DedupWindow, defaultDedupWindow)
	s.queues.policy = p
}

// QueuePolicy returns the node's, with its defaults filled in.
func (s *Service) QueuePolicy() proto.QueuePolicy { return s.queues.policy }

// DeclareQueue creates a queue unless it exists, and returns the settings that it has.
func (t *Tenant) DeclareQueue(ctx context.Context, spec proto.QueueSpec) (proto.QueueSpec, error) {
	a, err := t.provideQueue(ctx, spec)
	// The client counts on its settings, which a queue that is collected just now would lose.
	if err == nil && t.service.mayCollect(a) {
		if _, err = t.remote(a).Execute(ctx, proto.Command{Touch: true}); proto.CodeOf(err) == proto.CodeStreamNotFound {
			if err = t.bury(ctx, a); err == nil {
				a, err = t.provideQueue(ctx, spec)
			}
		}
	}
	if err != nil {
		return proto.QueueSpec{}, err
	}
	if isStream := a.Config.Queue.Partitions > 0; isStream != (spec.Partitions > 0) {
		return proto.QueueSpec{}, proto.Errorf(proto.CodeStreamExists, "%q exists as a %s, and one name cannot be both kinds", spec.Name, kindOf(a))
	}
	return a.QueueSpec(), nil
}

type queueKind string

const (
	classicKind queueKind = "classic queue"
	streamKind  queueKind = "stream queue"
)

func kindOf(queue *proto.Assignment) queueKind {
	if queue.Config.ClassicQueue() {
		return classicKind
	}
	return streamKind
}

// provideQueue returns the queue of that name, of whichever kind, and creates a missing one.
func (t *Tenant) provideQueue(ctx context.Context, spec proto.QueueSpec) (*proto.Assignment, error) {
	err := spec.Validate()
	if err != nil {
		return nil, err
	}
	a := t.Stream(proto.QueueStream(spec.Name))
	if a == nil {
		if a, err = t.createQueue(ctx, spec); err != nil {
			return nil, err
		}
	}
	switch {
	case a.Config.Queue == nil:
		return nil, proto.Errorf(proto.CodeStreamExists, "the name %q belongs to a stream that is not a queue", spec.Name)
	case a.Config.Restoring():
		return nil, a.Config.Unfinished()
	}
	return a, nil
}

func (t *Tenant) createQueue(ctx context.Context, spec proto.QueueSpec) (*proto.Assignment, error) {
	// Only a map that is up to date can say how many nodes there are.
	a, err := t.find(ctx, proto.QueueStream(spec.Name))
	if proto.CodeOf(err) != proto.CodeStreamNotFound {
		return a, err
	}
	t.service.fillQueueDefaults(&spec)
	config, consumers := spec.Configs()
	if a, err = t.service.meta.CreateQueue(ctx, t.name, config, consumers, t.service.queues.policy.MaxQueues); err == nil {
		t.tellObservers(config.Name, StreamCreated)
	}
	if t.actor == nil {
		t.service.auditOwn(t.name, rules.CreateQueue, spec.Name, err)
	} else if err == nil || notable(err) {
		t.actor.record(t.name, nil, rules.CreateQueue, spec.Name, err)
	}
	if err != nil {
		return nil, err
	}
	if err := t.remote(a).AwaitRevision(ctx, a.Revision); proto.CodeOf(err) != proto.CodeStreamNotFound {
		return a, pendingIfUnavailable(err)
	}
	return a, nil // it was deleted at once, which its first use finds as it would any later deletion
}

func (s *Service) defaultReplicas() int {
	nodes := 0
	for _, peer := range s.meta.Peers() {
		if !peer.Draining {
			nodes++
		}
	}
	return min(max(nodes, 1), queueReplicas)
}

func (s *Service) fillQueueDefaults(spec *proto.QueueSpec) {
	policy := &s.queues.policy
	spec.Replicas, spec.MaxLength = cmp.Or(spec.Replicas, s.defaultReplicas()), cmp.Or(spec.MaxLength, defaultMaxLength)
	spec.MaxDeliveries, spec.Capacity = cmp.Or(spec.MaxDeliveries, policy.MaxDeliveries), cmp.Or(spec.Capacity, policy.Capacity)
	spec.AckTimeout, spec.DedupWindow = cmp.Or(spec.AckTimeout, policy.AckTimeout), cmp.Or(spec.DedupWindow, policy.DedupWindow)
}

// FindQueue says that a queue does not exist only when that is certain.
func (t *Tenant) FindQueue(ctx context.Context, name string) (proto.QueueSpec, error) {
	a, err := t.findQueue(ctx, name)
	if err != nil {
		return proto.QueueSpec{}, err
	}
	return a.QueueSpec(), nil
}

func (t *Tenant) findQueue(ctx context.Context, name string) (*proto.Assignment, error) {
	if proto.CheckQueueName("queue", name) != nil {
		return nil, proto.QueueNotFound(name)
	}
	switch a, err := t.find(ctx, proto.QueueStream(name)); {
	case err != nil:
		return nil, asQueueError(err, name, "")
	case a.Config.Queue == nil:
		return nil, proto.QueueNotFound(name)
	case a.Config.Restoring():
		return nil, a.Config.Unfinished()
	default:
		return a, nil
	}
}

func (t *Tenant) findQueueOfKind(ctx context.Context, name string, kind queueKind) (*proto.Assignment, error) {
	a, err := t.findQueue(ctx, name)
	if err == nil && kindOf(a) != kind {
		return nil, proto.Errorf(proto.CodeQueueNotFound, "%q is not a %s, but a %s", name, kind, kindOf(a))
	}
	return a, err
}

// asQueueError speaks of a missing stream or consumer as a queue's user knows them.
func asQueueError(err error, queue, group string) error {
	switch code := proto.CodeOf(err); {
	case code == proto.CodeConsumerNotFound && group != "":
		return proto.Errorf(proto.CodeQueueNotFound, "queue %q has no group %.300q", queue, group)
	case code == proto.CodeStreamNotFound || code == proto.CodeConsumerNotFound:
		return proto.QueueNotFound(queue)
	}
	return err
}
