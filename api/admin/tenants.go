package admin

import (
	"cmp"
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// Tenants manages the tenants that operators create and their access keys, and says what they did.
type Tenants interface {
	Tenants(ctx context.Context) ([]*proto.Tenant, error)
	FindTenant(ctx context.Context, name string) (*proto.Tenant, error)
	CreateTenant(ctx context.Context, name string, limits proto.TenantLimits) (proto.Account, error)
	ChangeTenant(ctx context.Context, name string, change proto.TenantChange) error
	DeleteTenant(ctx context.Context, name string, contents bool) error
	CreateKey(ctx context.Context, tenant string, role proto.Role) (proto.Account, error)
	RevokeKey(ctx context.Context, tenant, accessKey string) error
	Usage(ctx context.Context, q proto.UsageQuery) (*proto.UsageReport, error)
	Audit(ctx context.Context, q proto.AuditQuery) (*proto.AuditPage, error)
}

func listTenants(c *call, _ none) (*schema.Tenants, error) {
	tenants, total, err := listPage(c, c.session.Tenants, func(t *proto.Tenant) string { return t.Name })
	return &schema.Tenants{Tenants: orEmpty(convert(tenants, describeTenant)), Total: total}, err
}

func getTenant(c *call, _ none) (*schema.Tenant, error) {
	t, err := c.session.FindTenant(c.ctx(), c.r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return new(describeTenant(t)), nil
}

func createTenant(c *call, in schema.NewTenant) (*schema.Credentials, error) {
	return reveal(c.session.CreateTenant(c.ctx(), in.Name, limitsOf(in.Limits)))
}

// patchTenant keeps every limit that the request does not name.
func patchTenant(c *call, in schema.TenantPatch) (*schema.Tenant, error) {
	return c.changeTenant(func(t *proto.Tenant) proto.TenantChange {
		change := proto.TenantChange{AuditData: in.AuditData}
		if in.Limits != nil {
			change.Were = new(t.Limits)
			overlay(&t.Limits, *in.Limits)
			change.Limits = &t.Limits
		}
		if in.AuditData != nil {
			t.AuditData = *in.AuditData
		}
		return change
	})
}

func suspendTenant(c *call, _ none) (*schema.Tenant, error) { return c.setSuspended(true) }

func resumeTenant(c *call, _ none) (*schema.Tenant, error) { return c.setSuspended(false) }

func (c *call) setSuspended(suspended bool) (*schema.Tenant, error) {
	return c.changeTenant(func(t *proto.Tenant) proto.TenantChange {
		t.Suspended = suspended
		return proto.TenantChange{Suspended: &suspended}
	})
}

// changeTenant has edit make a change in a copy of the path's tenant, which is then the reply.
// To read the tenant again could fail as if nothing had been done.
func (c *call) changeTenant(edit func(*proto.Tenant) proto.TenantChange) (*schema.Tenant, error) {
	found, err := c.session.FindTenant(c.ctx(), c.r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	t := *found
	err = c.session.ChangeTenant(c.ctx(), t.Name, edit(&t))
	return new(describeTenant(&t)), err
}

func deleteTenant(c *call, _ none) (*none, error) {
	contents, err := parseBool("contents", c.query.Get("contents"), false)
	if err != nil {
		return nil, err
	}
	return &none{}, c.session.DeleteTenant(c.ctx(), c.r.PathValue("name"), contents)
}

func createKey(c *call, in schema.NewAccessKey) (*schema.Credentials, error) {
	return reveal(c.session.CreateKey(c.ctx(), c.r.PathValue("name"), proto.Role(in.Role)))
}

func revokeKey(c *call, _ none) (*none, error) {
	return &none{}, c.session.RevokeKey(c.ctx(), c.r.PathValue("name"), c.r.PathValue("key"))
}

// reveal makes the only reply that has a key's secret.
func reveal(a proto.Account, err error) (*schema.Credentials, error) {
	return &schema.Credentials{Name: a.Tenant, AccountID: a.ID, AccessKey: a.AccessKey, SecretKey: a.Secret}, err
}

func describeTenant(t *proto.Tenant) schema.Tenant {
	keys := convert(t.Keys, func(k proto.AccessKey) schema.AccessKey {
		return schema.AccessKey{AccessKey: k.ID, Role: string(cmp.Or(k.Role, proto.RoleOperator)), Created: timeOf(k.Created)}
	})
	return schema.Tenant{
		Name: t.Name, AccountID: t.AccountID, Created: timeOf(t.Created), Keys: orEmpty(keys),
		Suspended: t.Suspended, AuditData: t.AuditData, Limits: describeLimits(t.Limits),
	}
}

func limitsOf(l schema.Limits) proto.TenantLimits {
	return proto.TenantLimits{
		StorageBytes: l.StorageBytes, Streams: l.Streams, Consumers: l.Consumers, Exchanges: l.Exchanges, Bindings: l.Bindings,
		Connections: l.Connections, Rates: proto.Traffic(l.Rates), ConnectionRates: proto.Traffic(l.ConnectionRates),
	}
}

func describeLimits(l proto.TenantLimits) schema.Limits {
	return schema.Limits{
		StorageBytes: l.StorageBytes, Streams: l.Streams, Consumers: l.Consumers, Exchanges: l.Exchanges, Bindings: l.Bindings,
		Connections: l.Connections, Rates: schema.Rates(l.Rates), ConnectionRates: schema.Rates(l.ConnectionRates),
	}
}
