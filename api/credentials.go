package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/nats-io/nkeys"

	"github.com/flotillamq/flotilla/meta"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// tokenPrefix lets a scanner find one that has leaked.
	tokenPrefix      = "flt_"
	minPasswordBytes = 8
	maxPasswordBytes = 1024
)

func (s *Service) createCredential(ctx context.Context, tenant string, wanted proto.NewCredential) (proto.Credential, string, error) {
	if _, err := s.FindTenant(ctx, tenant); err != nil {
		return proto.Credential{}, "", err
	}
	c, secret, err := s.mint(ctx, tenant, wanted)
	if err == nil {
		err = c.Validate(tenant)
	}
	switch {
	case err != nil:
	case !s.meta.Closed() && !c.AdministersCluster() && !s.hasLocalAdmin():
		err = proto.Errorf(proto.CodeUnsafe, "the first credential closes the cluster to clients without one, so it must be an administrator's: "+
			"a token, password or certificate of the default tenant, with the role admin over the cluster")
	case s.keeper.local.Load().byLogin[keyOf(&c)] != nil:
		err = proto.Errorf(proto.CodeConflict, "the identity of credential %q cannot be used", c.Name)
	default:
		err = s.meta.AddCredential(ctx, tenant, c)
	}
	if err != nil {
		return proto.Credential{}, "", err
	}
	if t := s.meta.TenantByLogin(c.Kind, c.Login); t != nil && t.CredentialIndex(c.Name) >= 0 {
		c = t.Credentials[t.CredentialIndex(c.Name)] // with its time
	}
	return withoutHash(c), secret, nil
}

func (s *Service) mint(ctx context.Context, tenant string, wanted proto.NewCredential) (c proto.Credential, secret string, err error) {
	c = proto.Credential{Name: wanted.Name, Kind: wanted.Kind, Login: wanted.Identity, Rights: wanted.Rights}
	switch isPublic := c.Kind == proto.KindNKey || c.Kind == proto.KindCertificate; {
	case wanted.Identity != "" && !isPublic:
		err = proto.Errorf(proto.CodeBadRequest, "only an nkey or a certificate takes an identity")
	case wanted.Password != "" && (c.Kind != proto.KindPassword || len(wanted.Password) < minPasswordBytes || len(wanted.Password) > maxPasswordBytes):
		err = proto.Errorf(proto.CodeBadRequest, "a password needs the kind password, and %d to %d bytes", minPasswordBytes, maxPasswordBytes)
	case c.Kind == proto.KindPassword:
		if wanted.Password == "" {
			secret = rand.Text()
		}
		c.Login = proto.UserName(tenant, c.Name)
		c.Hash, err = s.keeper.passwords.Hash(ctx, cmp.Or(wanted.Password, secret))
	case c.Kind == proto.KindToken:
		secret = tokenPrefix + rand.Text()
		c.Login = proto.TokenLogin(secret)
	case c.Kind == proto.KindNKey && c.Login == "":
		c.Login, secret, err = newNKey()
	case c.Kind == proto.KindNKey && !nkeys.IsValidPublicUserKey(c.Login):
		err = proto.Errorf(proto.CodeBadRequest, "the identity is not a user's public nkey, which starts with U")
	}
	return c, secret, err
}

func newNKey() (public, seed string, err error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return "", "", err
	}
	secret, err := pair.Seed()
	if err != nil {
		return "", "", err
	}
	public, err = pair.PublicKey()
	return public, string(secret), err
}

func withoutHash(c proto.Credential) proto.Credential {
	if c.Hash = ""; c.Kind == proto.KindToken {
		c.Login = ""
	}
	return c
}

func (s *Service) hasLocalAdmin() bool {
	return slices.ContainsFunc(s.keeper.local.Load().Credentials, proto.LocalCredential.AdministersCluster)
}

func (s *Service) revokeCredential(ctx context.Context, tenant, name string, cluster bool) error {
	t, err := s.FindTenant(ctx, tenant)
	if err != nil {
		return err
	}
	if t.CredentialIndex(name) < 0 {
		name = "" // it may be a secret, which the meta log should not get
	}
	return s.meta.RevokeCredential(ctx, meta.Revocation{Tenant: tenant, Name: name, Cluster: cluster, KeepAdmin: !s.hasLocalAdmin()})
}
