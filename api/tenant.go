package api

import (
	"context"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Tenant is the cluster as one tenant sees it. Nothing of another's is in reach.
type Tenant struct {
	service *Service
	name    string
	account *account
	actor   *Session // nil for the cluster's own work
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

// BroadcastPatiently is Broadcast for a sender that waits for a crowded link, and
// so loses nothing to it.
func (t *Tenant) BroadcastPatiently(ctx context.Context, m *proto.CoreMessage) (matched bool) {
	return t.service.bus.PublishPatiently(ctx, t.name, m)
}

// AwaitRoom reports whether a member of that queue group has room for more or, if
// queue is empty, all who subscribe to that very subject outside groups. It waits for
// about a second at most.
func (t *Tenant) AwaitRoom(ctx context.Context, subject, queue string) bool {
	return t.service.bus.AwaitRoom(ctx, t.name, subject, queue)
}

// HasClient reports whether a client, on any node, subscribes to that very subject,
// in that queue group or, if queue is empty, in none.
func (t *Tenant) HasClient(subject, queue string) bool {
	return t.service.bus.HasSubscriber(t.name, subject, queue)
}

// HasSubscriber is HasClient, but counts a stream that lists the subject too.
func (t *Tenant) HasSubscriber(subject, queue string) bool {
	if t.HasClient(subject, queue) {
		return true
	}
	a := t.Route(subject)
	return queue == "" && a != nil && slices.Contains(a.Config.Subjects, subject)
}

// WatchSubscribers has changed called whenever such a client comes or goes.
// changed must neither block nor use the Tenant.
func (t *Tenant) WatchSubscribers(subject, queue string, changed func()) (cancel func()) {
	return t.service.bus.WatchSubscribers(t.name, subject, queue, changed)
}
