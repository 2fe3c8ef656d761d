package api

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// QueueLeader is Tenant.QueueLeader.
func (s *Session) QueueLeader(name string) string { return s.tenant.QueueLeader(name) }

// FindQueue is Tenant.FindQueue.
func (s *Session) FindQueue(ctx context.Context, name string) (proto.QueueSpec, error) {
	return look(s, rules.Inspect, name, func() (proto.QueueSpec, error) { return s.tenant.FindQueue(ctx, name) })
}

// QueueInfo is Tenant.QueueInfo.
func (s *Session) QueueInfo(ctx context.Context, name string) (*proto.QueueInfo, error) {
	return look(s, rules.Inspect, name, func() (*proto.QueueInfo, error) { return s.tenant.QueueInfo(ctx, name) })
}

// QueueInfos is Tenant.QueueInfos.
func (s *Session) QueueInfos(ctx context.Context) ([]proto.QueueInfo, error) {
	return look(s, rules.Inspect, "", func() ([]proto.QueueInfo, error) { return s.tenant.QueueInfos(ctx) })
}

// QueuesOf is for metrics, which those who monitor the cluster get of every tenant. It lists
// the queues in this node's map. To ask for a State costs a log entry, so only stream queues
// have one, and none does while the node lacks a quorum.
func (s *Session) QueuesOf(ctx context.Context, tenant string) ([]proto.QueueInfo, error) {
	if err := s.allowOn(tenant, rules.Inspect, ""); err != nil {
		return nil, err
	}
	t, cutOff := s.service.TenantOf(tenant), s.service.meta.CheckQuorum() != nil
	return askEach(ctx, queuesAmong(s.service.meta.Streams(tenant)), func(ctx context.Context, a *proto.Assignment) (proto.QueueInfo, error) {
		if cutOff || a.Config.ClassicQueue() {
			return proto.QueueInfo{Spec: a.QueueSpec()}, nil
		}
		return t.describeQueue(ctx, a)
	}), nil
}

// ExchangesOf is for metrics too, and also looks in this node's map.
func (s *Session) ExchangesOf(tenant string) ([]*proto.Exchange, error) {
	if err := s.allowOn(tenant, rules.Inspect, ""); err != nil {
		return nil, err
	}
	return s.service.meta.Exchanges(tenant), nil
}

// Unroutable counts the tenant's messages that this node took, and that no binding matched.
// It goes on doing so after Close.
func (s *Session) Unroutable() uint64 { return s.account.unroutable.Load() }

// GCTally counts this node's timed collections, and the tenant's queues that they deleted.
func (s *Session) GCTally() proto.GCTally {
	return proto.GCTally{Runs: s.service.queues.gcRuns.Load(), Removed: s.account.collected.Load()}
}

// DeclareQueue is Tenant.DeclareQueue. The audit log has a queue's creation, however it came about.
func (s *Session) DeclareQueue(ctx context.Context, spec proto.QueueSpec) (proto.QueueSpec, error) {
	if err := s.allow(rules.CreateQueue, spec.Name); err != nil {
		return proto.QueueSpec{}, err
	}
	return s.tenant.DeclareQueue(ctx, spec)
}

// CreateLeased is Tenant.CreateLeased.
func (s *Session) CreateLeased(ctx context.Context, spec proto.QueueSpec, cooldown time.Duration) (a *proto.Assignment, err error) {
	err = s.declare(rules.CreateQueue, spec.Name, s.revisionOf(proto.QueueStream(spec.Name)), func() (err error) {
		a, err = s.tenant.CreateLeased(ctx, spec, cooldown)
		return err
	})
	return a, err
}

// DeleteQueue is Tenant.DeleteQueue.
func (s *Session) DeleteQueue(ctx context.Context, name, group string) error {
	return s.change(rules.DeleteQueue, within(name, group), func() error { return s.tenant.DeleteQueue(ctx, name, group) })
}

// PurgeQueue is Tenant.PurgeQueue.
func (s *Session) PurgeQueue(ctx context.Context, name, group string) (uint64, error) {
	return change(s, rules.PurgeQueue, within(name, group), func() (uint64, error) { return s.tenant.PurgeQueue(ctx, name, group) })
}

// CollectQueues is Tenant.CollectQueues.
func (s *Session) CollectQueues(ctx context.Context) (int, error) {
	return change(s, rules.CollectQueues, "", func() (int, error) { return s.tenant.CollectQueues(ctx) })
}

