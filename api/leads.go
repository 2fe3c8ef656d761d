package api

import (
	"context"

	"github.com/flotillamq/flotilla/api/relay"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
	"github.com/flotillamq/flotilla/replica/wire"
)

// WatchLeads adds a watcher. It must be called before the node's replicas start.
func (s *Service) WatchLeads(watcher proto.LeadWatcher) { s.watchers = append(s.watchers, watcher) }

// Announce is the proto.LeadWatcher that tells all the others.
func (s *Service) Announce(lead *proto.Lead, event *proto.Event) {
	for _, watcher := range s.watchers {
		watcher(lead, event)
	}
}

func (s *Service) startRelay() {
	s.relay = relay.New(s.meta, func(a *proto.Assignment) relay.Stream {
		return relayed{s.streams.Stream(a), &Tenant{service: s, name: a.Tenant}, a}
	}, s.log)
	s.WatchLeads(s.relay.Watch)
}

// relayed is a stream as the relay needs it.
type relayed struct {
	*remote.Stream
	tenant     *Tenant
	assignment *proto.Assignment
}

func (r relayed) MapSubject(p *proto.Publish) error { return r.tenant.mapSubject(r.assignment, p) }

func (r relayed) ProvideQueue(ctx context.Context, spec proto.QueueSpec) (*proto.Assignment, error) {
	return r.tenant.provideQueue(ctx, spec)
}

func (r relayed) State(ctx context.Context) (*proto.StreamState, error) {
	answer, err := r.Query(ctx, wire.Query{Info: &proto.InfoOptions{}})
	if err != nil {
		return nil, err
	}
	return &answer.Stream.State, nil
}

func (r relayed) Lookup(ctx context.Context, lookup proto.Lookup) (*proto.Stored, error) {
	answer, err := r.Query(ctx, wire.Query{Lookup: &lookup})
	if err != nil {
		return nil, err
	}
	return answer.Message, nil
}

func (r relayed) Mail(ctx context.Context, from uint64) (*proto.Mail, error) {
	answer, err := r.Query(ctx, wire.Query{MailFrom: from})
	if err != nil {
		return nil, err
	}
	return answer.Mail, nil
}
