package api

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
)

// choreRetry paces the attempts at what the node's settings ask of the cluster.
const choreRetry = time.Second

// doorkeeper is what a node needs to let clients in, and to show them out.
type doorkeeper struct {
	local     atomic.Pointer[localAccess]
	passwords *auth.Passwords
	brake     auth.Brake
	secrets   *seal.Ring
	// reloaded wakes RunAccess.
	reloaded chan struct{}

	mu       sync.Mutex
	accounts map[string]*account // by tenant
}

// localAccess is the node's settings, indexed.
type localAccess struct {
	proto.Access
	byLogin map[loginKey]*proto.LocalCredential
	// hashedTokens cannot be looked up, and are tried in turn.
	hashedTokens []*proto.LocalCredential
}

type loginKey struct {
	kind proto.CredentialKind
	text string
}

// keyOf lets a hashed token go by its hash, which no TokenLogin looks like.
func keyOf(c *proto.Credential) loginKey {
	if c.Login == "" {
		return loginKey{c.Kind, c.Hash}
	}
	return loginKey{c.Kind, c.Login}
}

func (s *Service) startDoorkeeper() {
	k := &s.keeper
	k.passwords, k.accounts, k.reloaded = auth.NewPasswords(), map[string]*account{}, make(chan struct{}, 1)
	k.secrets = seal.NewRing([]byte(proto.NewAccessKey().Secret))
	k.local.Store(new(localAccess))
	s.chores.Go(s.watchSessions)
}

// SetAccess gives the node its own credentials, at its start and at each reload. Sessions
// that they no longer admit have ended when it returns.
func (s *Service) SetAccess(access proto.Access) {
	local := &localAccess{Access: access, byLogin: map[loginKey]*proto.LocalCredential{}}
	for i := range access.Credentials {
		c := &access.Credentials[i]
		if local.byLogin[keyOf(&c.Credential)] = c; c.Login == "" {
			local.hashedTokens = append(local.hashedTokens, c)
		}
	}
	s.keeper.local.Store(local)
	s.reviewSessions()
	wake.Poke(s.keeper.reloaded)
}

// Open reports whether clients need no credentials.
func (s *Service) Open() bool {
	local := s.keeper.local.Load()
	return !local.Required && len(local.Credentials) == 0 && !s.meta.Closed()
}

// RunAccess does what the node's settings ask of the cluster, until ctx ends: it creates their
// tenants, and seals the secrets of access keys anew when the cluster key has changed.
func (s *Service) RunAccess(ctx context.Context) {
	var provided *localAccess
	for complained := false; ctx.Err() == nil; {
		var err error
		changed := s.meta.Changed()
		if local := s.keeper.local.Load(); local != provided {
			if err = s.provideTenants(ctx, local.Tenants); err == nil {
				provided = local
			}
		}
		if err == nil {
			err = s.resealSecrets(ctx)
		}
		if code := proto.CodeOf(err); err != nil && code != proto.CodeUnavailable && !complained && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("cannot bring the cluster's tenants and keys into line with this node's settings")
		}
		complained = err != nil
		select {
		case <-s.keeper.reloaded:
			continue
		case <-time.After(choreRetry):
		case <-ctx.Done():
		}
		if err == nil { // only a change can bring new work
			select {
			case <-s.keeper.reloaded:
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

func (s *Service) provideTenants(ctx context.Context, tenants []proto.LocalTenant) error {
	for _, wanted := range tenants {
		record, err := s.provideTenant(ctx, wanted.Name)
		if err == nil && wanted.Limits != nil && record.Limits != *wanted.Limits {
			err = s.meta.ChangeTenant(ctx, wanted.Name, proto.TenantChange{Limits: wanted.Limits})
			s.auditOwn(wanted.Name, rules.ChangeTenant, wanted.Name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// provideTenant is for one that the node's settings name.
func (s *Service) provideTenant(ctx context.Context, name string) (*proto.Tenant, error) {
	record, err := s.FindTenant(ctx, name)
	if proto.CodeOf(err) != proto.CodeTenantNotFound {
		return record, err
	}
	fresh := proto.Tenant{Name: name, AccountID: proto.NewAccountID()}
	if wanted := s.keeper.local.Load().tenant(name); wanted != nil && wanted.Limits != nil {
		fresh.Limits = *wanted.Limits
	}
	if err = s.meta.CreateTenant(ctx, fresh); proto.CodeOf(err) != proto.CodeTenantExists {
		if s.auditOwn(name, rules.CreateTenant, name, err); err != nil {
			return nil, err
		}
	}
	return s.FindTenant(ctx, name)
}

func (l *localAccess) tenant(name string) *proto.LocalTenant {
	if i := slices.IndexFunc(l.Tenants, func(t proto.LocalTenant) bool { return t.Name == name }); i >= 0 {
		return &l.Tenants[i]
	}
	return nil
}

func (s *Service) watchSessions() {
	for {
		changed := s.meta.Changed()
		s.reviewSessions()
		select {
		case <-changed:
		case <-s.serving.Done():
			return
		}
	}
}

// reviewSessions ends those whose credential, or tenant, is not what it was.
func (s *Service) reviewSessions() {
	for _, a := range s.allAccounts() {
		for _, session := range a.refresh() {
			session.review()
		}
		s.forgetIfDeleted(a)
	}
}

func (s *Service) allAccounts() []*account {
	s.keeper.mu.Lock()
	defer s.keeper.mu.Unlock()
	return slices.Collect(maps.Values(s.keeper.accounts))
}

// review ends the session unless the same login would give the same identity now.
func (s *Session) review() {
	now, err := s.service.identify(s.proof)
	switch {
	case proto.CodeOf(err) == proto.CodeSuspended:
		s.end(err)
	case err != nil || !reflect.DeepEqual(now, s.admitted):
		s.end(errRevoked)
	}
}
