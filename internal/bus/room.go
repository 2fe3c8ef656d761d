package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// roomPatience is the longest that one question about room waits, on any node.
const roomPatience = time.Second

var answerNoRoom = []byte{1}

// PublishPatiently is Publish for a sender that can wait. It blocks while a link
// is crowded, and drops m only if that link goes down or ctx ends.
func (b *Bus) PublishPatiently(ctx context.Context, tenant string, m *proto.CoreMessage) (matched bool) {
	return b.publish(tenant, m, func(p *peer, envelope []byte, m *proto.CoreMessage) {
		for ctx.Err() == nil && p.link.Up() {
			if !p.link.AwaitRoom(mesh.LaneCore, publisherPatience) {
				continue
			}
			if !errors.Is(b.send(p, envelope, m), mesh.ErrBusy) {
				return
			}
			wake.Sleep(ctx, settleInterval) // for the lane to make some room
		}
	})
}

// AwaitRoom reports whether a subject's subscribers, on whichever nodes, have been
// handed what was published here so far, and have room for more. With a queue, one
// member of that group is enough. Without, it takes all who subscribe to that very
// subject outside groups. Any other subscriber is an onlooker, and holds nobody up.
// It waits for about a second at most.
func (b *Bus) AwaitRoom(ctx context.Context, tenant, subject, queue string) bool {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	about := topic{tenant, subject, queue}
	local, remote := b.addressees(about)
	if queue != "" {
		b.probeAll(ctx, about, remote)
		return awaitAny(ctx, append(local, remote...))
	}
	for _, l := range remote {
		if !b.askForRoom(ctx, l.peer, about, 0) {
			return false
		}
	}
	return awaitAll(ctx, local)
}

// addressees leaves out the onlookers.
func (b *Bus) addressees(about topic) (local, remote []*listener) {
	for _, l := range b.match(nil, about.tenant, about.pattern) {
		switch {
		case l.queue != about.queue, l.queue == "" && l.pattern != about.pattern:
		case l.peer == nil:
			local = append(local, l)
		default:
			remote = append(remote, l)
		}
	}
	return local, remote
}

// congestion returns nil if l has room, as far as this node knows, or else a channel
// that closes when it may have.
func (l *listener) congestion() <-chan struct{} {
	if l.congested != nil {
		return l.congested()
	}
	if p := l.probe.Load(); p != nil {
		return p.ended
	}
	return nil
}

// askForRoom takes a peer that is gone, or that cannot say, to have room.
func (b *Bus) askForRoom(ctx context.Context, p *peer, about topic, flags uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	answer, err := b.mesh.Call(ctx, p.id, roomService, encodeQuestion(about, flags))
	if errors.Is(err, mesh.ErrBusy) {
		wake.Sleep(ctx, settleInterval)
		return false
	}
	return len(answer) == 0 && ctx.Err() == nil
}

// handleRoom starts a goroutine only for a question that has to wait. The bound
// on a link's open calls bounds their number.
func (b *Bus) handleRoom(r *mesh.Request) {
	about, flags, err := parseQuestion(r.Body)
	if err != nil {
		b.malformed(r.From, err)
		r.Fail(err)
		return
	}
	local, _ := b.addressees(about)
	await, roomy := awaitAll, !slices.ContainsFunc(local, func(l *listener) bool { return l.congestion() != nil })
	if about.queue != "" {
		await, roomy = awaitAny, blockade(local) == nil
	}
	answerLater := func() {
		ctx, cancel := context.WithTimeout(b.ctx, roomPatience/2) // to answer before the asker gives up
		defer cancel()
		answerRoom(r, await(ctx, local))
	}
	if roomy || flags&flagAtOnce != 0 || !b.spawn(answerLater) {
		answerRoom(r, roomy || b.ctx.Err() != nil) // a closed bus holds nobody up
	}
}

func answerRoom(r *mesh.Request, roomy bool) {
	if roomy {
		r.Reply()
	} else {
		r.Reply(answerNoRoom)
	}
}

// spawn runs work on a goroutine that Close waits for, unless it is too late.
func (b *Bus) spawn(work func()) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	open := b.ctx.Err() == nil
	if open {
		b.workers.Go(work)
	}
	return open
}

// awaitAll reports whether each had room, or had left, before ctx ended.
func awaitAll(ctx context.Context, local []*listener) bool {
	for _, l := range local {
		for wait := l.congestion(); wait != nil && l.weight() > 0; wait = l.congestion() {
			select {
			case <-wait:
			case <-ctx.Done():
				return false
			}
		}
	}
	return true
}
