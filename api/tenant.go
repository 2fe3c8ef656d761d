package api

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Tenant is the cluster as one tenant sees it. Nothing of another's is in reach.
type Tenant struct {
	service *Service
	name    string
}

// Stream looks in this node's map, and returns nil if the name is not there.
func (t *Tenant) Stream(name string) *proto.Assignment { return t.service.meta.Stream(t.name, name) }

// Route returns the stream that captures a subject, or nil. It never blocks.
func (t *Tenant) Route(subject string) *proto.Assignment {
	return t.service.meta.Route(t.name, subject)
}

// find says that a stream does not exist only when that is certain.
func (t *Tenant) find(ctx context.Context, name string) (*proto.Assignment, error) {
	if a := t.Stream(name); a != nil {
		return a, nil
	}
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	if a := t.Stream(name); a != nil {
		return a, nil
	}
	return nil, proto.StreamNotFound(name)
}

func (t *Tenant) remote(a *proto.Assignment) *remote.Stream { return t.service.streams.Stream(a) }

func (t *Tenant) query(ctx context.Context, stream string, q wire.Query) (*wire.Answer, error) {
	a, err := t.find(ctx, stream)
	if err != nil {
		return nil, err
	}
	return t.remote(a).Query(ctx, q)
}

func (t *Tenant) execute(ctx context.Context, stream string, command proto.Command) (*proto.BatchResult, error) {
	a, err := t.find(ctx, stream)
	if err != nil {
		return nil, err
	}
	return t.remote(a).Execute(ctx, command)
}

// Subscribe listens for core messages on every node. deliver must not block, and
// may decline a message, which then goes to another member of its queue group.
func (t *Tenant) Subscribe(s proto.Subscription, deliver func(*proto.CoreMessage) (taken bool)) (cancel func()) {
	return t.service.bus.Subscribe(t.name, s, deliver)
}

// Broadcast sends a core message, and reports whether anyone listens for it.
func (t *Tenant) Broadcast(m *proto.CoreMessage) (matched bool) {
	return t.service.bus.Publish(t.name, m)
}

// HasInterest reports whether anyone, on any node, listens to the subject.
func (t *Tenant) HasInterest(subject string) bool { return t.service.bus.HasInterest(t.name, subject) }
