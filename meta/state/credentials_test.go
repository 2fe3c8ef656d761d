package state

import (
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func addNKey(tenant, name, public string) Entry {
	c := proto.Credential{Name: name, Kind: proto.KindNKey, Login: public, Rights: proto.Rights{Role: proto.RoleApp}}
	return Entry{AddCredential: &AddCredential{Tenant: tenant, Credential: c}}
}

func TestCredentialsAreUniqueAndCloseTheClusterForGood(t *testing.T) {
	s := New()
	mustApply(t, s, addTenant("t", 1, 1))
	if s.Closed() {
		t.Error("an access key closed the cluster")
	}
	mustApply(t, s, addNKey(proto.DefaultTenant, "a", "UA"))
	s = reloaded(t, s)
	wantRefusal(t, s, addNKey(proto.DefaultTenant, "a", "UB"), proto.CodeCredentialExists, `"a"`)
	wantRefusal(t, s, addNKey("t", "b", "UA"), proto.CodeConflict, "cannot be used")
	wantRefusal(t, s, addNKey("gone", "b", "UB"), proto.CodeTenantNotFound, `"gone"`)
	wantRefusal(t, s, with(addNKey("t", "b", "UB"), func(e *Entry) { e.AddCredential.Credential.Rights.Cluster = true }), proto.CodeBadRequest, "default tenant")
	wantRefusal(t, s, Entry{ChangeTenant: &ChangeTenant{Name: proto.DefaultTenant, Change: proto.TenantChange{Suspended: new(true)}}}, proto.CodeBadRequest, "suspended")

	mustApply(t, s, Entry{RevokeCredential: &RevokeCredential{Tenant: proto.DefaultTenant, Name: "a"}})
	if s = reloaded(t, s); !s.Closed() || s.TenantByLogin(proto.KindNKey, "UA") != nil {
		t.Error("the cluster is open again, or still knows the credential")
	}
}

func TestAQuotaCountsWhatASnapshotHeld(t *testing.T) {
	s := New()
	declare := func(tenant, name string) Entry {
		return Entry{DeclareExchange: &DeclareExchange{Tenant: tenant, Name: name, Kind: proto.Topic}}
	}
	mustApply(t, s, addTenant("t", 1, 1))
	mustApply(t, s, Entry{ChangeTenant: &ChangeTenant{Name: "t", Change: proto.TenantChange{Limits: &proto.TenantLimits{Exchanges: 1}}}})
	stale := proto.TenantChange{Limits: &proto.TenantLimits{Streams: 1}, Were: &proto.TenantLimits{}}
	wantRefusal(t, s, Entry{ChangeTenant: &ChangeTenant{Name: "t", Change: stale}}, proto.CodeConflict, "in between")
	mustApply(t, s, declare(proto.DefaultTenant, "x"))
	mustApply(t, s, declare("t", "x"))
	s = reloaded(t, s)
	wantRefusal(t, s, declare("t", "y"), proto.CodeOverQuota, "1 exchanges")
	mustApply(t, s, Entry{DeleteExchange: &DeleteExchange{Tenant: "t", Name: "x"}})
	mustApply(t, s, declare("t", "y"))
}
