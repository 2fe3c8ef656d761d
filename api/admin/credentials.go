package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// defaultResponseTime is that of nats-server's allow_responses.
const defaultResponseTime = 2 * time.Minute

// Credentials manages those that the cluster stores.
type Credentials interface {
	Credentials(ctx context.Context, tenant string) ([]proto.Credential, error)
	// CreateCredential returns a secret only if it has made one up.
	CreateCredential(ctx context.Context, tenant string, wanted proto.NewCredential) (c proto.Credential, secret string, err error)
	RevokeCredential(ctx context.Context, tenant, name string) error
}

func whoAmI(c *call, _ none) (*schema.Identity, error) {
	who := c.session.Identity()
	return &schema.Identity{
		Tenant: who.Tenant, AccountID: who.AccountID, Credential: who.Name, Kind: string(who.Kind),
		Role: string(who.Rights.Role), Cluster: who.Rights.Cluster,
	}, nil
}

func listCredentials(c *call, _ none) (*schema.CredentialList, error) {
	tenant := c.r.PathValue("name")
	credentials, err := c.session.Credentials(c.ctx(), tenant)
	list := convert(credentials, func(stored proto.Credential) schema.Credential { return describeCredential(tenant, stored) })
	return &schema.CredentialList{Credentials: orEmpty(list)}, err
}

func createCredential(c *call, in schema.NewCredential) (*schema.Credential, error) {
	tenant := c.r.PathValue("name")
	created, secret, err := c.session.CreateCredential(c.ctx(), tenant, proto.NewCredential{
		Name: in.Name, Kind: cmp.Or(proto.CredentialKind(in.Kind), proto.KindToken), Password: in.Password, Identity: in.Identity,
		Rights: proto.Rights{Role: proto.Role(in.Role), Cluster: in.Cluster, Permissions: permissionsOf(in.Permissions)},
	})
	out := describeCredential(tenant, created)
	out.Secret = secret
	return &out, err
}

func revokeCredential(c *call, _ none) (*none, error) {
	return &none{}, c.session.RevokeCredential(c.ctx(), c.r.PathValue("name"), c.r.PathValue("credential"))
}

func permissionsOf(in *schema.Permissions) *proto.Permissions {
	if in == nil {
		return nil
	}
	p := &proto.Permissions{Publish: proto.SubjectRule(in.Publish), Subscribe: proto.SubjectRule(in.Subscribe)}
	if r := in.Responses; r != nil {
		p.Responses = &proto.Responses{Max: cmp.Or(r.Max, 1), Within: int64(cmp.Or(time.Duration(r.Within), defaultResponseTime))}
	}
	return p
}

func describeCredential(tenant string, c proto.Credential) schema.Credential {
	out := schema.Credential{
		Name: c.Name, Tenant: tenant, Kind: string(c.Kind), Role: string(c.Rights.Role), Cluster: c.Rights.Cluster, Created: timeOf(c.Created),
	}
	switch c.Kind {
	case proto.KindPassword:
		out.User = c.Login
	case proto.KindNKey, proto.KindCertificate:
		out.Identity = c.Login
	}
	if p := c.Rights.Permissions; p != nil {
		out.Permissions = &schema.Permissions{Publish: schema.SubjectRule(p.Publish), Subscribe: schema.SubjectRule(p.Subscribe)}
		if r := p.Responses; r != nil {
			out.Permissions.Responses = &schema.Responses{Max: r.Max, Within: schema.Duration(r.Within)}
		}
	}
	return out
}
