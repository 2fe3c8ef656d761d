package queue

import (
	"sync"

	"github.com/flotillamq/flotilla/proto"
)

const (
	defaultPrefetch  = 100
	maxSubscriptions = 1000
	// spareTags is room for tags whose deliveries are over, beyond what prefetch allows.
	spareTags = 10_000
)

// consumer is the receiving side of a connection.
type consumer struct {
	// These are the executor's alone.
	subscriptions map[string]*subscription // by delivery key
	unannounced   *subscription            // its reply is about to be sent
	prefetch      int
	positions     map[place]uint64 // what STREAMACK has committed without a group

	// mu also guards the subscriptions' state. It is taken before the outbox's.
	mu      sync.Mutex
	tags    tagTable
	mostOut int  // the most deliveries that prefetch has ever allowed at once
	stopped bool // the client is no longer read
}

// place is a partition of a stream queue.
type place struct {
	queue     string
	partition int
}

func (c *consumer) init() {
	c.subscriptions, c.positions, c.prefetch = make(map[string]*subscription), make(map[place]uint64), defaultPrefetch
	c.tags = tagTable{byTag: make(map[uint64]tagged), byHandle: make(map[proto.Handle]uint64)}
	c.tags.init()
}

// allowFor makes room for the tags of one more subscription than there are.
func (c *consumer) allowFor(prefetch int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mostOut = max(c.mostOut, prefetch*(len(c.subscriptions)+1))
}

// announced follows a reply. If that was a subscription's, its deliveries may now go out.
func (c *consumer) announced() {
	if s := c.unannounced; s != nil {
		c.unannounced = nil
		s.update(func() { s.announced = true })
	}
}

// stopDeliveries holds back what still comes, since no verdict on it could be read.
func (c *consumer) stopDeliveries() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
}

// claim finds a delivery by its handle or, if that is nil, its tag. Spending it removes the tag.
func (c *consumer) claim(tag uint64, handle *proto.Handle, spend bool) (tagged, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if handle != nil {
		tag = c.tags.byHandle[*handle]
	}
	d, found := c.tags.byTag[tag]
	if found && spend {
		c.tags.remove(d)
	}
	return d, found
}

// refund gives a tag back, for the client to try a failed verdict again.
func (c *consumer) refund(d tagged) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tags.add(d)
}
