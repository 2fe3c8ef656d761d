package remote

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// Subscriber receives what a Subscription yields. Its methods are called one at a
// time, and must neither block nor call the subscription.
type Subscriber interface {
	Deliver(parcel *proto.Parcel, consumed func())
	// Led says that the stream has another Leader.
	Led()
	// End has nil for a pull that ran its course, or else says that what it read is gone.
	End(*proto.Error)
}

// Subscription keeps one pull on a queue open, through changes of leader and outages.
// Unless it reads a stream queue on its own, it is a member of a group meanwhile.
type Subscription struct {
	stream  *Stream
	cancel  context.CancelFunc
	changed chan struct{}
	began   time.Time
	leader  proto.NodeID // that the subscriber was last told of

	mu         sync.Mutex // keeps the subscriber's calls apart, too
	subscriber Subscriber // nil once closed
	request    proto.Pull
	presence   proto.Presence
	current    *stint // whose parcels are taken
}

// stint is one of a subscription's pulls.
type stint struct {
	*Subscription
	ended chan proto.PullEnd
}

// Subscribe joins the request's consumer, or its group of a stream queue. The caller
// must then call run, which returns after Close or the end of its context.
func (s *Stream) Subscribe(ctx context.Context, request proto.Pull, subscriber Subscriber) (sub *Subscription, run func(context.Context), err error) {
	closed, cancel := context.WithCancel(context.Background())
	sub = &Subscription{stream: s, cancel: cancel, changed: make(chan struct{}, 1), began: time.Now(), subscriber: subscriber, request: request}
	if group := cmp.Or(request.Consumer, request.Group); group != "" {
		sub.presence = proto.Presence{Member: proto.MemberKey(rand.Uint64() | 1), Group: group, Node: s.client.mesh.Self()}
		for _, place := range request.Places {
			sub.presence.Start = append(sub.presence.Start, place.Offset)
		}
		// A join that is given up on may yet commit. The leader's roll call removes it.
		if err := sub.join(ctx); err != nil {
			cancel()
			return nil, nil, err
		}
	}
	return sub, func(ctx context.Context) {
		defer context.AfterFunc(ctx, cancel)()
		sub.run(closed)
		sub.leave(ctx)
	}, nil
}

// SetPrefetch shuts the present pull out at once, and has the next one opened.
func (sub *Subscription) SetPrefetch(prefetch int) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if prefetch == sub.request.Prefetch {
		return
	}
	if sub.request.Prefetch = prefetch; sub.current != nil {
		sub.current = nil
		sub.changed <- struct{}{}
	}
}

// Close does not wait for the member to have left.
func (sub *Subscription) Close() {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.subscriber, sub.current = nil, nil
	sub.cancel()
}

func (sub *Subscription) run(ctx context.Context) {
	for {
		if leader := sub.stream.Leader(); leader != sub.leader {
			sub.leader = leader
			sub.tell(Subscriber.Led)
		}
		var err error
		switch end := sub.pull(ctx); end.Reason {
		case proto.EndFilled, proto.EndDrained, proto.EndExpired:
		case proto.EndCancelled, proto.EndLeaderChanged, proto.EndConsumerDeleted:
			if err = sub.rejoin(ctx, 0); err == nil {
				continue
			}
		default:
			if err = sub.rejoin(ctx, outagePause); err == nil {
				continue
			}
		}
		if ctx.Err() == nil {
			sub.tell(func(s Subscriber) { s.End(proto.AsError(err)) })
		}
		<-ctx.Done() // it must not leave before the verdicts on what it holds
		return
	}
}

func (sub *Subscription) tell(what func(Subscriber)) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if sub.subscriber != nil {
		what(sub.subscriber)
	}
}

// pull serves one stint. Once it returns, the subscription's places are final.
func (sub *Subscription) pull(ctx context.Context) proto.PullEnd {
	st := &stint{sub, make(chan proto.PullEnd, 1)}
	sub.mu.Lock()
	request := sub.request
	request.Member, request.Attempt, request.Places = sub.presence.Member, sub.presence.Attempt, slices.Clone(request.Places)
	request.Expires = remaining(request.Expires, sub.began)
	if sub.subscriber != nil {
		sub.current = st
	}
	sub.mu.Unlock()

	defer sub.stream.Pull(request, st)()
	end := proto.PullEnd{Reason: proto.EndCancelled}
	select {
	case end = <-st.ended:
	case <-sub.changed:
	case <-ctx.Done():
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.current = nil
	select {
	case <-sub.changed:
	default:
	}
	return end
}

// rejoin gives up only if the queue or the group is gone, or ctx ends.
func (sub *Subscription) rejoin(ctx context.Context, pause time.Duration) error {
	for ; ; pause = outagePause {
		if wake.Sleep(ctx, pause); ctx.Err() != nil {
			return ctx.Err()
		}
		err := sub.join(ctx)
		if code := proto.CodeOf(err); err == nil || code == proto.CodeStreamNotFound || code == proto.CodeConsumerNotFound {
			return err
		}
	}
}

// join only finds the leader for a reader that is no member.
func (sub *Subscription) join(ctx context.Context) error {
	if sub.presence.Member == 0 {
		return sub.stream.AwaitRevision(ctx, 0)
	}
	sub.presence.Attempt++
	_, err := sub.stream.Execute(ctx, proto.Command{Join: new(sub.presence)})
	return err
}

// leave tries once. If that fails, the leader's roll call finds the member gone.
func (sub *Subscription) leave(ctx context.Context) {
	if p := sub.presence; p.Member != 0 {
		_, _ = sub.stream.Execute(ctx, proto.Command{Leave: &proto.Presence{Member: p.Member, Received: p.Received}})
	}
}

// Deliver drops the parcels of a stint that is shut out. The next join takes them back.
func (st *stint) Deliver(parcel *proto.Parcel, consumed func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.current != st {
		consumed()
		return
	}
	for i := range parcel.Deliveries {
		d := &parcel.Deliveries[i]
		st.presence.Received = d.ConsumerSeq
		if partition, offset := d.Message.Place(); partition < len(st.request.Places) {
			st.request.Places[partition] = proto.Place{Offset: offset + 1, Kind: proto.PlaceReached}
		}
	}
	st.subscriber.Deliver(parcel, consumed)
}

func (st *stint) End(end proto.PullEnd) { st.ended <- end }
