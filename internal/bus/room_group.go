package bus

import (
	"context"
	"reflect"
	"time"
)

const (
	// probeGrace is how long a queue group waits for a node's first answer. Without
	// it, the nearest members would get all the messages.
	probeGrace = 50 * time.Millisecond
	// maxAwaited is how many members of a congested group are watched for room.
	maxAwaited = 1024
)

// probe asks a peer about its members of a queue group until one has room. They
// count as congested meanwhile. A listener has one probe at most.
type probe struct{ answered, ended chan struct{} }

// probeAll renews what is known about the listeners. It does not wait for one that
// was congested or silent already.
func (b *Bus) probeAll(ctx context.Context, about topic, remote []*listener) {
	var started []*probe
	for _, l := range remote {
		p := &probe{make(chan struct{}), make(chan struct{})}
		if l.probe.CompareAndSwap(nil, p) && b.spawn(func() { b.runProbe(l, p, about) }) {
			started = append(started, p)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, probeGrace)
	defer cancel()
	for _, p := range started {
		select {
		case <-p.answered:
		case <-p.ended:
		case <-ctx.Done():
		}
	}
}

func (b *Bus) runProbe(l *listener, p *probe, about topic) {
	defer close(p.ended)
	defer l.probe.Store(nil)
	if b.askForRoom(b.ctx, l.peer, about, flagAtOnce) {
		return
	}
	close(p.answered)
	for b.ctx.Err() == nil && l.weight() > 0 && !b.askForRoom(b.ctx, l.peer, about, 0) {
		continue
	}
}

// blockade returns nil if a member has room or none is left, or else what to wait for.
func blockade(members []*listener) (waits []reflect.SelectCase) {
	for _, l := range members {
		switch wait := l.congestion(); {
		case l.weight() == 0:
		case wait == nil:
			return nil
		case len(waits) < maxAwaited:
			waits = append(waits, receiving(wait))
		}
	}
	return waits
}

// awaitAny reports whether a member had room, or all had left, before ctx ended.
func awaitAny(ctx context.Context, members []*listener) bool {
	for waits := blockade(members); waits != nil; waits = blockade(members) {
		if chosen, _, _ := reflect.Select(append(waits, receiving(ctx.Done()))); chosen == len(waits) {
			return false
		}
	}
	return true
}

func receiving(c <-chan struct{}) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
}
