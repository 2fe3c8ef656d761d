package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// A list comes in two steps, as that of streams does: names from the meta group, and then
// state from the leaders. So a door that shows one page asks only that page's leaders.

// Queues returns the streams that hold the tenant's queues, by the queue's name.
func (t *Tenant) Queues(ctx context.Context) ([]*proto.Assignment, error) {
	streams, err := t.Streams(ctx)
	return queuesAmong(streams), err
}

// queuesAmong reuses the slice, and sorts by the queues' names.
func queuesAmong(streams []*proto.Assignment) []*proto.Assignment {
	streams = slices.DeleteFunc(streams, func(a *proto.Assignment) bool { return a.Config.Queue == nil || a.Config.Restoring() })
	slices.SortFunc(streams, func(a, b *proto.Assignment) int { return cmp.Compare(queueName(a), queueName(b)) })
	return streams
}

// DescribeQueues gives no State to a queue that does not answer.
func (t *Tenant) DescribeQueues(ctx context.Context, queues []*proto.Assignment) []proto.QueueInfo {
	return askEach(ctx, queues, t.describeQueue)
}

// Durables returns the tenant's durable consumers, by stream and then by name.
func (t *Tenant) Durables(ctx context.Context) (durables []proto.Durable, err error) {
	streams, err := t.Streams(ctx)
	for _, a := range streams {
		for _, name := range slices.Sorted(maps.Keys(a.Consumers)) {
			durables = append(durables, proto.Durable{Stream: a, Name: name})
		}
	}
	return durables, err
}

// DescribeDurables has nil for each consumer that is unavailable or gone.
func (t *Tenant) DescribeDurables(ctx context.Context, durables []proto.Durable) []*proto.ConsumerInfo {
	return askEach(ctx, durables, func(ctx context.Context, d proto.Durable) (*proto.ConsumerInfo, error) {
		return t.consumerInfo(ctx, d.Stream, d.Name, 0)
	})
}

// Queues is Tenant.Queues.
func (s *Session) Queues(ctx context.Context) ([]*proto.Assignment, error) {
	return look(s, rules.Inspect, "", func() ([]*proto.Assignment, error) { return s.tenant.Queues(ctx) })
}

// DescribeQueues is Tenant.DescribeQueues.
func (s *Session) DescribeQueues(ctx context.Context, queues []*proto.Assignment) []proto.QueueInfo {
	return s.tenant.DescribeQueues(ctx, queues)
}

// Durables is Tenant.Durables.
func (s *Session) Durables(ctx context.Context) ([]proto.Durable, error) {
	return look(s, rules.Inspect, "", func() ([]proto.Durable, error) { return s.tenant.Durables(ctx) })
}

// DescribeDurables is Tenant.DescribeDurables.
func (s *Session) DescribeDurables(ctx context.Context, durables []proto.Durable) []*proto.ConsumerInfo {
	return s.tenant.DescribeDurables(ctx, durables)
}
