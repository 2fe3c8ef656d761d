package admin

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

var (
	acme = &proto.Tenant{
		Name: "acme", AccountID: "123456789012", Created: 1e9, Keys: []proto.AccessKey{{ID: "KEY", Secret: "SECRET", Created: 2e9}},
		Limits: proto.TenantLimits{Streams: 5, Rates: proto.Traffic{MessagesIn: 10, BytesIn: 99}},
	}
	acmeAccount = proto.Account{Tenant: "acme", ID: "123456789012", AccessKey: "KEY", Secret: "SECRET"}
)

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func (f *fake) Tenants(context.Context) ([]*proto.Tenant, error) {
	return []*proto.Tenant{acme}, f.failures["Tenants"]
}

func (f *fake) FindTenant(context.Context, string) (*proto.Tenant, error) {
	return acme, f.failures["FindTenant"]
}

func (f *fake) CreateTenant(_ context.Context, name string, limits proto.TenantLimits) (proto.Account, error) {
	return acmeAccount, f.note("CreateTenant", name, asJSON(limits))
}

func (f *fake) ChangeTenant(_ context.Context, name string, change proto.TenantChange) error {
	return f.note("ChangeTenant", name, asJSON(change))
}

func (f *fake) DeleteTenant(_ context.Context, name string, contents bool) error {
	return f.note("DeleteTenant", name, contents)
}

func (f *fake) CreateKey(_ context.Context, tenant string, role proto.Role) (proto.Account, error) {
	return acmeAccount, f.note("CreateKey", tenant, role)
}

func (f *fake) RevokeKey(_ context.Context, tenant, key string) error {
	return f.note("RevokeKey", tenant, key)
}

func (f *fake) Credentials(context.Context, string) ([]proto.Credential, error) {
	return []proto.Credential{
		{Name: "t", Kind: proto.KindToken, Login: "DIGEST", Rights: proto.Rights{Role: proto.RoleRead}},
		{Name: "n", Kind: proto.KindNKey, Login: "UKEY", Rights: proto.Rights{Role: proto.RoleApp}},
	}, nil
}

func (f *fake) CreateCredential(_ context.Context, tenant string, wanted proto.NewCredential) (proto.Credential, string, error) {
	c := proto.Credential{Name: wanted.Name, Kind: wanted.Kind, Login: proto.UserName(tenant, wanted.Name), Hash: "HASH", Rights: wanted.Rights}
	return c, "SECRET", f.note("CreateCredential", tenant, wanted.Kind, wanted.Password)
}

func (f *fake) RevokeCredential(_ context.Context, tenant, name string) error {
	return f.note("RevokeCredential", tenant, name)
}

func (f *fake) Audit(_ context.Context, q proto.AuditQuery) (*proto.AuditPage, error) {
	return &proto.AuditPage{Records: []proto.AuditRecord{}, Next: 7}, f.note("Audit", q.Tenant, q.From, q.Since.Year(), q.Limit)
}

