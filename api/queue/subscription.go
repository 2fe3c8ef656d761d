package queue

import (
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// unlimited is the credit of a subscription that has no window.
const unlimited = math.MaxInt

// subscription is a connection's subscription to one queue, and the engine's proto.QueueSink for it.
type subscription struct {
	conn              *conn
	key, queue, group string
	stream            bool

	// These are the executor's alone.
	engine proto.QueueSubscription
	// retired is set after UNSUBSCRIBE, while the deliveries that are out keep it open.
	retired bool

	// These are guarded by consumer.mu.
	announced bool // its reply has been sent
	credit    int
	waiting   []*parcel
	unsettled int                  // tags
	leader    string               // news for the client
	cancelled *queuewire.Cancelled // likewise
	ended     bool
}

// parcel is deliveries on their way to the socket.
type parcel struct {
	from       *subscription
	deliveries []proto.QueueDelivery
	firstTag   uint64
	arrived    time.Time

	// The last part of what the engine delivered at once answers for the whole.
	bytes    int
	consumed func()
}

// release says that the parcel is written, or never will be. The caller holds no lock.
func (p *parcel) release() {
	if p.consumed != nil {
		p.from.conn.out.arrears.remove(p.bytes)
		p.consumed()
	}
}

// Deliver implements proto.QueueSink.
func (s *subscription) Deliver(deliveries []proto.QueueDelivery, consumed func()) {
	p := &parcel{from: s, deliveries: deliveries, arrived: time.Now(), consumed: consumed}
	for i := range deliveries {
		p.bytes += len(deliveries[i].Body) + frameOverhead
	}
	s.conn.out.arrears.add(p.bytes)
	s.update(func() { s.waiting = append(s.waiting, p) })
}

// Led implements proto.QueueSink.
func (s *subscription) Led(node string) {
	s.update(func() { s.leader = s.conn.server.elsewhere(node) })
}

// End implements proto.QueueSink.
func (s *subscription) End(why *proto.Error) {
	s.update(func() {
		s.ended, s.cancelled = true, &queuewire.Cancelled{Queue: s.key, Code: why.Code, Message: why.Message}
	})
}

// update changes the guarded state, and sends what that allows.
func (s *subscription) update(change func()) {
	c := &s.conn.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	if change(); !s.announced || c.stopped {
		return
	}
	for len(s.waiting) > 0 && s.credit > 0 && !s.ended {
		s.send(s.nextParcel())
	}
	if !s.conn.extended.Load() {
		return
	}
	if s.leader != "" {
		s.conn.out.push(queuewire.TypeLeader, &queuewire.Leader{Queue: s.key, Leader: s.leader})
	}
	if s.cancelled != nil {
		s.conn.out.push(queuewire.TypeCancelled, s.cancelled)
	}
	s.leader, s.cancelled = "", nil
}

// nextParcel takes as many waiting deliveries as the credit allows.
func (s *subscription) nextParcel() *parcel {
	p := s.waiting[0]
	if len(p.deliveries) > s.credit {
		part := &parcel{from: s, deliveries: p.deliveries[:s.credit], arrived: p.arrived}
		p.deliveries = p.deliveries[s.credit:]
		return part
	}
	s.waiting[0], s.waiting = nil, s.waiting[1:]
	return p
}

func (s *subscription) send(p *parcel) {
	if s.credit != unlimited {
		s.credit -= len(p.deliveries)
	}
	if c := &s.conn.consumer; !s.stream {
		p.firstTag = c.tags.mint(len(p.deliveries))
		for i := range p.deliveries {
			c.tags.add(tagged{p.firstTag + uint64(i), p.deliveries[i].Handle, s})
		}
		c.tags.trim(2*c.mostOut + spareTags)
	}
	s.conn.out.deliver(p)
}

// state reports whether its queue is gone, and whether the client may still hold a delivery.
func (s *subscription) state() (ended, holding bool) {
	s.conn.consumer.mu.Lock()
	defer s.conn.consumer.mu.Unlock()
	return s.ended, s.unsettled > 0 && !s.ended
}

// mute keeps deliveries and news from the client, until it is announced again.
func (s *subscription) mute() { s.update(func() { s.announced = false }) }

// close ends it in the engine. What the client was never sent does not count as a delivery.
func (s *subscription) close() {
	s.mute()
	if s.engine != nil && !s.stream {
		s.engine.SetPrefetch(0)
	}
	s.dropWaiting()
	if s.engine != nil {
		s.engine.Close()
	}
	s.dropWaiting()
}

func (s *subscription) dropWaiting() {
	var waiting []*parcel
	s.update(func() { waiting, s.waiting = s.waiting, nil })
	for _, p := range waiting {
		for i := 0; i < len(p.deliveries) && !s.stream; i++ {
			unread := proto.Settlement{Handle: p.deliveries[i].Handle, Kind: proto.Return, Check: proto.IfCurrent}
			s.conn.session.Settle(s.conn.work, unread, func(error) {}) // else closing gives it back
		}
		p.release()
	}
}
