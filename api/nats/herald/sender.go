package herald

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// pullWindow is how far the engine runs ahead of a sender's word that it may go on.
	pullWindow = 1 << 20
	// roomInterval is how many bytes are sent between two checks that the
	// subscribers have room. Each costs a round trip to their nodes.
	roomInterval = 128 << 10
)

// sender passes on what one pull yields. It is the pull's sink.
type sender struct {
	herald *Herald
	feed   *feed
	tenant Tenant
	ctx    context.Context // ends at stop
	stop   func()
	spent  atomic.Bool // the pull has ended, and it is time for another
	// hasClient is unset while only a stream subscribes. That answers no request for
	// flow control, and nor need an onlooker: the stream holds the sender up itself.
	hasClient atomic.Bool

	mu      sync.Mutex
	mail    mail
	pending bool // the goroutine has something to look at
	working bool

	// The rest is for the goroutine, of which there is one at a time.
	addresser jetstream.Addresser
	message   proto.CoreMessage
	flow      *flow    // nil without flow control
	credits   []func() // each lets the engine replace a parcel that has been sent
	unchecked int      // bytes sent since the subscribers last had room
	position  position
	lastSent  time.Time
	reminder  *time.Timer // wakes a stalled sender for its heartbeat
}

// mail is what has come for a sender's goroutine.
type mail struct {
	parcels  []parcel
	ended    bool
	deserted bool // the last client has left
}

type parcel struct {
	*proto.Parcel
	consumed func()
	bytes    int
}

// position is how far a consumer has delivered.
type position struct{ consumerSeq, seq uint64 }

func startSender(h *Herald, f *feed, hasClient bool) *sender {
	ctx, cancel := context.WithCancel(h.ctx)
	s := &sender{herald: h, feed: f, tenant: f.term.tenant, ctx: ctx, addresser: jetstream.NewAddresser(f.term.Name, f.consumer, f.subject)}
	s.hasClient.Store(hasClient)
	if f.flowControl {
		s.flow = newFlow(s.tenant, f.term.Name, f.consumer, s.rouse)
	}
	pull := proto.Pull{Consumer: f.consumer, Push: true, Batch: math.MaxInt, Heartbeat: f.heartbeat, Window: pullWindow}
	cancelPull := s.tenant.Pull(f.term.Name, pull, s)
	s.stop = func() {
		cancel()
		cancelPull()
		s.rouse() // to let go of what it holds
	}
	return s
}

// Deliver implements proto.PullSink.
func (s *sender) Deliver(p *proto.Parcel, consumed func()) {
	bytes := 0
	for i := range p.Deliveries {
		bytes += p.Deliveries[i].Message.Size()
	}
	s.herald.held.add(s.feed.term.Tenant, int64(bytes))
	s.post(func(m *mail) { m.parcels = append(m.parcels, parcel{p, consumed, bytes}) })
}

// End implements proto.PullSink. Whatever the reason, the feed decides whether
// another pull follows.
func (s *sender) End(proto.PullEnd) { s.post(func(m *mail) { m.ended = true }) }

func (s *sender) setHasClient(has bool) {
	if s.hasClient.Swap(has) && !has {
		s.post(func(m *mail) { m.deserted = true })
	}
}

func (s *sender) rouse() { s.post(func(*mail) {}) }

// post changes the mail, and sees that the goroutine looks at it.
func (s *sender) post(change func(*mail)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.mail)
	if s.pending = true; !s.working {
		s.working = s.herald.spawn(s.work)
	}
}

// take returns the mail. If nothing has happened, the goroutine must end.
func (s *sender) take() (m mail, happened bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, happened = s.mail, s.pending
	s.mail, s.pending, s.working = mail{}, false, happened
	return m, happened
}

func (s *sender) work() {
	for m, ok := s.take(); ok; m, ok = s.take() {
		if m.deserted {
			s.flow.reset()
		}
		for i, p := range m.parcels {
			m.parcels[i] = parcel{} // let it go as soon as it is sent
			s.sendParcel(p)
		}
		if m.ended && s.ctx.Err() == nil {
			time.AfterFunc(reopenPause, func() {
				s.spent.Store(true)
				s.herald.mark(s.feed)
			})
		}
		s.askForMore()
	}
}

