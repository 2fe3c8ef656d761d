package api

import (
	"context"
	"slices"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
)

const secretPurpose = "access key "

// SetSecretKeys gives the keys that protect the secrets of access keys: the first seals, and all
// open. Every node needs the same. Until it is called, a secret opens only in this process.
func (s *Service) SetSecretKeys(keys ...[]byte) {
	s.keeper.secrets.Rotate(keys...)
	wake.Poke(s.keeper.reloaded)
}

// sealKey returns an access key as the cluster stores it.
func (s *Service) sealKey(key proto.AccessKey) (_ proto.AccessKey, err error) {
	key.Sealed, err = s.keeper.secrets.Box(secretPurpose+key.ID, []byte(key.Secret))
	key.Secret = ""
	return key, err
}

func (s *Service) openKey(key proto.AccessKey) (proto.AccessKey, error) {
	if key.Sealed == nil {
		return key, nil
	}
	secret, err := s.keeper.secrets.Unbox(secretPurpose+key.ID, key.Sealed)
	if err != nil {
		return key, proto.Errorf(proto.CodeInternal, "the secret of access key %s needs the cluster key that it was stored under: %v", key.ID, err)
	}
	key.Secret, key.Sealed = string(secret), nil
	return key, nil
}

// convertKeys returns a copy of the tenant, with each access key sealed or opened.
func convertKeys(t *proto.Tenant, convert func(proto.AccessKey) (proto.AccessKey, error)) (_ *proto.Tenant, err error) {
	converted := *t
	converted.Keys = slices.Clone(t.Keys)
	for i, key := range t.Keys {
		if converted.Keys[i], err = convert(key); err != nil {
			return nil, err
		}
	}
	return &converted, nil
}

// secretOf returns nothing for a key that has just been revoked.
func (s *Service) secretOf(id string) (string, error) {
	t := s.meta.TenantByKey(id)
	if t == nil {
		return "", nil
	}
	key, err := s.openKey(t.Keys[t.KeyIndex(id)])
	return key.Secret, err
}

// resealSecrets is the meta leader's alone, since nodes differ on the first key while it is being changed.
func (s *Service) resealSecrets(ctx context.Context) (failure error) {
	if leader, _ := s.meta.Leader(); leader != s.mesh.Self() {
		return nil
	}
	for t, stale := range s.staleSecrets {
		key, err := s.openKey(stale)
		if err == nil {
			key, err = s.sealKey(key)
		}
		if err != nil {
			failure = err
		} else if err = s.meta.ResealKey(ctx, t.Name, key.ID, key.Sealed); err != nil {
			return err
		}
	}
	return failure
}

// staleSecrets yields the access keys that are not sealed with this node's first key.
func (s *Service) staleSecrets(yield func(*proto.Tenant, proto.AccessKey) bool) {
	current := s.keeper.secrets.Current()
	for _, t := range s.meta.Tenants() {
		for _, key := range t.Keys {
			if seal.KeyOfBox(key.Sealed) != current && !yield(t, key) {
				return
			}
		}
	}
}

// StaleSecrets counts the access keys that still need an earlier cluster key.
func (s *Service) StaleSecrets() (n int) {
	for range s.staleSecrets {
		n++
	}
	return n
}
