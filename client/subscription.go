package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/lane"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// longestLinger bounds how long an old connection is kept for deliveries that nobody settles.
const longestLinger = 10 * time.Minute

// subscription is a Consumer's stay on one connection.
type subscription struct {
	consumer *Consumer
	conn     *link.Conn
	stream   bool
	starts   []int64   // by partition
	news     crew.Bell // of the nodes, or of the leader
	settled  crew.Bell // held has come to zero

	// The Consumer's mutex guards these.
	unread []*Delivery
	held   int   // returned by Next, and not settled
	owed   int32 // entries that were read since the last credit
}

func newSubscription(c *Consumer) *subscription {
	return &subscription{consumer: c, news: crew.NewBell(), settled: crew.NewBell()}
}

// start completes the request, and sends it. It does not know the queue's kind yet, so
// it says what either needs.
func (s *subscription) start(request *queuewire.Subscribe) link.Reply {
	c := s.consumer
	request.Queue, request.Group, request.Offset, request.Window = c.queue, c.group, c.offset, queuewire.Some(c.prefetch)
	c.mu.Lock()
	request.Positions = slices.Clone(c.positions)
	c.mu.Unlock()
	s.conn.Tell(queuewire.TypeSetPrefetch, &queuewire.SetPrefetch{Prefetch: c.prefetch})
	reply := s.conn.Ask(c.life, queuewire.TypeSubscribe, request)
	if reply.Err != nil {
		return reply
	}
	var subscribed queuewire.Subscribed
	if err := reply.Frame.Decode(&subscribed); err != nil {
		reply.Err = link.Unreadable(err)
	}
	s.stream, s.starts = subscribed.Mode == queuewire.ModeStream, subscribed.Positions
	return reply
}

func (s *subscription) pushed(_ *link.Conn, f queuewire.Frame) (err error) {
	c := s.consumer
	switch f.Type {
	case queuewire.TypeDeliver:
		return s.receive(f)
	case queuewire.TypeLeader:
		var push queuewire.Leader
		if err = f.Decode(&push); err == nil {
			c.client.pool.Hint(c.queue, push.Leader)
		}
	case queuewire.TypeCancelled:
		var push queuewire.Cancelled
		if err = f.Decode(&push); err == nil {
			c.end(fault.Refused(string(push.Code), "consume %q: %s", c.queue, push.Message))
		}
	}
	s.news.Ring()
	return err
}

func (s *subscription) receive(f queuewire.Frame) error {
	c := s.consumer
	push := queuewire.Deliver{Queue: c.queue} // spares the name an allocation
	if err := f.Decode(&push); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Deliveries that time out unread make room for more. Hanging up discards the stale ones.
	if len(s.unread) >= 2*int(c.prefetch)+defaultPrefetch {
		return errors.New("far more deliveries are unread than the prefetch allows")
	}
	s.unread = append(s.unread, &Delivery{
		ID: push.MessageID, Body: push.Body, Time: time.UnixMilli(push.TimestampMs),
		Count: int(push.DeliveryCount), Redelivered: push.Redelivered, TraceParent: push.Trace.Parent, TraceState: push.Trace.State,
		Partition: int(push.Partition.Value), Offset: uint64(push.PartitionOffset.Value),
		from: s, receipt: push.Receipt,
	})
	c.arrived.Ring()
	return nil
}

// take returns the next delivery, or nil. Those of a connection that has ended will come again.
func (c *Consumer) take() *Delivery {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.current
	for s != nil && len(s.unread) > 0 && s.conn.Open() {
		d := s.unread[0]
		s.unread[0], s.unread = nil, s.unread[1:]
		if s.stream && !s.advance(d) {
			continue
		}
		if s.held++; len(s.unread) > 0 {
			c.arrived.Ring() // for another goroutine that waits in Next
		}
		return d
	}
	return nil
}

// advance moves past an entry, and reports whether it is to be handed on. In a group a
// repeat is meant: the partition has come back, and starts at its committed position.
func (s *subscription) advance(d *Delivery) bool {
	c := s.consumer
	if s.owed++; 2*s.owed >= c.prefetch {
		s.conn.Tell(queuewire.TypeCredit, &queuewire.Credit{Queue: c.queue, Count: s.owed})
		s.owed = 0
	}
	if d.Partition < 0 || d.Partition >= len(c.positions) {
		return true
	}
	position := &c.positions[d.Partition].Value
	if d.receipt == "" && int64(d.Offset) < *position {
		return false
	}
	*position = int64(d.Offset) + 1
	return true
}

// letGo notes that a delivery's verdict has been submitted.
func (s *subscription) letGo(d *Delivery) {
	s.consumer.mu.Lock()
	defer s.consumer.mu.Unlock()
	if !d.settled {
		d.settled = true
		if s.held--; s.held == 0 {
			s.settled.Ring()
		}
	}
}

// release ends the deliveries, and gives back those that are unread. If that fails, closing the connection does it.
func (s *subscription) release() {
	c := s.consumer
	if s.stream {
		// Commits that get in before the partitions pass on spare their next owner some repeats.
		ctx, cancel := context.WithTimeout(c.grace, movePatience)
		defer cancel()
		s.drain(ctx)
		s.conn.Close()
	} else if s.conn.Ask(c.grace, queuewire.TypeUnsubscribe, &queuewire.Target{Queue: c.queue, Group: c.group}).Err != nil {
		s.conn.Close()
	}
	c.mu.Lock()
	unread := s.unread
	s.unread = nil
	c.mu.Unlock()
	for i, d := range unread {
		back := &queuewire.Nack{Ack: queuewire.Ack{Receipt: d.receipt}, Requeue: true, Unread: true}
		if i < len(unread)-1 {
			s.conn.Tell(queuewire.TypeNack, back)
		} else { // answers come in order
			s.conn.Ask(c.grace, queuewire.TypeNack, back)
		}
	}
}

// linger keeps the connection until the application has settled what came by it, which
// would otherwise go to another consumer in the meantime.
func (s *subscription) linger() {
	defer s.conn.Close()
	c := s.consumer
	ctx, cancel := c.during(s.conn)
	defer cancel()
	for deadline := time.Now().Add(longestLinger); s.holds() && ctx.Err() == nil && time.Now().Before(deadline); {
		crew.Sleep(ctx, time.Until(deadline), s.settled)
	}
	if s.conn.Open() {
		s.drain(c.grace)
	}
}

func (s *subscription) holds() bool {
	s.consumer.mu.Lock()
	defer s.consumer.mu.Unlock()
	return s.held > 0
}

// drain waits for the verdicts that have been submitted. Their failures are reported elsewhere.
func (s *subscription) drain(ctx context.Context) {
	_ = s.consumer.client.lanes.Drain(ctx, func(route lane.Route, _ *lane.Call) bool { return route.Own == s.conn })
}
