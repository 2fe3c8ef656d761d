package leader

import (
	"errors"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

// fullLinkPause is the wait before offering a parcel to a full link again.
const fullLinkPause = 5 * time.Millisecond

// parcel is a run of deliveries, or a heartbeat, that has yet to be sent.
type parcel struct {
	pull    *pull
	content proto.Parcel
	packed  []byte // in place of content, once that is whole
	bytes   int
}

// credit says that a client has taken a parcel, or never will.
type credit struct {
	pull  *pull
	bytes int
	lost  bool
}

func newParcel(p *pull) *parcel {
	p.unsent++
	return &parcel{pull: p, content: proto.Parcel{Pull: p.call.PullID}}
}

func (out *parcel) pack() {
	if out.packed == nil {
		out.packed, out.content = proto.Pack(make([]byte, 0, out.bytes), &out.content), proto.Parcel{}
	}
}

// ship sends a parcel behind all of its consumer's earlier ones.
func (l *Leader) ship(out *parcel, now time.Time) {
	out.pack()
	out.pull.postponeHeartbeat(now)
	q := out.pull.queue
	if q.outbox = append(q.outbox, out); len(q.outbox) == 1 {
		l.flush(q, now)
	}
}

// flush empties a queue's outbox as far as the links allow.
func (l *Leader) flush(q *queue, now time.Time) {
	for len(q.outbox) > 0 {
		p, err := q.outbox[0].pull, l.send(q.outbox[0])
		if errors.Is(err, mesh.ErrBusy) {
			l.pulls.blocked, l.pulls.retryAt = append(l.pulls.blocked, q), earliest(l.pulls.retryAt, now.Add(fullLinkPause))
			return
		}
		q.outbox[0] = nil
		q.outbox = q.outbox[1:]
		p.unsent--
		if err != nil {
			l.endPull(p, proto.PullEnd{Reason: proto.EndCancelled})
		}
		l.finishIfDone(p)
	}
}

func (l *Leader) retryBlocked(now time.Time) {
	blocked := l.pulls.blocked
	l.pulls.blocked, l.pulls.retryAt = nil, time.Time{}
	for _, q := range blocked {
		l.flush(q, now)
	}
}

func (l *Leader) send(out *parcel) error {
	p, bytes := out.pull, out.bytes
	if l.mesh.Epoch(p.call.Node) != p.call.Link {
		return mesh.ErrDown // the pull died with its link
	}
	return l.mesh.Go(p.call.Node, wire.Parcels, func(_ []byte, err error) {
		l.inbox.post(func(a *arrivals) { a.credits = append(a.credits, credit{p, bytes, err != nil}) })
	}, out.packed)
}

func (l *Leader) heartbeat(p *pull, now time.Time) {
	p.postponeHeartbeat(now)
	if p.unsent > 0 || !p.hasRoom() {
		return
	}
	var delivered proto.Position
	var exists bool
	if l.view(func(m *state.Machine) { delivered, exists = m.Delivered(p.Consumer) }) && exists {
		beat := newParcel(p)
		beat.content.LastConsumerSeq, beat.content.LastSeq, beat.bytes = delivered.Consumer, delivered.Stream, deliveryOverhead
		p.unconsumed += beat.bytes
		l.ship(beat, now)
	}
}

func (l *Leader) credit(c credit) {
	wasFull := !c.pull.hasRoom()
	c.pull.unconsumed -= c.bytes
	if c.lost {
		l.endPull(c.pull, proto.PullEnd{Reason: proto.EndCancelled})
	} else if wasFull {
		l.pulls.activate(c.pull.Consumer)
		l.readers.stirred = true
	}
}
