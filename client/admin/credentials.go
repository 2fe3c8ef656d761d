package admin

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// The roles. Each includes those before it.
const (
	RoleRead     = string(proto.RoleRead)
	RoleApp      = string(proto.RoleApp)
	RoleOperator = string(proto.RoleOperator)
	RoleAdmin    = string(proto.RoleAdmin)
)

// The kinds of credential.
const (
	CredentialToken       = string(proto.KindToken)
	CredentialPassword    = string(proto.KindPassword)
	CredentialNKey        = string(proto.KindNKey)
	CredentialCertificate = string(proto.KindCertificate)
)

type (
	// Identity is who a client has logged in as.
	Identity = schema.Identity
	// Credential lets a client log in to a tenant.
	Credential = schema.Credential
	// NewCredential needs a Name and a Role. By default it is a token.
	NewCredential = schema.NewCredential
	// Permissions limit the subjects of a NATS client. No other protocol takes a credential that has them.
	Permissions = schema.Permissions
	// SubjectRule admits what Allow matches, or everything if that is empty, but not what Deny matches.
	SubjectRule = schema.SubjectRule
	// Responses lets a client answer the requests that it receives.
	Responses = schema.Responses
)

// WhoAmI says what the client's credentials are worth.
func (c *Client) WhoAmI(ctx context.Context) (Identity, error) {
	return call[Identity](ctx, c, get("whoami"))
}

// Credentials lists those that the cluster stores for a tenant, without secrets.
func (c *Client) Credentials(ctx context.Context, tenant string) ([]Credential, error) {
	reply, err := call[schema.CredentialList](ctx, c, get("tenants", tenant, "credentials"))
	return reply.Credentials, err
}

// CreateCredential returns the only copy of a Secret that it made up. After ErrOutcomeUnknown
// the credential may exist with a secret that nobody has seen: revoke it, and create it again.
//
// The cluster's first credential closes it to guests, and so must be an admin's, with Cluster.
func (c *Client) CreateCredential(ctx context.Context, tenant string, wanted NewCredential) (Credential, error) {
	return call[Credential](ctx, c, post(actsEachTime, wanted, "tenants", tenant, "credentials"))
}

// RevokeCredential deletes one, and closes its connections.
func (c *Client) RevokeCredential(ctx context.Context, tenant, name string) error {
	return c.do(ctx, remove("tenants", tenant, "credentials", name))
}
