package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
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
			pause(ctx)
		}
	})
}

// AwaitRoom reports whether those who subscribe to that very subject, on every
// node, have been handed what was published here so far, and have room for more.
// It waits for about a second at most. Subscribers with wildcards are onlookers,
// and hold nobody up.
func (b *Bus) AwaitRoom(ctx context.Context, tenant, subject string) bool {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	local, peers := b.addressees(tenant, subject)
	for _, p := range peers {
		if !b.askForRoom(ctx, p, tenant, subject) {
			return false
		}
	}
	return awaitListeners(ctx, local)
}

// addressees returns who subscribes to that very subject.
func (b *Bus) addressees(tenant, subject string) (local []*listener, peers []*peer) {
	for _, l := range b.match(nil, tenant, subject) {
		switch {
		case l.pattern != subject:
		case l.peer == nil && l.congested != nil:
			local = append(local, l)
		case l.peer != nil && !slices.Contains(peers, l.peer):
			peers = append(peers, l.peer)
		}
	}
	return local, peers
}

// askForRoom takes a peer that is gone, or that cannot say, to have room.
func (b *Bus) askForRoom(ctx context.Context, p *peer, tenant, subject string) bool {
	answer, err := b.mesh.Call(ctx, p.id, roomService, sealRecord(appendText(appendText(nil, tenant), subject), 0))
	if errors.Is(err, mesh.ErrBusy) {
		pause(ctx)
		return false
	}
	return len(answer) == 0 && ctx.Err() == nil
}

// handleRoom starts a goroutine only for a question that has to wait. The bound
// on a link's open calls bounds their number.
func (b *Bus) handleRoom(r *mesh.Request) {
	question, _ := openRecord(r.Body)
	tenant, subject := question.text(), question.text()
	if question.broken {
		b.malformed(r.From, errMalformed)
		r.Fail(errMalformed)
		return
	}
	local, _ := b.addressees(tenant, subject)
	local = slices.DeleteFunc(local, func(l *listener) bool { return l.congested() == nil })
	b.mu.RLock()
	defer b.mu.RUnlock()
	if len(local) == 0 || b.ctx.Err() != nil {
		r.Reply()
		return
	}
	b.workers.Go(func() {
		ctx, cancel := context.WithTimeout(b.ctx, roomPatience/2) // to answer before the asker gives up
		defer cancel()
		if awaitListeners(ctx, local) {
			r.Reply()
		} else {
			r.Reply(answerNoRoom)
		}
	})
}

// awaitListeners reports whether each had room, or had left, before ctx ended.
func awaitListeners(ctx context.Context, local []*listener) bool {
	for _, l := range local {
		for wait := l.congested(); wait != nil && l.weight() > 0; wait = l.congested() {
			select {
			case <-wait:
			case <-ctx.Done():
				return false
			}
		}
	}
	return true
}

// pause lets a lane that refused a message make some room.
func pause(ctx context.Context) {
	select {
	case <-time.After(settleInterval):
	case <-ctx.Done():
	}
}
