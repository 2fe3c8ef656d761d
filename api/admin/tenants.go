package admin

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// Tenants manages the tenants that operators create, and their access keys.
type Tenants interface {
	Tenants(ctx context.Context) ([]*proto.Tenant, error)
	FindTenant(ctx context.Context, name string) (*proto.Tenant, error)
	CreateTenant(ctx context.Context, name string, limits proto.TenantLimits) (proto.Account, error)
	DeleteTenant(ctx context.Context, name string) error
	CreateKey(ctx context.Context, tenant string, role proto.Role) (proto.Account, error)
	RevokeKey(ctx context.Context, tenant, accessKey string) error
}

// chooseTenant says that a tenant does not exist only when that is certain.
func (c *call) chooseTenant(config Config, name string) error {
	if c.tenant = config.Tenant(name); c.tenant != nil {
		return nil
	}
	if _, err := c.service.FindTenant(c.ctx(), name); err != nil {
		return err
	}
	if c.tenant = config.Tenant(name); c.tenant == nil {
		return proto.TenantNotFound(name)
	}
	return nil
}

func listTenants(c *call, _ none) (*schema.Tenants, error) {
	tenants, err := c.service.Tenants(c.ctx())
	return &schema.Tenants{Tenants: orEmpty(convert(tenants, describeTenant))}, err
}

func getTenant(c *call, _ none) (*schema.Tenant, error) {
	t, err := c.service.FindTenant(c.ctx(), c.r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return new(describeTenant(t)), nil
}

func createTenant(c *call, in schema.NewTenant) (*schema.Credentials, error) {
	return c.reveal(c.service.CreateTenant(c.ctx(), in.Name, proto.TenantLimits{}))
}

func deleteTenant(c *call, _ none) (*none, error) {
	return &none{}, c.service.DeleteTenant(c.ctx(), c.r.PathValue("name"))
}

func createKey(c *call, _ none) (*schema.Credentials, error) {
	return c.reveal(c.service.CreateKey(c.ctx(), c.r.PathValue("name"), ""))
}

func revokeKey(c *call, _ none) (*none, error) {
	return &none{}, c.service.RevokeKey(c.ctx(), c.r.PathValue("name"), c.r.PathValue("key"))
}

// reveal makes the only reply that has a key's secret.
func (c *call) reveal(a proto.Account, err error) (*schema.Credentials, error) {
	c.w.Header().Set("Cache-Control", "no-store")
	return &schema.Credentials{Name: a.Tenant, AccountID: a.ID, AccessKey: a.AccessKey, SecretKey: a.Secret}, err
}

func describeTenant(t *proto.Tenant) schema.Tenant {
	keys := convert(t.Keys, func(k proto.AccessKey) schema.AccessKey {
		return schema.AccessKey{AccessKey: k.ID, Created: timeOf(k.Created)}
	})
	return schema.Tenant{Name: t.Name, AccountID: t.AccountID, Created: timeOf(t.Created), Keys: orEmpty(keys)}
}
