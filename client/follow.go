package client

import (
	"context"
	"errors"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

const (
	// movePatience bounds each step that a move can do without.
	movePatience = time.Second
	// locatePatience allows for an election.
	locatePatience = 5 * time.Second
)

// run keeps the Consumer subscribed, at its queue's leader if it can, until it ends.
func (c *Consumer) run() {
	defer close(c.done)
	defer c.retiring.Wait()
	var backoff crew.Backoff
	var dialed *subscription
	for resuming := false; c.life.Err() == nil; {
		s, err := c.subscribe(dialed)
		if dialed = nil; err != nil {
			c.setback(err, resuming)
		} else {
			since := time.Now()
			resuming = true
			c.install(s)
			dialed = c.watch(s)
			c.retire(s)
			if time.Since(since) > movePatience {
				backoff = 0
			}
		}
		crew.Sleep(c.life, backoff.Next(), nil)
	}
	if dialed != nil {
		dialed.conn.Close()
	}
}

// setback ends the Consumer, if another try would fare no better.
func (c *Consumer) setback(err *fault.Error, resuming bool) {
	c.mu.Lock()
	c.failure = err
	c.mu.Unlock()
	switch code := proto.Code(err.Code); {
	case code == proto.CodeInternal, code == proto.CodeNoRoom: // these pass without the application's doing
	case code == proto.CodeOverQuota && resuming: // its last connection may still be counted
	case errors.Is(err, ErrRefused):
		c.end(fault.Refused(err.Code, "consume %q: %s", c.queue, err.Message))
	}
}

// subscribe makes one try, over s if that is not nil, and follows one redirect.
func (c *Consumer) subscribe(s *subscription) (*subscription, *fault.Error) {
	if s == nil {
		ctx, cancel := context.WithTimeout(c.life, movePatience) // so that the cause of a long wait is on record
		defer cancel()
		via, err := c.client.pool.Await(ctx, c.queue)
		if err != nil {
			return nil, err
		}
		if s, err = c.dial(via); err != nil {
			return nil, err
		}
	}
	reply := s.start(&queuewire.Subscribe{Redirect: true})
	if reply.Err != nil && reply.Err.Code == string(queuewire.CodeRedirect) {
		if atLeader := c.dialLeader(reply.Leader); atLeader != nil {
			s.conn.Close()
			s = atLeader
		}
		reply = s.start(&queuewire.Subscribe{})
	}
	if reply.Err != nil {
		s.conn.Close()
		if !errors.Is(reply.Err, ErrRefused) && c.life.Err() == nil {
			c.client.pool.Shun(s.conn.Node)
		}
		return nil, reply.Err
	}
	return s, nil
}

// dial opens a connection of the Consumer's own, to where a shared one leads.
func (c *Consumer) dial(via *link.Conn) (*subscription, *fault.Error) {
	ctx, cancel := c.during(via)
	defer cancel()
	s := newSubscription(c)
	conn, err := c.client.dialer.Dial(ctx, via.Address, "", s.pushed)
	if err != nil {
		c.client.pool.Shun(via.Node)
		return nil, err
	}
	s.conn = conn
	return s, nil
}

// during returns a context that ends with the Consumer, or with the connection.
func (c *Consumer) during(conn *link.Conn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.life)
	stop := context.AfterFunc(conn.Context(), cancel)
	return ctx, func() { stop(); cancel() }
}

// dialLeader returns nil if the leader is out of reach.
func (c *Consumer) dialLeader(leader string) *subscription {
	c.client.pool.Hint(c.queue, leader)
	ctx, cancel := context.WithTimeout(c.life, movePatience)
	defer cancel()
	via := c.client.pool.AwaitLeader(ctx, c.queue)
	if via == nil {
		return nil
	}
	s, _ := c.dial(via)
	return s
}

// watch returns when s is to be given up. If that is by choice, it returns the
// connection to go on with, so that a node which cannot be reached costs no subscription.
func (c *Consumer) watch(s *subscription) (dialed *subscription) {
	ctx, cancel := c.during(s.conn)
	defer cancel()
	for ctx.Err() == nil && !s.conn.Leaving() {
		changed := c.client.pool.Changed()
		if via := c.betterThan(ctx, s.conn); via != nil {
			if dialed, _ = c.dial(via); dialed != nil {
				return dialed
			}
		}
		select {
		case <-s.news:
		case <-changed:
		case <-time.After(c.client.dialer.Heartbeat): // a publish may have brought a hint
		case <-ctx.Done():
		}
	}
	if c.life.Err() == nil && (s.conn.Leaving() || !s.conn.Open()) {
		c.client.pool.Shun(s.conn.Node)
	}
	return nil
}

// betterThan returns a shared connection to the node that the Consumer should move to, if any.
func (c *Consumer) betterThan(ctx context.Context, at *link.Conn) *link.Conn {
	via := c.client.pool.Pick(c.queue, at.Node)
	switch {
	case via == nil || via.Node == at.Node || via.CutOff():
		return nil
	case at.CutOff(): // it would never say that the queue has a new leader
		return via
	case via.Node != c.client.pool.Leader(c.queue):
		return nil
	}
	// No push says that the leader has come back to this node, so the hint may be stale.
	ctx, cancel := context.WithTimeout(ctx, locatePatience)
	defer cancel()
	if location, err := c.client.Locate(ctx, c.queue); err != nil || location.Leader != via.Node {
		return nil
	}
	return via
}

// install lets Next have the deliveries of s.
func (c *Consumer) install(s *subscription) {
	c.mu.Lock()
	c.current, c.failure = s, nil
	c.positions = c.positions[:0]
	for _, start := range s.starts {
		c.positions = append(c.positions, queuewire.Some(start))
	}
	c.mu.Unlock()
	c.started.Ring()
	c.arrived.Ring()
	c.client.dialer.Logger.Info("subscribed", "queue", c.queue, "group", c.group, "node", s.conn.Node)
}

// retire takes s from Next, and winds it down. It waits a little for the unread
// deliveries to go back, so that the next subscription gets them first.
func (c *Consumer) retire(s *subscription) {
	c.mu.Lock()
	c.current = nil
	c.mu.Unlock()
	released := make(chan struct{})
	c.retiring.Go(func() {
		s.release()
		close(released)
		s.linger()
	})
	crew.Sleep(c.life, movePatience, released)
}