// LeasedQueue is Tenant.LeasedQueue.
func (s *Session) LeasedQueue(ctx context.Context, name string) (*proto.Assignment, error) {
	return look(s, rules.Inspect, name, func() (*proto.Assignment, error) { return s.tenant.LeasedQueue(ctx, name) })
}

// CurrentLeasedQueue is Tenant.CurrentLeasedQueue.
func (s *Session) CurrentLeasedQueue(ctx context.Context, name string) (*proto.Assignment, error) {
	return look(s, rules.Inspect, name, func() (*proto.Assignment, error) { return s.tenant.CurrentLeasedQueue(ctx, name) })
}

// LeasedQueues is Tenant.LeasedQueues.
func (s *Session) LeasedQueues(ctx context.Context) ([]*proto.Assignment, error) {
	return look(s, rules.Inspect, "", func() ([]*proto.Assignment, error) { return s.tenant.LeasedQueues(ctx) })
}

// ReviseLeased is Tenant.ReviseLeased.
func (s *Session) ReviseLeased(ctx context.Context, name string, revise func(*proto.QueueSpec) error) error {
	return s.change(rules.UpdateQueue, name, func() error { return s.tenant.ReviseLeased(ctx, name, revise) })
}

// PurgeLeased is Tenant.PurgeLeased.
func (s *Session) PurgeLeased(ctx context.Context, queue *proto.Assignment, cooldown time.Duration) error {
	return s.change(rules.PurgeQueue, queueName(queue), func() error { return s.tenant.PurgeLeased(ctx, queue, cooldown) })
}

// StartMove is Tenant.StartMove.
func (s *Session) StartMove(ctx context.Context, queue *proto.Assignment, to string, rate int) (*proto.MoveTask, error) {
	return change(s, rules.Redrive, queueName(queue), func() (*proto.MoveTask, error) { return s.tenant.StartMove(ctx, queue, to, rate) })
}

// CancelMove is Tenant.CancelMove.
func (s *Session) CancelMove(ctx context.Context, queue *proto.Assignment, id string) (*proto.MoveTask, error) {
	return change(s, rules.CancelRedrive, queueName(queue), func() (*proto.MoveTask, error) { return s.tenant.CancelMove(ctx, queue, id) })
}

func queueName(queue *proto.Assignment) string { return proto.QueueName(queue.Config.Name) }

// Exchanges is Tenant.Exchanges.
func (s *Session) Exchanges(ctx context.Context) ([]*proto.Exchange, error) {
	return look(s, rules.Inspect, "", func() ([]*proto.Exchange, error) { return s.tenant.Exchanges(ctx) })
}

// Exchange is Tenant.Exchange.
func (s *Session) Exchange(ctx context.Context, name string) (*proto.Exchange, error) {
	return look(s, rules.Inspect, name, func() (*proto.Exchange, error) { return s.tenant.Exchange(ctx, name) })
}

// DeclareExchange is Tenant.DeclareExchange.
func (s *Session) DeclareExchange(ctx context.Context, name string, kind proto.ExchangeKind, durable bool) error {
	return s.declare(rules.DeclareExchange, name, s.exchangeRevision(name), func() error { return s.tenant.DeclareExchange(ctx, name, kind, durable) })
}

// Bind is Tenant.Bind.
func (s *Session) Bind(ctx context.Context, exchange string, b proto.Binding) error {
	return s.declare(rules.Bind, within(exchange, b.Queue), s.exchangeRevision(exchange), func() error { return s.tenant.Bind(ctx, exchange, b) })
}

// Unbind is Tenant.Unbind.
func (s *Session) Unbind(ctx context.Context, exchange string, b proto.Binding) error {
	return s.declare(rules.Unbind, within(exchange, b.Queue), s.exchangeRevision(exchange), func() error { return s.tenant.Unbind(ctx, exchange, b) })
}

// DeleteExchange is Tenant.DeleteExchange.
func (s *Session) DeleteExchange(ctx context.Context, name string) error {
	return s.change(rules.DeleteExchange, name, func() error { return s.tenant.DeleteExchange(ctx, name) })
}

// exchangeRevision relies on an exchange being replaced, and never modified.
func (s *Session) exchangeRevision(name string) func() any {
	return func() any { return s.service.meta.Exchange(s.tenant.name, name) }
}
