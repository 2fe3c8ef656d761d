package cli

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func TestWhatTenantAndCredentialCommandsSend(t *testing.T) {
	const create = "POST /v1/tenants/$G/credentials "
	for line, want := range map[string]string{
		"tenant create T --max-storage 1KB --connection-bytes-out 2": `POST /v1/tenants {"name":"T","limits":{"storage_bytes":1024,"connection_rates":{"bytes_out":2}}}`,
		"tenant limits T --max-streams 0 --messages-in 5":            `PATCH /v1/tenants/T {"limits":{"streams":0,"rates":{"messages_in":5}}}`,
		"tenant limits --audit-data=false":                           `PATCH /v1/tenants/$G {"audit_data":false}`,
		"tenant limits T":                                            "",
		"tenant add-key --role read":                                 `POST /v1/tenants/$G/keys {"role":"read"}`,
		"tenant rm T --contents -y":                                  "DELETE /v1/tenants/T?contents=true ",
		"credential create C --role admin --cluster":                 create + `{"name":"C","role":"admin","cluster":true}`,
		"credential create C --role app --password-stdin":            create + `{"name":"C","kind":"password","role":"app","password":" pass word "}`,
		"credential create C --role app --publish-deny a,b --allow-responses": create +
			`{"name":"C","role":"app","permissions":{"publish":{"deny":["a,b"]},"responses":{}}}`,
	} {
		empty := []any{schema.Empty{}}
		m := newMock(t, script{
			"GET /v1/whoami": {schema.Identity{Tenant: "$G"}}, "POST /v1/tenants": empty, "PATCH /v1/tenants/$G": empty, "POST /v1/tenants/$G/keys": empty,
			"GET /v1/tenants/T": empty, "PATCH /v1/tenants/T": empty, "DELETE /v1/tenants/T": empty, "POST /v1/tenants/$G/credentials": empty,
		})
		m.typed = " pass word \r\n"
		if m.succeeds(line); strings.Join(m.changes(), ";") != want {
			t.Errorf("%s: sent %q", line, m.changes())
		}
	}
}

func TestAPasswordIsNotTypedInTheOpen(t *testing.T) {
	m := newMock(t, nil)
	m.terminal, m.typed = true, "password\n"
	m.fails("credential create C --role app --password-stdin", "would show the password")
}

func TestUsageSaysWhatIsMissing(t *testing.T) {
	used := proto.Usage{MessagesIn: 1234, MessagesRemoved: 2, LifetimeSeconds: 3}
	m := newMock(t, script{"GET /v1/tenants/T/usage": {schema.TenantUsage{SilentNodes: []string{"n3"}, TenantUsage: proto.TenantUsage{
		Tenant: "T", Usage: used, Incomplete: true, SilentStreams: []string{"S\x1b"}, Days: []proto.DayUsage{{Day: 1, Usage: used}},
	}}}})
	if notes := m.succeeds("tenant usage T", "1970-01-02", "1,234", "1.5s", "incomplete").stderr; !strings.Contains(notes, `S\x1b`) || !strings.Contains(notes, "n3") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestAnExportIsWholeOrNothing(t *testing.T) {
	const csv = "tenant,day\r\n'007,2030-01-02\r\n"
	m := newMock(t, script{"GET /v1/usage": {[]byte(csv), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "999")
		_, _ = w.Write([]byte(csv))
	}}})
	if got := m.succeeds("tenant usage --all --csv --to 2030-01-31").stdout; got != csv || m.requests[0] != "GET /v1/usage?format=csv&to=2030-01-31 " {
		t.Errorf("printed %q, after %q", got, m.requests)
	}
	if got := m.fails("tenant usage --all --csv", "no answer").stdout; got != "" {
		t.Errorf("printed %q", got)
	}
}

func auditMock(t *testing.T) *mock {
	return newMock(t, script{"GET /v1/audit": {
		admin.AuditPage{Next: 3, More: true, Records: []admin.AuditRecord{
			{Seq: 1, Action: "stream.create", Actor: "al", Target: "S", Outcome: "ok"},
			{Seq: 2, Action: "streamer.make", Actor: "bo", Target: "S/C", Outcome: "ok"},
		}},
		admin.AuditPage{Next: 4, Records: []admin.AuditRecord{{Seq: 3, Action: "stream.delete", Target: "Sx\x1b]0;title\a\u009b\n9", Outcome: "forbidden"}}},
		hangUp,
		admin.AuditPage{Next: 4},
		admin.AuditPage{Next: 5, Records: []admin.AuditRecord{{Seq: 4, Action: "login", Outcome: "unauthenticated"}}},
	}})
}

func TestAuditPagesAndFilters(t *testing.T) {
	for flags, want := range map[string]string{
		"": "123", "--action stream": "13", "--action stream.delete": "3", "--actor bo": "2", "--target S": "12", "--failed": "3",
		"--count 1": "1", "--follow --failed --count 2": "34",
	} {
		out, got := auditMock(t).succeeds("audit "+flags).stdout, ""
		for line := range strings.Lines(out) {
			got += line[:1]
		}
		if got != "S"+want || strings.ContainsAny(out, "\x1b\a\u009b") {
			t.Errorf("%s: printed %q", flags, out)
		}
	}
	m := auditMock(t)
	out := m.succeeds("audit --json --since 2030-01-02T03:04:05Z --tenant T").stdout
	const query = "limit=1000&since=2030-01-02T03%3A04%3A05Z&tenant=T "
	if strings.Count(out, "\n") != 3 || strings.Contains(out, "\u009b") || !slices.Equal(m.requests, []string{"GET /v1/audit?" + query, "GET /v1/audit?from=3&" + query}) {
		t.Errorf("printed %q, after %q", out, m.requests)
	}
}
