package admin

import (
	"context"

	"github.com/flotillamq/flotilla/proto/schema"
)

type (
	// Tenant owns streams, queues and exchanges that no other can reach. Config.Tenant
	// has a client act on them.
	Tenant = schema.Tenant
	// AccessKey is one of a tenant's, without its secret.
	AccessKey = schema.AccessKey
	// Credentials are a new access key, for SQS clients. Its SecretKey cannot be read again.
	Credentials = schema.Credentials
)

// Tenants lists all but the default one, by name.
func (c *Client) Tenants(ctx context.Context) ([]Tenant, error) {
	reply, err := call[schema.Tenants](ctx, c, get("tenants"))
	return reply.Tenants, err
}

// Tenant describes a tenant and its keys.
func (c *Client) Tenant(ctx context.Context, name string) (Tenant, error) {
	return call[Tenant](ctx, c, get("tenants", name))
}

// CreateTenant creates a tenant with one access key. After ErrOutcomeUnknown it may exist
// with a key whose secret nobody has seen: revoke that one, and create another.
func (c *Client) CreateTenant(ctx context.Context, name string) (Credentials, error) {
	return call[Credentials](ctx, c, post(actsEachTime, schema.NewTenant{Name: name}, "tenants"))
}

// DeleteTenant deletes a tenant and its keys. It fails with CodeConflict while the
// tenant has streams, queues or exchanges.
func (c *Client) DeleteTenant(ctx context.Context, name string) error {
	return c.do(ctx, remove("tenants", name))
}

// CreateAccessKey gives a tenant one more.
func (c *Client) CreateAccessKey(ctx context.Context, tenant string) (Credentials, error) {
	return call[Credentials](ctx, c, post(actsEachTime, nil, "tenants", tenant, "keys"))
}

// RevokeAccessKey takes one from a tenant, for good.
func (c *Client) RevokeAccessKey(ctx context.Context, tenant, accessKey string) error {
	return c.do(ctx, remove("tenants", tenant, "keys", accessKey))
}
