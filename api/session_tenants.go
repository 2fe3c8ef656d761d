package api

import (
	"context"
	"slices"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// Tenants is Service.Tenants, without secrets or credentials.
func (s *Session) Tenants(ctx context.Context) ([]*proto.Tenant, error) {
	tenants, err := look(s, rules.Monitor, "", func() ([]*proto.Tenant, error) { return s.service.Tenants(ctx) })
	for i, t := range tenants {
		tenants[i] = s.shown(t)
	}
	return tenants, err
}

// FindTenant is Service.FindTenant, without secrets or credentials.
func (s *Session) FindTenant(ctx context.Context, name string) (*proto.Tenant, error) {
	t, err := s.findTenant(ctx, rules.ViewTenant, name)
	if err != nil {
		return nil, err
	}
	return s.shown(t), nil
}

func (s *Session) findTenant(ctx context.Context, action proto.Action, name string) (*proto.Tenant, error) {
	if err := s.allowOn(name, action, name); err != nil {
		return nil, err
	}
	return s.service.FindTenant(ctx, name)
}

// shown has the ids of the access keys only for those who manage them.
func (s *Session) shown(t *proto.Tenant) *proto.Tenant {
	shown := *t
	shown.Keys, shown.Credentials = nil, nil
	if s.May(rules.ListCredentials) {
		for _, key := range t.Keys {
			shown.Keys = append(shown.Keys, proto.AccessKey{ID: key.ID, Created: key.Created, Role: key.Role})
		}
	}
	return &shown
}

// CreateTenant is Service.CreateTenant.
func (s *Session) CreateTenant(ctx context.Context, name string, limits proto.TenantLimits) (account proto.Account, err error) {
	err = s.changeOn(name, rules.CreateTenant, name, func() (err error) {
		account, err = s.service.CreateTenant(ctx, name, limits)
		return err
	})
	return account, err
}

// ChangeTenant suspends or resumes a tenant, or sets its limits or what is audited.
func (s *Session) ChangeTenant(ctx context.Context, name string, c proto.TenantChange) error {
	action := rules.ChangeTenant
	if c.Suspended != nil && *c.Suspended {
		action = rules.SuspendTenant
	} else if c.Suspended != nil {
		action = rules.ResumeTenant
	}
	return s.changeOn(name, action, name, func() error { return s.service.ChangeTenant(ctx, name, c) })
}

// DeleteTenant is Service.DeleteTenant. With contents, it first deletes the tenant's streams and exchanges.
func (s *Session) DeleteTenant(ctx context.Context, name string, contents bool) error {
	return s.changeOn(name, rules.DeleteTenant, name, func() error {
		if contents {
			if err := s.service.emptyTenant(ctx, name); err != nil {
				return err
			}
		}
		return s.service.DeleteTenant(ctx, name)
	})
}

// CreateKey is Service.CreateKey.
func (s *Session) CreateKey(ctx context.Context, tenant string, role proto.Role) (proto.Account, error) {
	if err := s.allowOn(tenant, rules.CreateCredential, ""); err != nil {
		return proto.Account{}, err
	}
	account, err := s.service.CreateKey(ctx, tenant, role)
	s.record(tenant, nil, rules.CreateCredential, account.AccessKey, err)
	return account, err
}

// RevokeKey is Service.RevokeKey.
func (s *Session) RevokeKey(ctx context.Context, tenant, accessKey string) error {
	if !proto.IsAccessKey(accessKey) {
		accessKey = "" // it is nobody's, and may be a secret, which no log should get
	}
	return s.changeOn(tenant, rules.RevokeCredential, accessKey, func() error { return s.service.RevokeKey(ctx, tenant, accessKey) })
}

// Credentials lists a tenant's, without hashes. Those with rights over the cluster are
// there only for a client that has such rights.
func (s *Session) Credentials(ctx context.Context, tenant string) ([]proto.Credential, error) {
	t, err := s.findTenant(ctx, rules.ListCredentials, tenant)
	if err != nil {
		return nil, err
	}
	listed := slices.DeleteFunc(slices.Clone(t.Credentials), func(c proto.Credential) bool { return c.Rights.Cluster && !s.May(rules.GrantWidely) })
	for i := range listed {
		listed[i] = withoutHash(listed[i])
	}
	return listed, nil
}

// CreateCredential returns the credential, and the password, token or nkey seed if it made one up.
// That is not kept. The cluster's first credential closes it, and so must be an administrator's.
func (s *Session) CreateCredential(ctx context.Context, tenant string, wanted proto.NewCredential) (c proto.Credential, secret string, err error) {
	if wanted.Rights.Cluster || wanted.Kind == proto.KindCertificate {
		if err := s.allow(rules.GrantWidely, wanted.Name); err != nil {
			return c, "", err
		}
	}
	err = s.changeOn(tenant, rules.CreateCredential, wanted.Name, func() (err error) {
		c, secret, err = s.service.createCredential(ctx, tenant, wanted)
		return err
	})
	return c, secret, err
}

// RevokeCredential ends the credential's sessions, on each node as that hears of it.
func (s *Session) RevokeCredential(ctx context.Context, tenant, name string) error {
	target := name
	if t := s.service.record(tenant); t == nil || t.CredentialIndex(name) < 0 {
		target = "" // it may be a secret that was given by mistake
	}
	return s.changeOn(tenant, rules.RevokeCredential, target, func() error {
		return s.service.revokeCredential(ctx, tenant, name, s.May(rules.GrantWidely))
	})
}
