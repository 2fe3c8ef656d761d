package state

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func keyNumber(n int) proto.AccessKey {
	return proto.AccessKey{ID: "FLOT" + strings.Repeat(string(rune('A'+n)), 16), Secret: strings.Repeat("s", 40)}
}

func addTenant(name string, account, key int) Entry {
	t := proto.Tenant{Name: name, AccountID: fmt.Sprintf("%012d", account), Keys: []proto.AccessKey{keyNumber(key)}}
	return Entry{CreateTenant: &CreateTenant{Tenant: t}}
}

func addKey(tenant string, key int) Entry {
	return Entry{AddKey: &AddKey{Tenant: tenant, Key: keyNumber(key)}}
}

func revokeKey(tenant string, key int) Entry {
	return Entry{RevokeKey: &RevokeKey{Tenant: tenant, ID: keyNumber(key).ID}}
}

// reloaded returns the state as its snapshot keeps it.
func reloaded(t *testing.T, s *State) *State {
	t.Helper()
	restored, err := Restore(s.Snapshot().Encode())
	if err != nil || !bytes.Equal(image(restored), image(s)) || restored.usage != s.usage {
		t.Fatalf("the snapshot does not keep the map: %v", err)
	}
	return restored
}

func TestTenantsShareNothing(t *testing.T) {
	s := threePeers()
	mustApply(t, s, addTenant("t", 1, 1))
	mustApply(t, s, addTenant("u", 2, 2))
	s = reloaded(t, s)
	keep := func(e *Entry) { e.CreateTenant.Keep = true }
	before := image(s)
	wantRefusal(t, s, addTenant("t", 1, 1), proto.CodeTenantExists, `"t"`)
	wantRefusal(t, s, with(addTenant("t", 3, 3), keep), proto.CodeTenantExists, "with account id 000000000001")
	wantRefusal(t, s, addTenant("v", 1, 3), proto.CodeConflict, "account id")
	wantRefusal(t, s, addTenant("v", 3, 1), proto.CodeConflict, "access key")
	wantRefusal(t, s, addTenant("v", 0, 3), proto.CodeBadRequest, "all zero only")
	wantRefusal(t, s, addTenant(proto.DefaultTenant, 3, 3), proto.CodeBadRequest, "all zero only")
	wantRefusal(t, s, addKey("t", 2), proto.CodeConflict, `tenant "u"`)
	wantRefusal(t, s, addKey("t", 1), proto.CodeBadRequest, "repeated")
	wantRefusal(t, s, revokeKey("t", 2), proto.CodeKeyNotFound, `"t"`)
	mustApply(t, s, with(addTenant("t", 1, 3), keep))
	if !bytes.Equal(image(s), before) {
		t.Error("the map changed")
	}
}

func TestARestoreReplacesOnlyAPlaceholder(t *testing.T) {
	s := threePeers()
	keep := func(e *Entry) { e.CreateTenant.Keep = true }
	mustApply(t, s, addTenant("t", 1, 1))
	mustApply(t, s, revokeKey("t", 1))
	if mustApply(t, s, with(addTenant("t", 1, 1), keep)); s.TenantByKey(keyNumber(1).ID) != nil {
		t.Error("a revoked key came back")
	}
	wantRefusal(t, s, addTenant("t", 2, 2), proto.CodeTenantExists, `"t"`)
	mustApply(t, s, with(addTenant("t", 2, 2), keep))
	if s.TenantByAccount("000000000001") != nil || s.TenantByKey(keyNumber(2).ID) != s.Tenant("t") {
		t.Errorf("the tenant is %+v", s.Tenant("t"))
	}
}

func TestKeysComeAndGoWithinTheirLimit(t *testing.T) {
	s := threePeers()
	mustApply(t, s, addTenant("t", 1, 0))
	first := s.Tenant("t")
	for n := 1; n < proto.MaxTenantKeys; n++ {
		mustApply(t, s, addKey("t", n))
	}
	wantRefusal(t, s, addKey("t", proto.MaxTenantKeys), proto.CodeLimit, "16 access keys")
	mustApply(t, s, revokeKey("t", 0))
	for _, s := range []*State{s, reloaded(t, s)} {
		if s.TenantByKey(keyNumber(0).ID) != nil || s.TenantByKey(keyNumber(1).ID) != s.Tenant("t") || s.TenantByAccount(first.AccountID) != s.Tenant("t") {
			t.Errorf("the indexes do not follow %+v", s.Tenant("t"))
		}
	}
	if len(first.Keys) != 1 || !reflect.DeepEqual(first.Keys[0], keyNumber(0)) {
		t.Errorf("a shared tenant became %+v", first)
	}
	s.usage.tenants = proto.MaxTenants
	wantRefusal(t, s, addTenant("u", 2, 20), proto.CodeLimit, "10000 tenants")
}

func TestNothingOutlivesItsTenant(t *testing.T) {
	s, remove := threePeers(), Entry{DeleteTenant: &DeleteTenant{Name: "t"}}
	owned := func(e *Entry) { e.Owner = "t" }
	mustApply(t, s, addTenant("t", 1, 1))
	mustApply(t, s, with(declareLeased("q", 0, 0), owned))
	wantRefusal(t, s, remove, proto.CodeConflict, "queues: 1")
	mustApply(t, s, drop("t", "q"))
	mustApply(t, s, exchange("t", "e", proto.Topic))
	wantRefusal(t, s, remove, proto.CodeConflict, "exchanges: 1")
	mustApply(t, s, dropExchange("t", "e"))
	mustApply(t, s, remove)
	wantRefusal(t, s, with(create("t", "late"), owned), proto.CodeTenantNotFound, `"t"`)
	if s.usage != (usage{}) || len(s.registry.byKey)+len(s.registry.byAccount)+len(s.tombstones) > 0 {
		t.Errorf("left: %+v, %+v, %+v", s.usage, s.registry, s.tombstones)
	}
}
