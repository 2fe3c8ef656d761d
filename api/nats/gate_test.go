package nats

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// denied is a subject that no session has permission for.
const denied = "denied"

var errForbidden = proto.Errorf(proto.CodeForbidden, "no")

// fakeGate takes a user for a tenant's name, and a password for a role. A token is the code with
// which to refuse it. All its tenants share one fakeTenant.
type fakeGate struct {
	tenant *fakeTenant
	closed bool
	open   atomic.Int64 // sessions

	mu     sync.Mutex
	login  proto.Login
	latest *fakeSession
}

func newGate(config *Config, tenant *fakeTenant, closed bool) *fakeGate {
	g := &fakeGate{tenant: tenant, closed: closed}
	config.Login = g.logIn
	config.Observer = func(string) Session { return &fakeSession{fakeTenant: &fakeTenant{}} }
	return g
}

func (g *fakeGate) logIn(_ context.Context, login proto.Login) (Session, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.login = login
	id := proto.Identity{Tenant: login.User, Kind: proto.KindPassword, Rights: proto.Rights{Role: proto.Role(login.Password)}}
	switch {
	case login.Token != "":
		return nil, proto.Errorf(proto.Code(login.Token), "refused")
	case login.User == "" && g.closed:
		return nil, proto.Errorf(proto.CodeUnauthenticated, "who?")
	case login.User == "":
		id = proto.Identity{Tenant: proto.DefaultTenant, Rights: proto.Rights{Role: proto.RoleAdmin, Cluster: true}}
	}
	g.latest = &fakeSession{fakeTenant: g.tenant, gate: g, id: id}
	g.latest.valid, g.latest.revoke = context.WithCancelCause(context.Background())
	g.open.Add(1)
	return g.latest, nil
}

func (g *fakeGate) last() (proto.Login, *fakeSession) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.login, g.latest
}

type fakeSession struct {
	*fakeTenant
	gate   *fakeGate
	id     proto.Identity
	valid  context.Context
	revoke context.CancelCauseFunc
}

func (s *fakeSession) Identity() proto.Identity       { return s.id }
func (s *fakeSession) Close()                         { s.gate.open.Add(-1) }
func (s *fakeSession) Err() error                     { return context.Cause(s.valid) }
func (s *fakeSession) OnRevoked(f func()) func() bool { return context.AfterFunc(s.valid, f) }
func (s *fakeSession) May(action proto.Action) bool   { return s.Allow(action) == nil }

func (s *fakeSession) Allow(action proto.Action) error {
	return rules.Check(&s.id.Rights, action, false).Err()
}

func (s *fakeSession) MayPublish(subject string) error {
	if subject == denied {
		return errForbidden
	}
	return s.Err()
}

func (s *fakeSession) Post(_ context.Context, m *proto.CoreMessage, captured bool) (bool, error) {
	if !captured {
		s.posted.Add(1)
	}
	return s.Broadcast(m), nil
}

func (s *fakeSession) Disclose(m *proto.CoreMessage) bool {
	return s.May(rules.Publish) && s.Broadcast(m)
}
