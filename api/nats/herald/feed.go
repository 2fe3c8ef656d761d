package herald

import (
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// reopenPause separates a pull that has ended from the next.
const reopenPause = 100 * time.Millisecond

// route is where and how a consumer pushes. That of a pull consumer is zero.
type route struct {
	subject, queue string
	heartbeat      time.Duration
	flowControl    bool
}

func routeOf(c *proto.ConsumerConfig) route {
	if c.DeliverTo == "" {
		return route{}
	}
	return route{c.DeliverTo, c.DeliverGroup, c.Heartbeat, c.FlowControl}
}

// feed is a push consumer that is led here, for as long as its route stays the same.
type feed struct {
	route
	term     *term
	consumer string
	dropped  bool // under Herald.mu

	// The rest is tend's alone.
	unwatch func()
	sender  *sender // nil while nobody subscribes
}

// setFeed says where a consumer pushes from now on.
func (h *Herald) setFeed(t *term, consumer string, to route) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f := t.feeds[consumer]; f != nil && f.route == to || h.terms[t.Lead] == nil {
		return
	}
	h.dropFeed(t, consumer)
	if to != (route{}) {
		t.feeds[consumer] = &feed{route: to, term: t, consumer: consumer}
		h.markLocked(t.feeds[consumer])
	}
}

// dropFeed needs h.mu.
func (h *Herald) dropFeed(t *term, consumer string) {
	if f := t.feeds[consumer]; f != nil {
		f.dropped = true
		delete(t.feeds, consumer)
		h.markLocked(f)
	}
}

// mark has tend look at a feed.
func (h *Herald) mark(f *feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.markLocked(f)
}

func (h *Herald) markLocked(f *feed) {
	h.stale[f] = struct{}{}
	wake.Poke(h.wake)
}

// tend opens and cancels pulls until the Herald closes. Nothing in it blocks.
func (h *Herald) tend() {
	for open := true; open; {
		select {
		case <-h.wake:
		case <-h.ctx.Done():
			open = false // Close has dropped every feed
		}
		dropped, kept := h.takeStale()
		// In this order, a consumer whose route has changed never has two pulls.
		for _, f := range dropped {
			f.close()
		}
		for _, f := range kept {
			h.refresh(f)
		}
	}
}

func (h *Herald) takeStale() (dropped, kept []*feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for f := range h.stale {
		if f.dropped {
			dropped = append(dropped, f)
		} else {
			kept = append(kept, f)
		}
	}
	h.stale = make(map[*feed]struct{}) // a map that was once large stays slow to walk
	return dropped, kept
}

// refresh gives a feed a sender if it has a subscriber, and otherwise takes it away.
func (h *Herald) refresh(f *feed) {
	if f.unwatch == nil {
		f.unwatch = f.term.tenant.WatchSubscribers(f.subject, f.queue, func() { h.mark(f) })
	}
	hasClient := f.term.tenant.HasClient(f.subject, f.queue)
	bound := hasClient || f.term.tenant.HasSubscriber(f.subject, f.queue)
	if f.sender != nil && (!bound || f.sender.spent.Load()) {
		f.stopSending()
	}
	if f.sender == nil && bound && f.term.Context.Err() == nil {
		f.sender = startSender(h, f, hasClient)
	} else if f.sender != nil {
		f.sender.setHasClient(hasClient)
	}
}

func (f *feed) stopSending() {
	if f.sender != nil {
		f.sender.stop()
		f.sender = nil
	}
}

func (f *feed) close() {
	f.stopSending()
	if f.unwatch != nil {
		f.unwatch()
		f.unwatch = nil
	}
}

// survey marks every feed after a change of the map: a stream that lists a feed's
// subject is its subscriber, and the bus knows nothing of streams.
func (h *Herald) survey() {
	changed := h.config.MapChanged()
	for {
		select {
		case <-changed:
		case <-h.ctx.Done():
			return
		}
		if !wake.Sleep(h.ctx, surveyPause) {
			return
		}
		changed = h.config.MapChanged()
		h.markAll()
	}
}

func (h *Herald) markAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range h.terms {
		for _, f := range t.feeds {
			h.markLocked(f)
		}
	}
}
