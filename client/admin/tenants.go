package admin

import (
	"context"
	"net/http"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// DefaultTenant always exists. It has the cluster's administrators, and an open cluster's guests.
const DefaultTenant = proto.DefaultTenant

type (
	// Tenant owns streams, queues and exchanges that no other can reach. Config.Tenant
	// has a client act on them.
	Tenant = schema.Tenant
	// NewTenant has a tenant's Name, and any Limits.
	NewTenant = schema.NewTenant
	// Limits are a tenant's quotas and rate limits, over all nodes.
	Limits = schema.Limits
	// Rates are amounts of traffic each second.
	Rates = schema.Rates
	// TenantPatch changes those of a tenant's settings that are not nil.
	TenantPatch = schema.TenantPatch
	// LimitsPatch changes those of a tenant's limits that are not nil. Zero lifts one.
	LimitsPatch = schema.LimitsPatch
	// RatesPatch is part of a LimitsPatch.
	RatesPatch = schema.RatesPatch
	// AccessKeyOptions can give a key another Role than RoleOperator.
	AccessKeyOptions = schema.NewAccessKey
	// AccessKey is one of a tenant's, without its secret.
	AccessKey = schema.AccessKey
	// Credentials are a new access key, for SQS clients. Its SecretKey cannot be read again.
	Credentials = schema.Credentials
)

// DeleteTenantOptions say how far a deletion goes.
type DeleteTenantOptions struct {
	// Contents suspends the tenant, and deletes its streams, queues and exchanges first.
	Contents bool
}

// Tenants lists all but the default one, by name.
func (c *Client) Tenants(ctx context.Context, options ListOptions) (TenantList, error) {
	return call[TenantList](ctx, c, options.request("tenants"))
}

// Tenant describes a tenant and its keys.
func (c *Client) Tenant(ctx context.Context, name string) (Tenant, error) {
	return call[Tenant](ctx, c, get("tenants", name))
}

// CreateTenant creates a tenant with one access key. After ErrOutcomeUnknown it may exist
// with a key whose secret nobody has seen: revoke that one, and create another.
func (c *Client) CreateTenant(ctx context.Context, tenant NewTenant) (Credentials, error) {
	return call[Credentials](ctx, c, post(actsEachTime, tenant, "tenants"))
}

// UpdateTenant changes some of a tenant's settings. Of two concurrent changes of limits, one may be lost.
func (c *Client) UpdateTenant(ctx context.Context, name string, patch TenantPatch) (Tenant, error) {
	return call[Tenant](ctx, c, request{method: http.MethodPatch, route: []string{"tenants", name}, effect: actsOnce, json: patch})
}

// SuspendTenant drops and refuses a tenant's clients, and keeps its data.
func (c *Client) SuspendTenant(ctx context.Context, name string) (Tenant, error) {
	return call[Tenant](ctx, c, post(actsOnce, nil, "tenants", name, "suspend"))
}

// ResumeTenant undoes SuspendTenant.
func (c *Client) ResumeTenant(ctx context.Context, name string) (Tenant, error) {
	return call[Tenant](ctx, c, post(actsOnce, nil, "tenants", name, "resume"))
}

// DeleteTenant deletes a tenant, its keys and its credentials. Without Contents, it fails with
// CodeConflict while the tenant has streams, queues or exchanges. With it, it lasts as long
// as deleting those takes.
func (c *Client) DeleteTenant(ctx context.Context, name string, options DeleteTenantOptions) error {
	r := remove("tenants", name)
	if options.Contents {
		r = r.with("contents", "true")
		r.unbounded = true
	}
	return c.do(ctx, r)
}

// CreateAccessKey gives a tenant one more.
func (c *Client) CreateAccessKey(ctx context.Context, tenant string, options AccessKeyOptions) (Credentials, error) {
	return call[Credentials](ctx, c, post(actsEachTime, options, "tenants", tenant, "keys"))
}

// RevokeAccessKey takes one from a tenant, for good.
func (c *Client) RevokeAccessKey(ctx context.Context, tenant, accessKey string) error {
	return c.do(ctx, remove("tenants", tenant, "keys", accessKey))
}