func (s *sender) sendParcel(p parcel) {
	defer s.herald.held.add(s.feed.term.Tenant, -int64(p.bytes))
	if len(p.Deliveries) == 0 {
		s.position = position{p.LastConsumerSeq, p.LastSeq}
		if !s.flow.stalled() { // or the reminder is beating
			s.sendHeartbeat()
		}
		p.consumed()
		return
	}
	s.credits = append(s.credits, p.consumed)
	capturer := s.tenant.Route(s.feed.subject)
	for i := range p.Deliveries {
		if s.awaitRoom(); s.ctx.Err() != nil {
			return
		}
		s.sendDelivery(&p.Deliveries[i], capturer)
	}
	s.lastSent = time.Now()
}

// awaitRoom gives up early only if the node holds too much for the tenant.
func (s *sender) awaitRoom() {
	for !s.herald.held.overdrawn(s.feed.term.Tenant, s.herald.config.MaxHeldBytes) && s.ctx.Err() == nil && !s.hasRoom() {
		continue
	}
}

// hasRoom waits for a while if it has to.
func (s *sender) hasRoom() bool {
	if s.unchecked >= roomInterval && s.tenant.AwaitRoom(s.ctx, s.feed.subject, s.feed.queue) {
		s.unchecked = 0
	}
	return s.unchecked < roomInterval
}

func (s *sender) sendDelivery(d *proto.Delivery, capturer *proto.Assignment) {
	m := &s.message
	*m = s.addresser.Address(d)
	defer func() { *m = proto.CoreMessage{} }()
	s.tenant.BroadcastPatiently(s.ctx, m)
	size := len(m.Subject) + len(m.Reply) + len(m.Header) + len(m.Body)
	s.unchecked += size
	s.position = position{d.ConsumerSeq, max(d.Seq, s.position.seq)}
	if capturer != nil {
		s.tenant.Capture(s.ctx, s.feed.term.Name, capturer, m)
	}
	if s.hasClient.Load() {
		s.sendFlowRequest(s.flow.spend(size))
	}
}

// askForMore lets the engine go on, unless the clients are behind.
func (s *sender) askForMore() {
	if s.ctx.Err() != nil {
		s.flow.close()
		s.release()
		return
	}
	s.sendFlowRequest(s.flow.spend(0))
	switch {
	case s.flow.stalled():
		s.beatWhileStalled()
	case s.hasRoom():
		s.release()
	default:
		s.rouse()
	}
}

func (s *sender) release() {
	for _, consumed := range s.credits {
		consumed()
	}
	if s.credits = nil; s.reminder != nil {
		s.reminder.Stop()
	}
}

// beatWhileStalled stands in for the engine, which sends no heartbeats to a pull
// whose window is full.
func (s *sender) beatWhileStalled() {
	if s.feed.heartbeat <= 0 {
		return
	}
	if time.Since(s.lastSent) >= s.feed.heartbeat {
		s.sendHeartbeat()
	}
	if wait := s.feed.heartbeat - time.Since(s.lastSent); s.reminder == nil {
		s.reminder = time.AfterFunc(wait, s.rouse)
	} else {
		s.reminder.Reset(wait)
	}
}

func (s *sender) sendHeartbeat() {
	s.sendStatus(jetstream.Heartbeat(s.position.consumerSeq, s.position.seq, s.flow.reminders()...), "")
}

func (s *sender) sendFlowRequest(reply string) {
	if reply != "" {
		s.sendStatus(statusFlowControl, reply)
	}
}

func (s *sender) sendStatus(status []byte, reply string) {
	if s.ctx.Err() == nil {
		s.tenant.BroadcastPatiently(s.ctx, &proto.CoreMessage{Subject: s.feed.subject, Reply: reply, Header: status})
		s.lastSent = time.Now()
	}
}
