package admin

import (
	"cmp"
	"context"
	"encoding/csv"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func (f *fake) Usage(_ context.Context, q proto.UsageQuery) (*proto.UsageReport, error) {
	used := proto.Usage{
		MessagesIn: 1, MessagesOut: 2, BytesIn: 3, BytesOut: 4, StreamsCreated: 5, QueuesCreated: 6,
		StoredBytes: 7, StoredByteSeconds: 8e21, MessagesRemoved: 9, LifetimeSeconds: 0.25,
	}
	tenant := proto.TenantUsage{
		Tenant: cmp.Or(q.Tenant, proto.DefaultTenant), AccountID: proto.DefaultAccountID, Usage: used,
		Days: []proto.DayUsage{{Day: q.From, Usage: used, Incomplete: true}},
	}
	return &proto.UsageReport{From: q.From, To: q.To, Tenants: []proto.TenantUsage{tenant}}, f.failures["Usage"]
}

func TestATenantsUsageHasItsTotalsAtTheTop(t *testing.T) {
	want(t, newFake().ask("GET /v1/tenants/acme/usage?from=2030-01-02&to=2030-01-03", ""), 200,
		`{"tenant":"acme","account_id":"000000000000","messages_in":1,"bytes_in":3,"messages_out":2,"bytes_out":4,`,
		`"days":[{"day":"2030-01-02","messages_in":1,`, `"from":"2030-01-02","to":"2030-01-03"}`)
}

func TestUsageAsCSV(t *testing.T) {
	f := newFake()
	w := f.ask("GET /v1/usage?format=csv&from=2030-01-02", "")
	wantHeader(t, w, "Content-Type", "text/csv")
	head, rows, _ := strings.Cut(w.Body.String(), "\r\n")
	if rows != "$G,'000000000000,2030-01-02,1,2,3,4,5,6,7,8000000000000000000000.000,9,0.250,true,false\r\n" {
		t.Errorf("the rows are %q", rows)
	}
	for field := range reflect.TypeFor[proto.Usage]().Fields() {
		if name := field.Tag.Get("json"); !slices.Contains(strings.Split(head, ","), name) {
			t.Errorf("%s is not a column", name)
		}
	}
	f.failures["Usage"] = errNoLeader
	want(t, f.ask("GET /v1/usage?format=csv", ""), 503, refusal(proto.CodeUnavailable))
}

func TestTextStaysTextInCSV(t *testing.T) {
	for mark, names := range map[string][]string{
		"": {"acme", "marketing2", "truest", "may", "a,\"b\"\nc"},
		"'": {
			"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "'a", `"=1"`, "＝1", "007", "1e5", "1.10", "2030-01-02",
			"TRUE", "false", "MARCH1", "sept-2", "Dec.31",
		},
	} {
		for _, name := range names {
			var out strings.Builder
			_ = writeUsage(&out, &proto.UsageReport{Tenants: []proto.TenantUsage{{Tenant: name, Days: make([]proto.DayUsage, 1)}}})
			if rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll(); err != nil || len(rows) != 2 || rows[1][0] != mark+name {
				t.Errorf("%q became %q, %v", name, rows, err)
			}
		}
	}
}
