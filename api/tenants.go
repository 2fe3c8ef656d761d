package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

var errDefaultTenant = proto.Errorf(proto.CodeBadRequest, "the default tenant %s always exists", proto.DefaultTenant)

// Tenant returns nil if this node's map has no such tenant.
func (s *Service) Tenant(name string) *Tenant {
	if name != proto.DefaultTenant && s.meta.Tenant(name) == nil {
		return nil
	}
	return s.TenantOf(name)
}

// TenantOf is Tenant for a name that comes from a stream. It is never nil: a tenant
// that is gone has nothing, and can create nothing.
func (s *Service) TenantOf(name string) *Tenant {
	return &Tenant{service: s, name: name, account: s.accountOf(name)}
}

func revealKey(t *proto.Tenant, key proto.AccessKey) proto.Account {
	return proto.Account{Tenant: t.Name, ID: t.AccountID, AccessKey: key.ID, Secret: key.Secret}
}

// HasAccountID reports whether, in this node's map, an operator's tenant has the id.
func (s *Service) HasAccountID(id string) bool {
	return id != proto.DefaultAccountID && s.meta.TenantByAccount(id) != nil
}

// CreateTenant creates a tenant with one access key.
func (s *Service) CreateTenant(ctx context.Context, name string, limits proto.TenantLimits) (proto.Account, error) {
	if err := checkTenantName(name); err != nil {
		return proto.Account{}, err
	}
	t := &proto.Tenant{Name: name, AccountID: proto.NewAccountID(), Keys: []proto.AccessKey{proto.NewAccessKey()}, Limits: limits}
	sealed, err := convertKeys(t, s.sealKey)
	if err == nil {
		err = s.meta.CreateTenant(ctx, *sealed)
	}
	if err != nil {
		return proto.Account{}, err
	}
	return revealKey(t, t.Keys[0]), nil
}

// Tenants returns all but the default one, by name.
func (s *Service) Tenants(ctx context.Context) ([]*proto.Tenant, error) {
	if err := s.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.meta.Tenants(), func(t *proto.Tenant) bool { return t.Name == proto.DefaultTenant }), nil
}

// FindTenant returns the default tenant, or one of Tenants.
func (s *Service) FindTenant(ctx context.Context, name string) (*proto.Tenant, error) {
	if err := s.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	if t := s.record(name); t != nil && t != systemRecord {
		return t, nil
	}
	return nil, proto.TenantNotFound(name)
}

// ChangeTenant changes a tenant's settings.
func (s *Service) ChangeTenant(ctx context.Context, name string, change proto.TenantChange) error {
	if _, err := s.FindTenant(ctx, name); err != nil {
		return err
	}
	err := s.meta.ChangeTenant(ctx, name, change)
	s.reviewSessions()
	return err
}

// DeleteTenant deletes a tenant and its credentials, unless it has streams or exchanges.
func (s *Service) DeleteTenant(ctx context.Context, name string) error {
	if err := s.checkDeletable(name); err != nil {
		return err
	}
	return s.meta.DeleteTenant(ctx, name)
}

func (s *Service) checkDeletable(tenant string) error {
	if err := checkTenantName(tenant); err != nil || s.keeper.local.Load().tenant(tenant) == nil {
		return err
	}
	return proto.Errorf(proto.CodeConflict, "this node's settings name tenant %q, and would create it again; take it out of them first", tenant)
}

// emptyTenant suspends it first, so that its clients create nothing more.
func (s *Service) emptyTenant(ctx context.Context, name string) error {
	if err := s.checkDeletable(name); err != nil {
		return err
	}
	if err := s.ChangeTenant(ctx, name, proto.TenantChange{Suspended: new(true)}); err != nil {
		return err
	}
	t := s.TenantOf(name)
	for _, a := range s.meta.Streams(name) {
		if err := t.DeleteStream(ctx, a.Config.Name); err != nil && proto.CodeOf(err) != proto.CodeStreamNotFound {
			return err
		}
	}
	for _, e := range s.meta.Exchanges(name) {
		if err := t.DeleteExchange(ctx, e.Name); err != nil && proto.CodeOf(err) != proto.CodeExchangeNotFound {
			return err
		}
	}
	return nil
}

// CreateKey gives a tenant one more access key. Without a role, it is an operator's.
func (s *Service) CreateKey(ctx context.Context, tenant string, role proto.Role) (proto.Account, error) {
	t, err := s.FindTenant(ctx, tenant)
	if err = cmp.Or(cmp.Or(role, proto.RoleOperator).Validate(), err); err != nil {
		return proto.Account{}, err
	}
	key := proto.NewAccessKey()
	key.Role = role
	sealed, err := s.sealKey(key)
	if err == nil {
		err = s.meta.AddKey(ctx, tenant, sealed)
	}
	if err != nil {
		return proto.Account{}, err
	}
	return revealKey(t, key), nil
}

// RevokeKey takes an access key from a tenant. A node that is cut off from the meta
// group honours the key until it hears of this.
func (s *Service) RevokeKey(ctx context.Context, tenant, accessKey string) error {
	if _, err := s.FindTenant(ctx, tenant); err != nil {
		return err
	}
	return s.meta.RevokeKey(ctx, tenant, accessKey)
}

func checkTenantName(name string) error {
	if name == proto.DefaultTenant {
		return errDefaultTenant
	}
	return proto.CheckTenantName(name)
}
