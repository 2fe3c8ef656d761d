package jetstream

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// Bounds on one session's pulls. A single pull holds only the few megabytes that
// its stream sends ahead, so it takes very many, all filled at once, to reach
// maxHeldBytes.
const (
	maxPulls       = 1 << 15
	maxInboxTokens = 8 * maxPulls // each is an entry in the index of inboxes
	maxHeldBytes   = 256 << 20
	// jobBytes is what a job counts beyond its messages, which bounds their number.
	jobBytes = 256
)

// Bounds on a node's pulls. Each is a call that stays open on a link, and links
// must have calls left for writes.
const (
	nodePulls     = 1 << 17
	nodePullBytes = 256 << 20
)

// courier carries what the engine yields for a session's pulls to their inboxes.
// One queue keeps a status behind its messages. The goroutine that empties it
// runs only while there is work, and waits for the client so that the engine
// never has to.
type courier struct {
	tenant   traffic
	client   Client
	node     budget // of pulls
	throttle *throttle
	stop     chan struct{}
	worker   sync.WaitGroup

	mu      sync.Mutex
	pulls   map[*pull]struct{}
	byInbox subject.Tree[*pull]
	tokens  int // in byInbox
	queue   []job
	held    int // bytes of unfinished jobs
	working bool
	closed  bool

	message proto.CoreMessage // for the goroutine
}

// job is a parcel or, without one, the end of a pull.
type job struct {
	pull     *pull
	parcel   *proto.Parcel
	consumed func()
	size     int
	end      proto.PullEnd
}

func newCourier(tenant traffic, client Client, node budget, throttle *throttle) *courier {
	return &courier{
		tenant: tenant, client: client, node: node, throttle: throttle,
		stop: make(chan struct{}), pulls: make(map[*pull]struct{}),
	}
}

// start takes p on, unless the session or the node has too many.
func (c *courier) start(stream string, p *pull) bool {
	c.mu.Lock()
	if len(c.pulls) >= maxPulls || c.tokens+p.inboxTokens() > maxInboxTokens || !c.node.take(p.cost()) {
		c.mu.Unlock()
		return false
	}
	c.pulls[p] = struct{}{}
	c.byInbox.Add(p.inbox, p)
	c.tokens += p.inboxTokens()
	c.mu.Unlock()

	if c.throttle.room() > 0 {
		c.open(stream, p, 0)
		return true
	}
	asked := time.Now()
	c.throttle.admit(p, p.ask.Expires, func() { c.open(stream, p, time.Since(asked)) })
	return true
}

// open hands p to the engine. That may call the sink from within Pull or cancel, so
// neither is called under the lock.
func (c *courier) open(stream string, p *pull, waited time.Duration) {
	if p.abandoned.Load() {
		return
	}
	ask := p.ask
	if ask.Expires > 0 {
		if ask.Expires -= waited; ask.Expires <= 0 {
			p.End(proto.PullEnd{Reason: proto.EndExpired})
			return
		}
	}
	cancel := c.tenant.Pull(stream, ask, p)

	c.mu.Lock()
	p.cancel = cancel
	c.mu.Unlock()
	if p.abandoned.Load() { // before there was anything to cancel it with
		c.abandon(p)
	}
}

// abandon cancels a pull and drops whatever is still to come for it.
func (c *courier) abandon(p *pull) {
	c.mu.Lock()
	p.abandoned.Store(true)
	cancel := p.cancel
	p.cancel = nil
	c.forgetLocked(p)
	c.mu.Unlock()
	if cancel != nil {
		cancel()
	}
	c.throttle.release(p)
}

func (c *courier) forgetLocked(p *pull) {
	if _, open := c.pulls[p]; !open {
		return
	}
	delete(c.pulls, p)
	c.byInbox.Remove(p.inbox, p)
	c.tokens -= p.inboxTokens()
	c.node.give(p.cost())
}

func (c *courier) unsubscribed(pattern string) {
	c.mu.Lock()
	affected := slices.Collect(c.byInbox.Overlapping(pattern))
	c.mu.Unlock()
	for _, p := range affected {
		if !c.tenant.HasInterest(p.inbox) {
			c.abandon(p)
		}
	}
}

