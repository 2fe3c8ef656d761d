package state

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// AddCredential gives a tenant one more credential.
type AddCredential struct {
	Tenant     string           `cbor:"1,keyasint"`
	Credential proto.Credential `cbor:"2,keyasint"`
}

// RevokeCredential takes a credential from a tenant.
type RevokeCredential struct {
	Tenant string `cbor:"1,keyasint"`
	Name   string `cbor:"2,keyasint"`
	// Cluster must be set to revoke one that has rights over the cluster.
	Cluster bool `cbor:"3,keyasint,omitempty"`
	// KeepAdmin refuses to revoke the last that can administer the cluster.
	KeepAdmin bool `cbor:"4,keyasint,omitempty"`
}

type login struct {
	kind proto.CredentialKind
	text string
}

// TenantByLogin returns the tenant that has such a credential, or nil.
func (s *State) TenantByLogin(kind proto.CredentialKind, text string) *proto.Tenant {
	return s.registry.byLogin[login{kind, text}]
}

// Closed reports whether the cluster has ever had a credential. Access keys do not count.
func (s *State) Closed() bool { return s.registry.closed }

func (op *AddCredential) apply(s *State, at stamp) (*proto.Assignment, error) {
	return nil, s.editTenant(op.Tenant, at, func(t *proto.Tenant) error {
		c := op.Credential
		c.Created = at.time
		t.Credentials = append(t.Credentials, c)
		return nil
	})
}

func (op *RevokeCredential) apply(s *State, at stamp) (*proto.Assignment, error) {
	return nil, s.editTenant(op.Tenant, at, func(t *proto.Tenant) error {
		i := t.CredentialIndex(op.Name)
		if i < 0 || t.Credentials[i].Rights.Cluster && !op.Cluster {
			return proto.Errorf(proto.CodeCredentialNotFound, "tenant %q has no such credential", op.Tenant)
		}
		revoked := t.Credentials[i]
		t.Credentials = slices.Concat(t.Credentials[:i], t.Credentials[i+1:])
		if op.KeepAdmin && revoked.AdministersCluster() && !slices.ContainsFunc(t.Credentials, proto.Credential.AdministersCluster) {
			return proto.Errorf(proto.CodeUnsafe, "%q is the cluster's last administrator: create another first", op.Name)
		}
		return nil
	})
}
