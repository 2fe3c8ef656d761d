package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// CreateTenant adds a tenant with its keys. What has no time of creation gets the entry's.
type CreateTenant struct {
	Tenant proto.Tenant `cbor:"1,keyasint"`
	// Keep accepts a tenant that exists under the same account id, and leaves it as it is.
	// It replaces one that is only a placeholder.
	Keep bool `cbor:"2,keyasint,omitempty"`
}

// DeleteTenant removes a tenant that has no streams and no exchanges.
type DeleteTenant struct {
	Name string `cbor:"1,keyasint"`
}

// AddKey gives a tenant one more access key.
type AddKey struct {
	Tenant string          `cbor:"1,keyasint"`
	Key    proto.AccessKey `cbor:"2,keyasint"`
}

// RevokeKey takes an access key from a tenant.
type RevokeKey struct {
	Tenant string `cbor:"1,keyasint"`
	ID     string `cbor:"2,keyasint"`
}

// ChangeTenant changes a tenant's settings.
type ChangeTenant struct {
	Name   string             `cbor:"1,keyasint"`
	Change proto.TenantChange `cbor:"2,keyasint"`
}

// ResealKey replaces the sealed secret of an access key, if the tenant still has that key.
type ResealKey struct {
	Tenant string `cbor:"1,keyasint"`
	ID     string `cbor:"2,keyasint"`
	Sealed []byte `cbor:"3,keyasint"`
}

// maxTenantBytes lets a restore put a whole tenant into one entry.
const maxTenantBytes = 192 << 10

// registry holds every tenant, but the default one only once something is set in it.
type registry struct {
	byName, byAccount, byKey map[string]*proto.Tenant
	byLogin                  map[login]*proto.Tenant
	// closed is set by the first credential, and outlasts it: to revoke one must never let everybody in.
	closed bool
}

func newRegistry() registry {
	return registry{byName: map[string]*proto.Tenant{}, byAccount: map[string]*proto.Tenant{}, byKey: map[string]*proto.Tenant{}, byLogin: map[login]*proto.Tenant{}}
}

func (r *registry) insert(t *proto.Tenant) {
	r.byName[t.Name], r.byAccount[t.AccountID] = t, t
	for _, key := range t.Keys {
		r.byKey[key.ID] = t
	}
	for _, c := range t.Credentials {
		r.byLogin[login{c.Kind, c.Login}], r.closed = t, true
	}
}

func (r *registry) remove(t *proto.Tenant) {
	delete(r.byName, t.Name)
	delete(r.byAccount, t.AccountID)
	for _, key := range t.Keys {
		delete(r.byKey, key.ID)
	}
	for _, c := range t.Credentials {
		delete(r.byLogin, login{c.Kind, c.Login})
	}
}

// Tenant returns nil for a name that no operator has created.
func (s *State) Tenant(name string) *proto.Tenant { return s.registry.byName[name] }

// TenantByAccount returns the tenant with that account id, or nil.
func (s *State) TenantByAccount(id string) *proto.Tenant { return s.registry.byAccount[id] }

// TenantByKey returns the tenant that has the access key, or nil.
func (s *State) TenantByKey(id string) *proto.Tenant { return s.registry.byKey[id] }

// Tenants returns those that have a record, by name.
func (s *State) Tenants() (tenants []*proto.Tenant) {
	for _, name := range slices.Sorted(maps.Keys(s.registry.byName)) {
		tenants = append(tenants, s.Tenant(name))
	}
	return tenants
}

// CheckTenant returns the refusal that op would meet, but for the limits of the map.
func (s *State) CheckTenant(op CreateTenant) error {
	switch old := s.Tenant(op.Tenant.Name); {
	case old == nil || s.replaces(op, old):
		return s.checkTenant(&op.Tenant)
	case !op.Keep:
		return proto.Errorf(proto.CodeTenantExists, "tenant %q exists", old.Name)
	case old.AccountID != op.Tenant.AccountID:
		return proto.Errorf(proto.CodeTenantExists, "tenant %q exists with account id %s, and not %s", old.Name, old.AccountID, op.Tenant.AccountID)
	}
	return nil
}

// replaces reports whether a restore takes the place of a record that holds nothing, such
// as a node's settings make in a new cluster. The same tenant stays, or revoked keys would
// return. The default one cannot be told by its id, so it gives way until the cluster closes.
func (s *State) replaces(op CreateTenant, old *proto.Tenant) bool {
	unused := !old.Suspended && len(old.Keys)+len(old.Credentials)+len(s.Streams(old.Name))+len(s.routers[old.Name]) == 0
	return op.Keep && unused && (old.AccountID != op.Tenant.AccountID || old.Name == proto.DefaultTenant && !s.registry.closed)
}