func TestTenantsAndTheirCredentials(t *testing.T) {
	const (
		key    = `{"name":"acme","account_id":"123456789012","access_key":"KEY","secret_key":"SECRET"}`
		head   = `{"name":"acme","account_id":"123456789012","created":"1970-01-01T00:00:01Z","keys":[{"access_key":"KEY","role":"operator","created":"1970-01-01T00:00:02Z"}],`
		limits = `"limits":{"streams":5,"rates":{"messages_in":10,"bytes_in":99}}}`
		tenant = head + `"suspended":false,"audit_data":false,` + limits
		merged = `"limits":{"consumers":2,"rates":{"messages_in":10,"bytes_in":1}}}`
		create = "POST /v1/tenants/acme/credentials"
	)
	for _, c := range []struct{ request, body, call, reply string }{
		{"POST /v1/tenants", `{"name":"acme","limits":{"rates":{"bytes_out":3}}}`, `CreateTenant acme {"rates":{"bytes_out":3}}`, key},
		{"POST /v1/tenants/acme/keys", "", "CreateKey acme", key},
		{"POST /v1/tenants/$G/keys", `{"role":"read"}`, "CreateKey $G read", key},
		{"GET /v1/tenants", "", "", `{"tenants":[` + tenant + `],"total":1}`},
		{"PATCH /v1/tenants/acme", `{"limits":{"streams":0,"consumers":2,"rates":{"bytes_in":1}}}`, "ChangeTenant acme {" + strings.TrimSuffix(merged, "}") + `,"were"` + strings.TrimPrefix(limits, `"limits"`),
			head + `"suspended":false,"audit_data":false,` + merged},
		{"PATCH /v1/tenants/acme", `{"audit_data":true}`, `ChangeTenant acme {"audit_data":true}`, head + `"suspended":false,"audit_data":true,` + limits},
		{"POST /v1/tenants/acme/suspend", "", `ChangeTenant acme {"suspended":true}`, head + `"suspended":true,"audit_data":false,` + limits},
		{"POST /v1/tenants/acme/resume", "", `ChangeTenant acme {"suspended":false}`, tenant},
		{"GET /v1/tenants/acme", "", "", tenant},
		{"DELETE /v1/tenants/acme/keys/KEY", "", "RevokeKey acme KEY", "{}"},
		{"DELETE /v1/tenants/acme", "", "DeleteTenant acme false", "{}"},
		{"DELETE /v1/tenants/acme?contents=true", "", "DeleteTenant acme true", "{}"},

		{create, `{"name":"ci","role":"app"}`, "CreateCredential acme token",
			`{"name":"ci","tenant":"acme","kind":"token","role":"app","cluster":false,"secret":"SECRET"}`},
		{create, `{"name":"al","kind":"password","password":"pw","role":"app","permissions":{"publish":{"deny":["a.>"]},"responses":{}}}`, "CreateCredential acme password pw",
			`{"name":"al","tenant":"acme","kind":"password","role":"app","cluster":false,` +
				`"permissions":{"publish":{"deny":["a.>"]},"responses":{"max":1,"within":"2m0s"}},"user":"al+acme","secret":"SECRET"}`},
		{"GET /v1/tenants/acme/credentials", "", "", `{"credentials":[{"name":"t","tenant":"acme","kind":"token","role":"read","cluster":false},` +
			`{"name":"n","tenant":"acme","kind":"nkey","role":"app","cluster":false,"identity":"UKEY"}]}`},
		{"DELETE /v1/tenants/acme/credentials/ci", "", "RevokeCredential acme ci", "{}"},

		{"GET /v1/audit?from=3", "", "Audit  3 1 100", `{"records":[],"next":7,"more":false}`},
		{"GET /v1/audit?tenant=gone&since=2030-01-02T03:04:05Z&limit=5", "", "Audit gone 0 2030 5", `{"records":[],"next":7,"more":false}`},
	} {
		f := newFake()
		w := f.ask(c.request, c.body)
		if reply := strings.TrimSpace(w.Body.String()); w.Code != 200 || reply != c.reply || strings.Join(f.calls, ";") != c.call {
			t.Errorf("%s: %d %s after %q", c.request, w.Code, reply, f.calls)
		}
		wantHeader(t, w, "Cache-Control", "no-store")
	}
}

func TestBadRequestsAboutTenants(t *testing.T) {
	for _, c := range []struct{ request, body, cause string }{
		{"PATCH /v1/tenants/acme", `{"limits":{"rates":{"bytes":1}}}`, `unknown field \"limits.rates.bytes`},
		{"PATCH /v1/tenants/acme", `{"limits":{"streams":-1}}`, `limits.streams\" must be a whole number`},
		{"DELETE /v1/tenants/acme?contents=all", "", "contents must be"},
		{"GET /v1/audit?since=yesterday", "", "since must be"},
		{"GET /v1/audit?since=9999-01-01T00:00:00Z", "", "since must be"},
		{"GET /v1/audit?limit=0", "", "limit must be"},
		{"GET /v1/usage?format=xls", "", "format must be"},
		{"GET /v1/usage?to=today&format=csv", "", "to: "},
		{"GET /v1/tenants/acme/usage?from=2030-02-01&to=2030-01-31", "", "cannot be after"},
	} {
		f := newFake()
		want(t, f.ask(c.request, c.body), 400, c.cause)
		f.wantCalls(t)
	}
}
