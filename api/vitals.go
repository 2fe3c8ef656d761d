package api

import (
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// ledLife is how long one look at the streams serves all who ask, so that its cost
	// does not grow with their number.
	ledLife = 500 * time.Millisecond
	// maxLedWait lets a node with a stalled disk still report the rest.
	maxLedWait = time.Second
)

// Replicas are this node's, as the gateway watches them.
type Replicas interface {
	// Trouble says why one of them is not working, or returns nil. It must not block.
	Trouble() error
	// Vitals must not block either.
	Vitals() proto.ReplicaVitals
	Led() []proto.LedStream
}

// Vitals never blocks.
func (s *Service) Vitals() proto.Vitals {
	self, _ := s.mesh.Peer(s.mesh.Self())
	v := proto.Vitals{
		Ready: s.Ready() == nil, FreeBytes: self.FreeBytes, Shortage: self.Shortage,
		HeldBack: s.streams.HeldBack(), Meta: s.meta.Vitals(), Replicas: s.replicas.Vitals(),
	}
	for _, peer := range s.meta.Peers() {
		if s.mesh.Up(peer.ID) {
			v.Online++
		} else {
			v.Offline++
		}
	}
	return v
}

// Traffic returns what the clients of this node have sent and got, by their door.
func (s *Service) Traffic() map[proto.Door]traffic.Reading { return s.traffic.ByDoor() }

// Led returns the streams that this node leads, or none if they do not answer in time.
// The result must not be modified.
func (s *Service) Led(ctx context.Context) []proto.LedStream {
	ctx, cancel := context.WithTimeout(ctx, maxLedWait)
	defer cancel()
	look := s.led.recent(s.replicas)
	select {
	case <-look.done:
		return look.streams
	case <-ctx.Done():
		return nil
	}
}

// ledCache has one look under way at most.
type ledCache struct {
	mu     sync.Mutex
	latest *ledLook // nil once it is too old
}

type ledLook struct {
	done    chan struct{}
	streams []proto.LedStream
}

func (c *ledCache) recent(replicas Replicas) *ledLook {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		look := &ledLook{done: make(chan struct{})}
		c.latest = look
		go func() { // it ends when the disk answers, which closing the replicas awaits too
			look.streams = replicas.Led()
			close(look.done)
			time.AfterFunc(ledLife, c.expire)
		}()
	}
	return c.latest
}

func (c *ledCache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = nil
}