// close abandons every pull, and tells the client so if the server is stopping.
func (c *courier) close(shutdown bool) {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	close(c.stop)
	c.worker.Wait()

	c.mu.Lock()
	open := slices.Collect(maps.Keys(c.pulls))
	c.byInbox = subject.Tree[*pull]{} // one at a time is quadratic, if they share an inbox
	c.mu.Unlock()
	for _, p := range open {
		c.abandon(p)
		if shutdown {
			c.sendStatus(p, p.statusWithRemainder(409, "Server Shutdown"))
		}
	}
}

// enqueue reports whether it took the job. It never blocks.
func (c *courier) enqueue(j job) bool {
	j.size = jobBytes
	if j.parcel != nil {
		for i := range j.parcel.Deliveries {
			j.size += j.parcel.Deliveries[i].Cost(j.pull.ask.Overhead)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	heartbeat := j.parcel != nil && len(j.parcel.Deliveries) == 0
	if c.closed || j.pull.abandoned.Load() || heartbeat && j.pull.queued > 0 {
		return false
	}
	if c.held+j.size > maxHeldBytes {
		j.pull.abandoned.Store(true) // nothing may follow the gap; close cancels it
		c.client.CutOff()
		return false
	}
	c.queue = append(c.queue, j)
	c.held += j.size
	c.client.HoldPulled(j.size)
	j.pull.queued++
	if !c.working {
		c.working = true
		c.worker.Go(c.work)
	}
	return true
}

func (c *courier) work() {
	for jobs := c.take(); len(jobs) > 0; jobs = c.take() {
		for i, j := range jobs {
			jobs[i] = job{} // let the parcel go as soon as it is sent
			if j.parcel != nil {
				c.sendParcel(j.pull, j.parcel)
			} else {
				c.sendEnd(j.pull, j.end)
			}
			c.finish(j)
		}
	}
}

// take returns the queued jobs. If there are none, the goroutine must end.
func (c *courier) take() []job {
	c.mu.Lock()
	defer c.mu.Unlock()
	jobs := c.queue
	c.queue, c.working = nil, len(jobs) > 0
	return jobs
}

func (c *courier) finish(j job) {
	c.mu.Lock()
	c.held -= j.size
	c.client.HoldPulled(-j.size)
	j.pull.queued--
	if j.parcel == nil {
		c.forgetLocked(j.pull)
	}
	c.mu.Unlock()
	switch {
	case j.parcel == nil:
		c.throttle.release(j.pull) // nothing more can come
	case j.size < minDelayedBytes:
		j.consumed()
	default:
		c.throttle.admit(j.pull, 0, j.consumed)
	}
}

func (c *courier) sendParcel(p *pull, parcel *proto.Parcel) {
	if len(parcel.Deliveries) == 0 && !p.abandoned.Load() {
		c.sendStatus(p, Heartbeat(parcel.LastConsumerSeq, parcel.LastSeq))
	}
	for i := range parcel.Deliveries {
		if p.abandoned.Load() || !awaitRoom(c.client, c.stop) || !c.sendDelivery(p, &parcel.Deliveries[i]) {
			c.abandon(p)
			return
		}
	}
	// The inbox may be another connection's, or may just have had its last message.
	if p.sent < p.ask.Batch && !c.tenant.HasInterest(p.inbox) {
		c.abandon(p)
	}
}

func (c *courier) sendDelivery(p *pull, d *proto.Delivery) (matched bool) {
	c.message = p.addresser.Address(d)
	p.sent++
	p.sentBytes += d.Message.Size() + len(c.message.Reply)
	matched = c.tenant.Broadcast(&c.message)
	c.message = proto.CoreMessage{}
	return matched
}

func (c *courier) sendEnd(p *pull, end proto.PullEnd) {
	if p.abandoned.Load() {
		return
	}
	if end.Err != nil && end.Reason != proto.EndBadRequest {
		unserved(c.client, p.requested, p.inbox, end.Err)
	} else if status := p.endStatus(end); status != nil {
		c.sendStatus(p, status)
	}
}

func (c *courier) sendStatus(p *pull, status []byte) {
	c.tenant.Broadcast(&proto.CoreMessage{Subject: p.inbox, Header: status})
}
