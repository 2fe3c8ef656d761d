package meta

import (
	"context"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// CreateTenant adds a tenant with its keys.
func (g *Group) CreateTenant(ctx context.Context, t proto.Tenant) error {
	_, err := g.write(ctx, state.Entry{CreateTenant: &state.CreateTenant{Tenant: t}})
	return err
}

// RestoreTenant is CreateTenant, but accepts a tenant that exists under the same account
// id. That one keeps the keys that it has, so a restore brings back none that was revoked.
func (g *Group) RestoreTenant(ctx context.Context, t proto.Tenant) error {
	_, err := g.write(ctx, state.Entry{CreateTenant: &state.CreateTenant{Tenant: t, Keep: true}})
	return err
}

// CheckRestoreTenant returns the refusal that RestoreTenant would meet in the local map.
func (g *Group) CheckRestoreTenant(t proto.Tenant) (err error) {
	g.machine.read(func(s *state.State) { err = s.CheckTenant(state.CreateTenant{Tenant: t, Keep: true}) })
	return err
}

// DeleteTenant removes a tenant, unless it has streams or exchanges.
func (g *Group) DeleteTenant(ctx context.Context, name string) error {
	_, err := g.write(ctx, state.Entry{DeleteTenant: &state.DeleteTenant{Name: name}})
	return err
}

// AddKey gives a tenant one more access key.
func (g *Group) AddKey(ctx context.Context, tenant string, key proto.AccessKey) error {
	_, err := g.write(ctx, state.Entry{AddKey: &state.AddKey{Tenant: tenant, Key: key}})
	return err
}

// RevokeKey takes an access key from a tenant.
func (g *Group) RevokeKey(ctx context.Context, tenant, id string) error {
	_, err := g.write(ctx, state.Entry{RevokeKey: &state.RevokeKey{Tenant: tenant, ID: id}})
	return err
}

// ResealKey replaces the sealed secret of an access key.
func (g *Group) ResealKey(ctx context.Context, tenant, id string, sealed []byte) error {
	_, err := g.write(ctx, state.Entry{ResealKey: &state.ResealKey{Tenant: tenant, ID: id, Sealed: sealed}})
	return err
}

// ChangeTenant changes a tenant's settings.
func (g *Group) ChangeTenant(ctx context.Context, name string, change proto.TenantChange) error {
	_, err := g.write(ctx, state.Entry{ChangeTenant: &state.ChangeTenant{Name: name, Change: change}})
	return err
}

// AddCredential gives a tenant one more credential. The first closes the cluster for good.
func (g *Group) AddCredential(ctx context.Context, tenant string, c proto.Credential) error {
	_, err := g.write(ctx, state.Entry{AddCredential: &state.AddCredential{Tenant: tenant, Credential: c}})
	return err
}

// Revocation says which credential goes, and on what terms.
type Revocation = state.RevokeCredential

// RevokeCredential takes a credential from a tenant.
func (g *Group) RevokeCredential(ctx context.Context, r Revocation) error {
	_, err := g.write(ctx, state.Entry{RevokeCredential: &r})
	return err
}

// Closed reports whether, by the local map, the cluster has ever had a credential.
func (g *Group) Closed() (closed bool) {
	g.machine.read(func(s *state.State) { closed = s.Closed() })
	return closed
}

// TenantByLogin returns the tenant that has such a credential from the local map, or nil.
func (g *Group) TenantByLogin(kind proto.CredentialKind, login string) (t *proto.Tenant) {
	g.machine.read(func(s *state.State) { t = s.TenantByLogin(kind, login) })
	return t
}

// Tenant returns the record of that name from the local map, or nil. The default tenant may have none.
func (g *Group) Tenant(name string) (t *proto.Tenant) {
	g.machine.read(func(s *state.State) { t = s.Tenant(name) })
	return t
}

// TenantByAccount returns the tenant with that account id from the local map, or nil.
func (g *Group) TenantByAccount(id string) (t *proto.Tenant) {
	g.machine.read(func(s *state.State) { t = s.TenantByAccount(id) })
	return t
}

// TenantByKey returns the tenant that has the access key from the local map, or nil.
func (g *Group) TenantByKey(id string) (t *proto.Tenant) {
	g.machine.read(func(s *state.State) { t = s.TenantByKey(id) })
	return t
}

// Tenants returns those of the local map, by name.
func (g *Group) Tenants() (tenants []*proto.Tenant) {
	g.machine.read(func(s *state.State) { tenants = s.Tenants() })
	return tenants
}

// within has e refused if the tenant is gone by its turn, so that nothing is left without an owner.
func within(tenant string, e state.Entry) state.Entry {
	if tenant != proto.DefaultTenant && tenant != proto.InternalTenant {
		e.Owner = tenant
	}
	return e
}
