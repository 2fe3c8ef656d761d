package queue

import (
	"context"
	"maps"
	"math"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

func (c *conn) subscribe(ctx context.Context, p *queuewire.Subscribe) (queuewire.Payload, error) {
	if !c.extended.Load() {
		p.Positions, p.Window, p.Redirect = nil, queuewire.Optional[int32]{}, false
	}
	spec, err := c.session.FindQueue(ctx, p.Queue)
	if err == nil && p.Redirect {
		err = c.redirection(ctx, p.Queue)
	}
	if err != nil {
		return nil, err
	}
	s := &subscription{conn: c, key: p.Queue, queue: p.Queue, group: unlessBlank(p.Group), stream: spec.Partitions > 0, credit: unlimited}
	if !s.stream {
		s.key = queuewire.DeliveryKey(s.queue, s.group)
	}
	if err := c.makeRoom(s.key); err != nil {
		return nil, err
	}
	if s.stream {
		return c.follow(ctx, s, p, spec.Partitions)
	}
	return &queuewire.Subscribed{Queue: s.key}, c.join(ctx, s)
}

// makeRoom removes the subscriptions whose queues are gone, and checks that one with the key fits.
func (c *conn) makeRoom(key string) error {
	for _, s := range c.consumer.subscriptions {
		if ended, _ := s.state(); ended {
			c.remove(s)
			maps.DeleteFunc(c.consumer.positions, func(at place, _ uint64) bool { return at.queue == s.queue })
		}
	}
	if c.consumer.subscriptions[key] == nil && len(c.consumer.subscriptions) >= maxSubscriptions {
		return proto.Errorf(proto.CodeLimit, "a connection may have %d subscriptions", maxSubscriptions)
	}
	return nil
}

// join subscribes to a classic queue. If the client holds deliveries of an earlier
// subscription, that one goes on, so that they stay the client's and count towards its prefetch.
func (c *conn) join(ctx context.Context, s *subscription) error {
	prefetch := c.consumer.prefetch
	c.consumer.allowFor(prefetch)
	if old := c.consumer.subscriptions[s.key]; old != nil {
		old.mute()
		if _, holding := old.state(); holding {
			old.retired, c.consumer.unannounced = false, old
			old.engine.SetPrefetch(prefetch)
			old.Led(c.session.QueueLeader(s.queue))
			return nil
		}
		c.remove(old)
	}
	engine, err := c.session.JoinQueue(ctx, s.queue, s.group, prefetch, s)
	return c.adopt(s, engine, err)
}

// follow subscribes to a stream queue.
func (c *conn) follow(ctx context.Context, s *subscription, p *queuewire.Subscribe, partitions int) (queuewire.Payload, error) {
	if p.Window.Valid {
		s.credit = int(p.Window.Value)
	}
	switch {
	case s.credit < 0:
		return nil, badRequest(`"window" cannot be negative`)
	case len(p.Positions) > partitions:
		return nil, badRequest(`"positions" has %d elements, but queue %q has %d partitions`, len(p.Positions), s.queue, partitions)
	}
	if old := c.consumer.subscriptions[s.key]; old != nil {
		c.remove(old)
	}
	engine, starts, err := c.session.FollowQueue(ctx, c.following(s, p, partitions), s)
	if err := c.adopt(s, engine, err); err != nil {
		return nil, err
	}
	reply := &queuewire.Subscribed{Queue: s.key, Mode: queuewire.ModeStream, Offset: queuewire.Some(int64(starts[0]))}
	if c.extended.Load() {
		for _, start := range starts {
			reply.Positions = append(reply.Positions, int64(start))
		}
	}
	return reply, nil
}

// following says where a subscription starts. What this connection has committed wins, as a group's commits do.
func (c *conn) following(s *subscription, p *queuewire.Subscribe, partitions int) proto.Following {
	f := proto.Following{Queue: s.queue, Group: s.group, Positions: make(map[int]uint64)}
	if p.Offset.Valid && p.Offset.Value >= 0 {
		f.Offset = new(uint64(p.Offset.Value))
	}
	for i := range partitions {
		if committed, ok := c.consumer.positions[place{s.queue, i}]; ok && s.group == "" {
			f.Positions[i] = committed
		} else if i < len(p.Positions) && p.Positions[i].Valid && p.Positions[i].Value >= 0 {
			f.Positions[i] = uint64(p.Positions[i].Value)
		}
	}
	return f
}

// adopt takes the engine's answer to a subscription.
func (c *conn) adopt(s *subscription, engine proto.QueueSubscription, err error) error {
	if err != nil {
		s.close() // it may have been delivered to
		return err
	}
	s.engine, c.consumer.subscriptions[s.key], c.consumer.unannounced = engine, s, s
	return nil
}

func (c *conn) remove(s *subscription) {
	delete(c.consumer.subscriptions, s.key)
	s.close()
}

func (c *conn) closeSubscriptions() {
	for _, s := range c.consumer.subscriptions {
		c.remove(s)
	}
}

func (c *conn) unsubscribe(_ context.Context, p *queuewire.Target) (queuewire.Payload, error) {
	if s := c.consumer.subscriptions[p.Queue]; s != nil && s.stream {
		c.remove(s)
	} else if s := c.consumer.subscriptions[queuewire.DeliveryKey(p.Queue, unlessBlank(p.Group))]; s != nil {
		s.retired = true
		s.engine.SetPrefetch(0)
		s.mute()
		s.dropWaiting()
		c.removeIfSpent(s)
	}
	return nil, nil
}

// removeIfSpent closes a retired subscription after the verdict on its last delivery.
func (c *conn) removeIfSpent(s *subscription) {
	if !s.retired || c.consumer.subscriptions[s.key] != s {
		return
	}
	if _, holding := s.state(); !holding {
		c.remove(s)
	}
}

func (c *conn) setPrefetch(r *request, p *queuewire.SetPrefetch) error {
	if p.Prefetch < 1 || p.Prefetch > proto.MaxPrefetch {
		return badRequest("prefetch must be between 1 and %d, not %d", proto.MaxPrefetch, p.Prefetch)
	}
	c.consumer.prefetch = int(p.Prefetch)
	c.consumer.allowFor(c.consumer.prefetch)
	c.succeed(r, p)
	for _, s := range c.consumer.subscriptions {
		if !s.stream && !s.retired {
			s.engine.SetPrefetch(c.consumer.prefetch)
		}
	}
	return nil
}

// credit ignores a subscription that has no window, or is not there: it may have just been cancelled.
func (c *conn) credit(r *request, p *queuewire.Credit) error {
	if p.Count < 1 {
		return badRequest(`"count" must be positive, not %d`, p.Count)
	}
	c.succeed(r, nil)
	if s := c.consumer.subscriptions[p.Queue]; s != nil {
		s.update(func() {
			if s.credit != unlimited {
				s.credit = int(min(int64(s.credit)+int64(p.Count), math.MaxInt32-1))
			}
		})
	}
	return nil
}