// checkTenant checks t on its own, and against the tenants of other names.
func (s *State) checkTenant(t *proto.Tenant) error {
	if err := t.Validate(); err != nil {
		return err
	}
	if rival := s.TenantByAccount(t.AccountID); rival != nil && rival.Name != t.Name {
		return proto.Errorf(proto.CodeConflict, "account id %s belongs to tenant %q", t.AccountID, rival.Name)
	}
	for _, key := range t.Keys {
		if rival := s.TenantByKey(key.ID); rival != nil && rival.Name != t.Name {
			return proto.Errorf(proto.CodeConflict, "access key %s belongs to tenant %q", key.ID, rival.Name)
		}
	}
	for _, c := range t.Credentials {
		if rival := s.TenantByLogin(c.Kind, c.Login); rival != nil && rival.Name != t.Name {
			return proto.Errorf(proto.CodeConflict, "the identity of credential %q cannot be used", c.Name)
		}
	}
	if len(marshal(t)) > maxTenantBytes {
		return proto.Errorf(proto.CodeLimit, "the credentials of tenant %q would pass their limit of %d KiB", t.Name, maxTenantBytes>>10)
	}
	return nil
}

func (op *CreateTenant) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Tenant(op.Tenant.Name)
	if err := s.CheckTenant(*op); err != nil || old != nil && !s.replaces(*op, old) {
		return nil, err
	}
	t := op.Tenant
	if t.Created == 0 && t.Name != proto.DefaultTenant {
		t.Created, t.Keys = at.time, slices.Clone(t.Keys)
		for i := range t.Keys {
			t.Keys[i].Created = at.time
		}
	}
	return nil, s.replaceTenant(old, &t, at)
}

func (op *DeleteTenant) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Tenant(op.Name)
	if old == nil || op.Name == proto.DefaultTenant {
		return nil, proto.TenantNotFound(op.Name)
	}
	if streams, exchanges := len(s.Streams(op.Name)), len(s.routers[op.Name]); streams+exchanges > 0 {
		return nil, proto.Errorf(proto.CodeConflict, "tenant %q is not empty (streams and queues: %d, exchanges: %d); delete those first", op.Name, streams, exchanges)
	}
	s.tombstones = slices.DeleteFunc(s.tombstones, func(t tombstone) bool { return t.Tenant == op.Name })
	return nil, s.replaceTenant(old, nil, at)
}

func (op *ChangeTenant) apply(s *State, at stamp) (*proto.Assignment, error) {
	return nil, s.editTenant(op.Name, at, func(t *proto.Tenant) error {
		if were := op.Change.Were; were != nil && *were != t.Limits {
			return proto.Errorf(proto.CodeConflict, "another change to the limits of tenant %q got in between; try again", t.Name)
		}
		t.Suspended = *cmp.Or(op.Change.Suspended, &t.Suspended)
		t.AuditData = *cmp.Or(op.Change.AuditData, &t.AuditData)
		t.Limits = *cmp.Or(op.Change.Limits, &t.Limits)
		return nil
	})
}

func (op *AddKey) apply(s *State, at stamp) (*proto.Assignment, error) {
	return nil, s.editTenant(op.Tenant, at, func(t *proto.Tenant) error {
		key := op.Key
		key.Created = at.time
		t.Keys = append(t.Keys, key)
		return nil
	})
}

func (op *RevokeKey) apply(s *State, at stamp) (*proto.Assignment, error) {
	return nil, s.editKey(op.Tenant, op.ID, at, func(t *proto.Tenant, i int) { t.Keys = slices.Concat(t.Keys[:i], t.Keys[i+1:]) })
}

func (op *ResealKey) apply(s *State, at stamp) (*proto.Assignment, error) {
	return nil, s.editKey(op.Tenant, op.ID, at, func(t *proto.Tenant, i int) { t.Keys[i].Secret, t.Keys[i].Sealed = "", op.Sealed })
}

func (s *State) editKey(tenant, id string, at stamp, edit func(t *proto.Tenant, i int)) error {
	return s.editTenant(tenant, at, func(t *proto.Tenant) error {
		i := t.KeyIndex(id)
		if i < 0 {
			// The id is not repeated, in case it is a secret that was given by mistake.
			return proto.Errorf(proto.CodeKeyNotFound, "tenant %q has no such access key", tenant)
		}
		edit(t, i)
		return nil
	})
}

// editTenant gives edit a copy of the tenant, and keeps that if it is valid.
func (s *State) editTenant(name string, at stamp, edit func(*proto.Tenant) error) error {
	old := s.Tenant(name)
	if old == nil && name != proto.DefaultTenant {
		return proto.TenantNotFound(name)
	}
	t := *cmp.Or(old, proto.BareDefaultTenant())
	t.Keys, t.Credentials = slices.Clone(t.Keys), slices.Clone(t.Credentials)
	if err := edit(&t); err != nil {
		return err
	}
	if err := s.checkTenant(&t); err != nil {
		return err
	}
	return s.replaceTenant(old, &t, at)
}

// replaceTenant takes nil for a tenant that comes, or goes.
func (s *State) replaceTenant(old, next *proto.Tenant, at stamp) error {
	if err := s.claim("", tenantUsage(next).minus(tenantUsage(old))); err != nil {
		return err
	}
	if old != nil {
		s.registry.remove(old)
	}
	if next != nil {
		s.registry.insert(next)
	}
	s.revision = at.index
	return nil
}
