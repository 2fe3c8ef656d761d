package admin

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

var (
	acme        = &proto.Tenant{Name: "acme", AccountID: "123456789012", Created: 1e9, Keys: []proto.AccessKey{{ID: "KEY", Secret: "SECRET", Created: 2e9}}}
	acmeAccount = proto.Account{Tenant: "acme", ID: "123456789012", AccessKey: "KEY", Secret: "SECRET"}
)

func (f *fake) Tenants(context.Context) ([]*proto.Tenant, error) {
	return []*proto.Tenant{acme}, f.failures["Tenants"]
}

func (f *fake) FindTenant(context.Context, string) (*proto.Tenant, error) {
	return acme, f.failures["FindTenant"]
}

func (f *fake) CreateTenant(_ context.Context, name string, _ proto.TenantLimits) (proto.Account, error) {
	return acmeAccount, f.note("CreateTenant", name)
}

func (f *fake) DeleteTenant(_ context.Context, name string) error {
	return f.note("DeleteTenant", name)
}

func (f *fake) CreateKey(_ context.Context, tenant string, _ proto.Role) (proto.Account, error) {
	return acmeAccount, f.note("CreateKey", tenant)
}

func (f *fake) RevokeKey(_ context.Context, tenant, key string) error {
	return f.note("RevokeKey", tenant, key)
}

func TestOnlyANewKeyShowsItsSecret(t *testing.T) {
	const (
		credentials = `{"name":"acme","account_id":"123456789012","access_key":"KEY","secret_key":"SECRET"}`
		tenant      = `{"name":"acme","account_id":"123456789012","created":"1970-01-01T00:00:01Z","keys":[{"access_key":"KEY","created":"1970-01-01T00:00:02Z"}]}`
	)
	for _, c := range []struct{ request, body, call, reply string }{
		{"POST /v1/tenants", `{"name":"acme"}`, "CreateTenant acme", credentials},
		{"POST /v1/tenants/acme/keys", "", "CreateKey acme", credentials},
		{"GET /v1/tenants", "", "", `{"tenants":[` + tenant + `]}`},
		{"GET /v1/tenants/acme", "", "", tenant},
		{"DELETE /v1/tenants/acme/keys/KEY", "", "RevokeKey acme KEY", "{}"},
		{"DELETE /v1/tenants/acme", "", "DeleteTenant acme", "{}"},
	} {
		f := newFake()
		w := f.ask(c.request, c.body)
		if reply := strings.TrimSpace(w.Body.String()); w.Code != http.StatusOK || reply != c.reply || strings.Join(f.calls, ";") != c.call {
			t.Errorf("%s: %d %s after %q", c.request, w.Code, reply, f.calls)
		}
	}
}

func TestANodeThatCannotCatchUpCallsNoTenantMissing(t *testing.T) {
	f := newFake()
	f.failures["FindTenant"] = proto.Errorf(proto.CodeUnavailable, "no leader")
	if w := f.ask("GET /v1/streams?tenant=new", ""); w.Code != http.StatusServiceUnavailable {
		t.Errorf("%d %s", w.Code, w.Body)
	}
}
