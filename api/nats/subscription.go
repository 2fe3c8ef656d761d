package nats

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

// Subscriptions are bounded by the memory that they take, as well as by number:
// their text, and an entry for each token in the index that routes messages.
const (
	maxNodeSubscriptionBytes = 512 << 20
	maxSubscriptionBytes     = 128 << 20 // of one connection
	bytesPerToken            = 256
)

// subscription is one SUB.
type subscription struct {
	conn    *conn
	sid     string
	pattern string
	queue   string
	cost    int
	cancel  func() // set before anything can remove the subscription

	delivered atomic.Int64
	limit     atomic.Int64 // deliveries since the start; zero for none
}

func (c *conn) subscribe(f *natswire.Frame) {
	sub := &subscription{conn: c, sid: string(f.SID), pattern: string(f.Subject), queue: string(f.Queue)}
	sub.cost = len(f.SID) + len(f.Subject) + len(f.Queue) + bytesPerToken*(strings.Count(sub.pattern, ".")+1)
	switch {
	case !subject.ValidPattern(sub.pattern):
		c.out.sendFrame(natswire.InvalidSubject.Frame())
	case c.subs.get(f.SID) != nil: // a repeated sid keeps its first subject
		c.confirm()
	case !c.subs.add(sub):
		c.out.sendFrame(natswire.TooManySubscriptions.Frame())
	default:
		interest := proto.Subscription{Pattern: sub.pattern, Queue: sub.queue, Congested: c.Congested}
		if !c.options.Load().Echo {
			interest.SkipOrigin = c.id
		}
		cancel, err := c.session.Subscribe(interest, sub.deliver)
		if err != nil {
			c.subs.forget(sub)
			c.refuse(natswire.ForbiddenSubscription(sub.pattern, sub.queue))
			return
		}
		sub.cancel = cancel
		c.jetStream.Subscribed(sub.pattern)
		c.confirm()
	}
}

func (c *conn) unsubscribe(f *natswire.Frame) {
	if sub := c.subs.get(f.SID); sub != nil {
		// The limit is stored before the count is read, and deliver works the other
		// way round, so at least one of them sees that the limit is reached.
		sub.limit.Store(int64(f.Max))
		if sub.delivered.Load() >= int64(f.Max) {
			c.subs.remove(sub)
			c.jetStream.Unsubscribed(sub.pattern)
		}
	}
	c.confirm()
}

// deliver may run on any goroutine, and never blocks.
func (s *subscription) deliver(m *proto.CoreMessage) (taken bool) {
	count, limit := s.delivered.Add(1), s.limit.Load()
	if limit > 0 && count >= limit {
		s.conn.subs.remove(s)
		if count > limit {
			return false
		}
	}
	header := m.Header
	if !s.conn.options.Load().Headers {
		header = nil
	}
	s.conn.count(&s.conn.traffic.out, header, m.Body)
	return s.conn.out.sendMessage(cmp.Or(m.Shown, m.Subject), s.sid, m.Reply, header, m.Body, m.Shown != "")
}

// subscriptions holds one connection's subscriptions. Only the reader adds.
type subscriptions struct {
	limit int
	node  *share.Pool // the bytes of every connection's
	owner share.Owner

	mu        sync.Mutex
	bySID     map[string]*subscription
	bytes     int
	lastMatch *subscription // a client's requests usually share one inbox
}

func (s *subscriptions) get(sid []byte) *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bySID[string(sid)]
}

func (s *subscriptions) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.bySID)
}

func (s *subscriptions) has(pattern string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.bySID {
		if sub.pattern == pattern {
			return true
		}
	}
	return false
}

// add reports whether there was room.
func (s *subscriptions) add(sub *subscription) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.bySID) >= s.limit || s.bytes+sub.cost > maxSubscriptionBytes || !s.node.Take(s.owner, share.Amount{Bytes: sub.cost}) {
		return false
	}
	if s.bySID == nil {
		s.bySID = make(map[string]*subscription)
	}
	s.bySID[sub.sid] = sub
	s.bytes += sub.cost
	return true
}

func (s *subscriptions) remove(sub *subscription) {
	if s.forget(sub) {
		sub.cancel()
	}
}

// forget undoes add, and reports whether it was the first to.
func (s *subscriptions) forget(sub *subscription) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	present := s.bySID[sub.sid] == sub
	if present {
		delete(s.bySID, sub.sid)
		s.bytes -= sub.cost
		s.node.Give(s.owner, share.Amount{Bytes: sub.cost})
		if s.lastMatch == sub {
			s.lastMatch = nil
		}
	}
	return present
}

func (s *subscriptions) removeAll() {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.bySID))
	s.mu.Unlock()
	for _, sub := range all {
		s.remove(sub)
	}
}

// matching returns one subscription that the subject would reach, or nil.
func (s *subscriptions) matching(target string) *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastMatch != nil && subject.Match(s.lastMatch.pattern, target) {
		return s.lastMatch
	}
	for _, sub := range s.bySID {
		if subject.Match(sub.pattern, target) {
			s.lastMatch = sub
			return sub
		}
	}
	return nil
}
