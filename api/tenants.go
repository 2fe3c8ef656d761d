package api

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
)

var errDefaultTenant = proto.Errorf(proto.CodeBadRequest, "the default tenant %s always exists, and has no access keys", proto.DefaultTenant)

// Tenant returns nil if this node's map has no such tenant.
func (s *Service) Tenant(name string) *Tenant {
	if name != proto.DefaultTenant && s.meta.Tenant(name) == nil {
		return nil
	}
	return s.TenantOf(name)
}

// TenantOf is Tenant for a name that comes from a stream. It is never nil: a tenant
// that is gone has nothing, and can create nothing.
func (s *Service) TenantOf(name string) *Tenant { return &Tenant{service: s, name: name} }

// Account looks for an access key in this node's map.
func (s *Service) Account(accessKey string) (proto.Account, bool) {
	t := s.meta.TenantByKey(accessKey)
	if t == nil {
		return proto.Account{}, false
	}
	return accountOf(t, t.Keys[t.KeyIndex(accessKey)]), true
}

func accountOf(t *proto.Tenant, key proto.AccessKey) proto.Account {
	return proto.Account{Tenant: t.Name, ID: t.AccountID, AccessKey: key.ID, Secret: key.Secret}
}

// AccountFresh says that a key is unknown only when that is certain, since its requests
// may then be taken for the default tenant's. A node that has just started also catches
// up before it trusts a key, which may have been revoked while it was away.
func (s *Service) AccountFresh(ctx context.Context, accessKey string) (account proto.Account, known bool, err error) {
	if !proto.IsAccessKey(accessKey) {
		return account, false, nil
	}
	synced := s.meta.Synced()
	if account, known = s.Account(accessKey); known && synced {
		return account, true, nil
	}
	if err := s.meta.CatchUp(ctx); err != nil {
		return proto.Account{}, false, err
	}
	account, known = s.Account(accessKey)
	return account, known, nil
}

// HasAccountID reports whether, in this node's map, an operator's tenant has the id.
func (s *Service) HasAccountID(id string) bool { return s.meta.TenantByAccount(id) != nil }

// CreateTenant creates a tenant with one access key.
func (s *Service) CreateTenant(ctx context.Context, name string) (proto.Account, error) {
	if err := checkTenantName(name); err != nil {
		return proto.Account{}, err
	}
	t := proto.Tenant{Name: name, AccountID: proto.NewAccountID(), Keys: []proto.AccessKey{proto.NewAccessKey()}}
	if err := s.meta.CreateTenant(ctx, t); err != nil {
		return proto.Account{}, err
	}
	return accountOf(&t, t.Keys[0]), nil
}

// Tenants returns all but the default one, by name. They hold their secrets.
func (s *Service) Tenants(ctx context.Context) ([]*proto.Tenant, error) {
	if err := s.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	return s.meta.Tenants(), nil
}

// FindTenant returns one of Tenants.
func (s *Service) FindTenant(ctx context.Context, name string) (*proto.Tenant, error) {
	if name == proto.DefaultTenant {
		return nil, errDefaultTenant
	}
	if err := s.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	if t := s.meta.Tenant(name); t != nil {
		return t, nil
	}
	return nil, proto.TenantNotFound(name)
}

// DeleteTenant deletes a tenant and its keys, unless it has streams or exchanges.
func (s *Service) DeleteTenant(ctx context.Context, name string) error {
	if err := checkTenantName(name); err != nil {
		return err
	}
	return s.meta.DeleteTenant(ctx, name)
}

// CreateKey gives a tenant one more access key.
func (s *Service) CreateKey(ctx context.Context, tenant string) (proto.Account, error) {
	t, err := s.FindTenant(ctx, tenant)
	if err != nil {
		return proto.Account{}, err
	}
	key := proto.NewAccessKey()
	if err := s.meta.AddKey(ctx, tenant, key); err != nil {
		return proto.Account{}, err
	}
	return accountOf(t, key), nil
}

// RevokeKey takes an access key from a tenant. A node that is cut off from the meta
// group honours the key until it hears of this.
func (s *Service) RevokeKey(ctx context.Context, tenant, accessKey string) error {
	if err := checkTenantName(tenant); err != nil {
		return err
	}
	if !proto.IsAccessKey(accessKey) {
		accessKey = "" // it is nobody's, and may be a secret, which the log should not get
	}
	return s.meta.RevokeKey(ctx, tenant, accessKey)
}

func checkTenantName(name string) error {
	if name == proto.DefaultTenant {
		return errDefaultTenant
	}
	return proto.CheckTenantName(name)
}
