package remote

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// outagePause separates the attempts of a pull whose stream is unavailable.
const outagePause = 250 * time.Millisecond

// pull is a call that stays open at the leader until the pull ends.
type pull struct {
	stream  *Stream
	id      uint64
	request proto.Pull
	began   time.Time
	hunt    search // used by one attempt at a time

	// These take no lock, because the sink may cancel.
	cancelled atomic.Bool
	node      atomic.Pointer[proto.NodeID] // of the latest attempt

	mu    sync.Mutex // keeps the sink's calls apart
	sink  proto.PullSink
	ended bool
}

// Pull never blocks.
func (s *Stream) Pull(request proto.Pull, sink proto.PullSink) (cancel func()) {
	p := &pull{stream: s, id: s.client.lastPull.Add(1), request: request, began: time.Now(), sink: sink}
	s.client.pulls.Store(p.id, p)
	// One that will not wait must find what was just published or given back.
	if over := s.forwarder.lastWrite(); request.NoWait && over != nil {
		go func() {
			<-over // at the latest, when the forwarder's watchdog closes it
			p.attempt()
		}()
	} else {
		p.attempt()
	}
	return p.cancel
}

func (p *pull) attempt() {
	request, node := p.request, *p.stream.guess.Load()
	request.Expires = remaining(request.Expires, p.began)
	p.node.Store(&node)
	unsent := p.stream.start(node, wire.Request{Pull: &request, PullID: p.id}, func(a *wire.Answer) { p.answered(node, a) })
	if unsent != nil {
		time.AfterFunc(0, func() { p.answered(node, unsent) }) // never End inside Pull
	} else if p.cancelled.Load() {
		p.cancel()
	}
}

// remaining returns what is left of a pull's Expires, where zero is for ever.
func remaining(expires time.Duration, began time.Time) time.Duration {
	if expires <= 0 {
		return expires
	}
	return max(expires-time.Since(began), 1)
}

func (p *pull) answered(node proto.NodeID, a *wire.Answer) {
	switch {
	case a.End != nil:
		p.end(*a.End)
	case p.cancelled.Load():
		p.end(proto.PullEnd{Reason: proto.EndCancelled})
	case a.Err == nil || a.Err.Code == proto.CodeOutcomeUnknown:
		p.end(proto.PullEnd{Reason: proto.EndLeaderChanged}) // the link broke, perhaps after deliveries
	case !worthRetrying(a.Err):
		p.end(proto.PullEnd{Reason: proto.EndFailed, Err: a.Err})
	default:
		p.retry(p.stream.redirect(&p.hunt, node, a))
	}
}

// retry lets a pull with heartbeats outlast an outage. Its client consumes
// continuously, and after a refusal would wait for missed heartbeats to ask again.
func (p *pull) retry(pause time.Duration, giveUp *proto.Error) {
	switch {
	case giveUp == nil:
		time.AfterFunc(pause, p.attempt)
	case giveUp.Code != proto.CodeUnavailable || p.request.Heartbeat == 0:
		p.end(proto.PullEnd{Reason: proto.EndFailed, Err: giveUp})
	case p.request.Expires > 0 && time.Since(p.began) >= p.request.Expires:
		p.end(proto.PullEnd{Reason: proto.EndExpired})
	default:
		time.AfterFunc(outagePause, p.attempt)
	}
}

func (p *pull) end(end proto.PullEnd) {
	p.stream.client.pulls.Delete(p.id)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.sink.End(end)
}

func (p *pull) cancel() {
	p.cancelled.Store(true)
	if _, open := p.stream.client.pulls.Load(p.id); !open {
		return
	}
	if node := p.node.Load(); node != nil {
		// If this is lost, the leader finds out when its next parcel is refused.
		_ = p.stream.client.mesh.Send(*node, wire.Requests, wire.Request{Stream: p.stream.id, Cancel: p.id}.Parts()...)
	}
}

var errPullGone = errors.New("the pull has ended")

func (c *Client) receiveParcel(request *mesh.Request) {
	parcel := new(proto.Parcel)
	if err := proto.UnpackTransient(request.Body, parcel); err != nil {
		request.Fail(err)
		return
	}
	p, open := c.pulls.Load(parcel.Pull)
	if !open || !p.(*pull).deliver(parcel, func() { request.Reply() }) {
		request.Fail(errPullGone)
	}
}

func (p *pull) deliver(parcel *proto.Parcel, consumed func()) (taken bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Only the sink can give a lease back, so it gets what was committed before the cancellation.
	if p.ended || p.cancelled.Load() && p.request.Lease == nil {
		return false
	}
	p.sink.Deliver(parcel, consumed)
	return true
}
