package api

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// concurrentCollections keeps a sweep from crowding out the meta group's other writes.
const concurrentCollections = 8

func (q *queues) watchLead(lead *proto.Lead, event *proto.Event) {
	if event.Kind == proto.LeadBegan && event.Config.ClassicQueue() {
		q.led.Store(lead, nil)
		context.AfterFunc(lead.Context, func() { q.led.Delete(lead) })
	}
}

// RunQueueGC collects the idle queues that this node leads, until ctx ends.
func (s *Service) RunQueueGC(ctx context.Context) {
	for s.queues.policy.GC && wake.Sleep(ctx, s.queues.policy.GCInterval) {
		var led []*proto.Assignment
		for lead := range s.queues.led.Range {
			if a := s.meta.StreamByID(lead.(*proto.Lead).Stream); a != nil {
				led = append(led, a)
			}
		}
		err := s.collect(ctx, led, func(t *Tenant) { t.account.collected.Add(1) })
		s.queues.gcRuns.Add(1)
		if err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("could not collect every idle queue")
		}
	}
}

// CollectQueues deletes the tenant's idle queues now, wherever they are led.
func (t *Tenant) CollectQueues(ctx context.Context) (removed int, err error) {
	streams, err := t.Streams(ctx)
	if err != nil {
		return 0, err
	}
	var count atomic.Int64
	err = t.service.collect(ctx, streams, func(*Tenant) { count.Add(1) })
	return int(count.Load()), err
}

func (s *Service) mayCollect(a *proto.Assignment) bool {
	c := &a.Config
	return c.ClassicQueue() && c.Leased() == nil && !c.Restoring() && (!c.Queue.Durable || s.queues.policy.GCDurable)
}

// collect calls removed for each queue, on any goroutine. It goes on past a failure, and returns the first.
func (s *Service) collect(ctx context.Context, streams []*proto.Assignment, removed func(owner *Tenant)) error {
	var collecting errgroup.Group
	collecting.SetLimit(concurrentCollections)
	for _, a := range streams {
		if !s.mayCollect(a) {
			continue
		}
		collecting.Go(func() error {
			owner := s.TenantOf(a.Tenant)
			switch err := owner.deleteIfIdle(ctx, a); proto.CodeOf(err) {
			case "":
				removed(owner)
				s.auditOwn(a.Tenant, rules.DeleteQueue, queueName(a), nil)
				s.log.Info().Str("queue", proto.QueueName(a.Config.Name)).Msg("deleted an idle queue")
			case proto.CodeConflict, proto.CodeStreamNotFound:
			default:
				return err
			}
			return nil
		})
	}
	return collecting.Wait()
}

// deleteIfIdle lets the queue's own log decide, where no publish can come in between.
// If the deletion then fails, whoever next finds the queue closed completes it.
func (t *Tenant) deleteIfIdle(ctx context.Context, a *proto.Assignment) error {
	if _, err := t.remote(a).Execute(ctx, proto.Command{CloseIfIdle: max(t.service.queues.policy.GCIdle, 1)}); err != nil {
		return err
	}
	return t.deleteThis(ctx, a)
}

// bury is for a queue that has answered CodeStreamNotFound, and so is closed or gone.
func (t *Tenant) bury(ctx context.Context, a *proto.Assignment) error {
	if t.service.meta.StreamByID(a.ID) == nil {
		return nil
	}
	if err := t.deleteThis(ctx, a); proto.CodeOf(err) != proto.CodeStreamNotFound {
		return err
	}
	return nil
}
