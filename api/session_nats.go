package api

import (
	"context"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// Observer returns the node's own session in a tenant, which can look at everything and change
// nothing. A survey is allowed by its client's session on one node, and the others answer it
// with this. It is never revoked, and needs no Close.
func (s *Service) Observer(tenant string) *Session {
	v := &visit{service: s, proof: proof{door: proto.DoorMonitor}, valid: context.Background()}
	session := v.actingOn(tenant)
	v.admitted.Identity = proto.Identity{
		Tenant: tenant, AccountID: session.account.record.Load().AccountID, Rights: proto.Rights{Role: proto.RoleRead, Cluster: true},
	}
	return session
}

// OnRevoked runs f on a goroutine of its own once Revoked closes, unless stop comes first.
func (s *Session) OnRevoked(f func()) (stop func() bool) { return context.AfterFunc(s.valid, f) }

// Disclose shows subscribers a request that the cluster itself serves. The request is neither
// counted nor held up. So that it is no way round the role or the rates, the copies count as
// messages out, and there are none while those are over their limit.
func (s *Session) Disclose(m *proto.CoreMessage) (matched bool) {
	if !s.May(rules.Publish) || s.account.debt(outward) > 0 {
		return false
	}
	m.Posted = true
	return s.tenant.Broadcast(m)
}

// Holdings returns every tenant's streams by this node's map, and so needs no quorum.
func (s *Session) Holdings() (map[string][]*proto.Assignment, error) {
	return look(s, rules.Monitor, "", func() (map[string][]*proto.Assignment, error) {
		meta := s.service.meta
		held := map[string][]*proto.Assignment{proto.DefaultTenant: meta.Streams(proto.DefaultTenant)}
		for _, t := range meta.Tenants() {
			held[t.Name] = meta.Streams(t.Name)
		}
		return held, nil
	})
}
