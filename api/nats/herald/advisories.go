package herald

import (
	"context"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
)

var streamActions = map[api.StreamChange]struct {
	kind advisory.Kind
	name string
}{
	api.StreamCreated: {advisory.StreamCreated, "create"},
	api.StreamUpdated: {advisory.StreamUpdated, "modify"},
	api.StreamDeleted: {advisory.StreamDeleted, "delete"},
}

// Observe is an api.StreamObserver.
func (h *Herald) Observe(tenant, stream string, change api.StreamChange) {
	action := streamActions[change]
	advisory.Event{Kind: action.kind, Stream: stream}.Send(h.config.Tenant(tenant), func() advisory.Fields {
		return advisory.Fields{"action": action.name}
	})
}

// consumerAdvisories has the advisory for each kind of event that has one.
var consumerAdvisories = map[proto.EventKind]advisory.Kind{
	proto.ConsumerCreated:     advisory.ConsumerCreated,
	proto.ConsumerDropped:     advisory.ConsumerDeleted,
	proto.DeliveriesExhausted: advisory.MaxDeliveries,
	proto.DeliveryTerminated:  advisory.Terminated,
	proto.DeliveryRefused:     advisory.Naked,
	proto.DeliveryAcked:       advisory.Acked,
	proto.ClientPinned:        advisory.Pinned,
	proto.ClientUnpinned:      advisory.Unpinned,
}

func (h *Herald) advise(t *term, e *proto.Event) {
	if e.Kind == proto.LeadBegan || e.Kind == proto.ConsumerCreated && e.Consumer.Durable {
		h.adviseOfElection(t, t.elections(e.Consumer))
	}
	if e.Consumer == nil || e.Consumer.Relay {
		return
	}
	if kind, ok := consumerAdvisories[e.Kind]; ok {
		t.event(kind, e.Consumer.Name).Send(t.tenant, func() advisory.Fields { return t.describe(e) })
	}
	t.adviseOfPause(e)
}

func (t *term) event(kind advisory.Kind, consumer string) advisory.Event {
	return advisory.Event{Kind: kind, Stream: t.Name, Consumer: consumer}
}

func (t *term) describe(e *proto.Event) advisory.Fields {
	switch e.Kind {
	case proto.ConsumerCreated:
		return advisory.Fields{"action": "create"}
	case proto.ConsumerDropped:
		return advisory.Fields{"action": "delete"}
	case proto.ClientPinned:
		return advisory.Fields{"account": t.Tenant, "group": e.Group, "pinned_id": e.Detail}
	case proto.ClientUnpinned:
		return advisory.Fields{"account": t.Tenant, "group": e.Group, "reason": e.Detail}
	default:
		return describeDelivery(e)
	}
}

func describeDelivery(e *proto.Event) advisory.Fields {
	fields := advisory.Fields{"stream_seq": e.Seq, "deliveries": e.Deliveries}
	if e.Kind != proto.DeliveriesExhausted {
		fields["consumer_seq"] = e.ConsumerSeq
	}
	if e.Kind == proto.DeliveryAcked {
		fields["ack_time"] = e.Elapsed
	}
	if e.Detail != "" {
		fields["reason"] = e.Detail
	}
	return fields
}

// adviseOfPause tells of a consumer that is created paused, or whose deadline has changed.
func (t *term) adviseOfPause(e *proto.Event) {
	until := time.Time{}
	if e.Consumer.PauseUntil != 0 {
		until = time.Unix(0, e.Consumer.PauseUntil).UTC()
	}
	paused := time.Now().Before(until)
	if e.Kind == proto.ConsumerCreated && paused || e.Kind == proto.ConsumerChanged && e.Former != nil && e.Former.PauseUntil != e.Consumer.PauseUntil {
		t.event(advisory.ConsumerPaused, e.Consumer.Name).Send(t.tenant, func() advisory.Fields {
			return advisory.Fields{"paused": paused, "pause_until": until}
		})
	}
}

// elections returns the wanted advisories that name a new consumer's leader or, given
// none, the leader of the stream and of its durable consumers.
func (t *term) elections(created *proto.ConsumerConfig) (events []advisory.Event) {
	switch a := t.tenant.Stream(t.Name); {
	case a == nil || a.Config.Replicas == 1:
	case created != nil:
		events = append(events, t.event(advisory.ConsumerLeaderElected, created.Name))
	default:
		events = append(events, t.event(advisory.StreamLeaderElected, ""))
		for name := range a.Consumers {
			events = append(events, t.event(advisory.ConsumerLeaderElected, name))
		}
	}
	return slices.DeleteFunc(events, func(e advisory.Event) bool { return !e.Wanted(t.tenant) })
}

// adviseOfElection has to ask the stream how its replicas stand, and so takes a goroutine.
func (h *Herald) adviseOfElection(t *term, events []advisory.Event) {
	if len(events) == 0 {
		return
	}
	h.spawn(func() {
		ctx, cancel := context.WithCancel(t.Context)
		defer cancel()
		defer context.AfterFunc(h.ctx, cancel)()
		info, err := t.tenant.StreamInfo(ctx, t.Name, proto.InfoOptions{})
		if err != nil {
			return // the term is over
		}
		for _, e := range events {
			e.Send(t.tenant, func() advisory.Fields { return jetstream.Election(&info.Group) })
		}
	})
}
