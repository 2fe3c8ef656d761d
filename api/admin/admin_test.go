package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// fake is a node whose default tenant has one stream, ORDERS.
type fake struct {
	cluster                      proto.ClusterInfo
	notReady, infoErr, verifyErr error
	verified                     int
}

func (f *fake) Cluster() proto.ClusterInfo { return f.cluster }
func (f *fake) Ready() error               { return f.notReady }

func (f *fake) StreamInfo(_ context.Context, name string, _ proto.InfoOptions) (*proto.StreamInfo, error) {
	if name != "ORDERS" {
		return nil, proto.StreamNotFound(name)
	}
	return &proto.StreamInfo{
		Config: proto.StreamConfig{Name: name, Subjects: []string{"orders.>"}},
		State:  proto.StreamState{Messages: 2, Bytes: 90, FirstSeq: 4, LastSeq: 5, Consumers: 1},
		Group: proto.GroupInfo{Leader: "n1", Replicas: []proto.ReplicaInfo{
			{Node: "a", Name: "n1", Leader: true, Online: true, Current: true},
			{Node: "b", Name: "n2", Lag: 7},
		}},
	}, f.infoErr
}

func (f *fake) Verify(context.Context, string) (*proto.Verification, error) {
	f.verified++
	return &proto.Verification{Index: 9, Replicas: []proto.ReplicaHash{{Node: "n1", Hash: "ab"}, {Node: "n2", Error: "down"}}}, f.verifyErr
}

func (f *fake) tenant(name string) Tenant {
	if name != proto.DefaultTenant {
		return nil
	}
	return f
}

// ask sends a request such as "GET /livez". Headers come in pairs.
func (f *fake) ask(routes Routes, request string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	NewHandler(Config{Service: f, Tenant: f.tenant}, routes).ServeHTTP(w, r)
	return w
}

// want checks a reply's status, and how its JSON starts.
func want(t *testing.T, w *httptest.ResponseRecorder, status int, body string) {
	t.Helper()
	if w.Code != status || !strings.HasPrefix(w.Body.String(), body) || w.Header().Get("Content-Type") != "application/json" {
		t.Errorf("got  %d %s %v\nwant %d %s", w.Code, w.Body, w.Header(), status, body)
	}
}

func wantHeader(t *testing.T, w *httptest.ResponseRecorder, name, value string) {
	t.Helper()
	if got := w.Header().Get(name); got != value {
		t.Errorf("%s is %q, want %q", name, got, value)
	}
}

func refusal(code proto.Code) string { return fmt.Sprintf(`{"error":{"code":%q,"message":"`, code) }

func TestProbes(t *testing.T) {
	f := &fake{}
	want(t, f.ask(Probes, "GET /readyz"), 200, `{"status":"ready"}`)
	f.notReady = errors.New("no quorum")
	want(t, f.ask(Probes, "GET /readyz"), 503, `{"error":{"code":"not_ready","message":"no quorum"}}`)
	want(t, f.ask(Probes, "GET /livez"), 200, `{"status":"live"}`)
	want(t, f.ask(Probes, "HEAD /livez"), 200, "")
}

func TestCluster(t *testing.T) {
	f := &fake{}
	want(t, f.ask(Operator, "GET /v1/cluster"), 200, `{"id":"","leader":"","nodes":[]}`)
	f.cluster = proto.ClusterInfo{ID: "c", Leader: "n1", Nodes: []proto.NodeInfo{
		{ID: "a", Name: "n1", Online: true, Tags: []string{"zone:a"}, Addresses: proto.Addresses{NATS: "h:1"}},
		{ID: "b", Name: "n2"},
	}}
	want(t, f.ask(Operator, "GET /v1/cluster"), 200, `{"id":"c","leader":"n1","nodes":[`+
		`{"id":"a","name":"n1","online":true,"tags":["zone:a"],"addresses":{"nats":"h:1"}},`+
		`{"id":"b","name":"n2","online":false,"tags":[],"addresses":{}}]}`)
}

func TestStream(t *testing.T) {
	for _, query := range []string{"", "?tenant=$G"} {
		w := new(fake).ask(Operator, "GET /v1/streams/ORDERS"+query)
		want(t, w, 200, `{"name":"ORDERS","subjects":["orders.>"],"leader":"n1","messages":2,"bytes":90,"first_seq":4,"last_seq":5,"consumers":1,`+
			`"replicas":[{"node":"n1","online":true,"current":true,"lag":0},{"node":"n2","online":false,"current":false,"lag":7}]}`)
		wantHeader(t, w, "Flotilla-Leader", "n1")
	}
}

func TestVerify(t *testing.T) {
	w := new(fake).ask(Operator, "POST /v1/streams/ORDERS/verify")
	want(t, w, 200, `{"consistent":false,"index":9,"replicas":[{"node":"n1","hash":"ab"},{"node":"n2","hash":"","error":"down"}]}`)
	wantHeader(t, w, "Flotilla-Leader", "n1")
}

func TestBadRequests(t *testing.T) {
	for _, c := range []struct {
		request string
		status  int
		code    proto.Code
		allow   string
	}{
		{"GET /", 404, "not_found", ""},
		{"GET /v1/streams/", 404, "not_found", ""},
		{"GET /v1/streams/OTHER", 404, "stream_not_found", ""},
		{"POST /v1/streams/OTHER/verify", 404, "stream_not_found", ""},
		{"GET /v1/streams/ORDERS?tenant=other", 404, "tenant_not_found", ""},
		{"GET /v1/streams/a%0Ab", 400, "bad_request", ""},
		{"DELETE /v1/streams/ORDERS", 405, "method_not_allowed", "GET, HEAD"},
		{"GET /v1/streams/ORDERS/verify", 405, "method_not_allowed", "POST"},
	} {
		w := new(fake).ask(Probes|Operator, c.request)
		want(t, w, c.status, refusal(c.code))
		wantHeader(t, w, "Allow", c.allow)
	}
}

func TestTheEnginesErrorsGetAFittingStatus(t *testing.T) {
	for code, status := range map[proto.Code]int{
		proto.CodeUnavailable: 503, proto.CodeBusy: 503, proto.CodeOutcomeUnknown: 504, proto.CodeUnsupported: 501, proto.CodeDamaged: 500,
	} {
		err := fmt.Errorf("wrapped: %w", proto.Errorf(code, "why"))
		want(t, (&fake{infoErr: err}).ask(Operator, "GET /v1/streams/ORDERS"), status, refusal(code)+`why"}}`)
		want(t, (&fake{verifyErr: err}).ask(Operator, "POST /v1/streams/ORDERS/verify"), status, refusal(code))
	}
	want(t, (&fake{infoErr: errors.New("why")}).ask(Operator, "GET /v1/streams/ORDERS"), 500, refusal(proto.CodeInternal))
}

func TestRoutesCanBeServedApart(t *testing.T) {
	want(t, new(fake).ask(Probes, "GET /v1/cluster"), 404, refusal("not_found"))
	want(t, new(fake).ask(Operator, "GET /readyz"), 404, refusal("not_found"))
}

func TestAnotherOriginCannotPost(t *testing.T) {
	const verify = "POST /v1/streams/ORDERS/verify"
	f := &fake{}
	want(t, f.ask(Operator, verify, "Sec-Fetch-Site", "cross-site"), http.StatusForbidden, refusal("cross_origin"))
	want(t, f.ask(Operator, verify, "Origin", "https://other.example"), http.StatusForbidden, refusal("cross_origin"))
	want(t, f.ask(Operator, verify, "Sec-Fetch-Site", "same-origin"), http.StatusOK, "")
	if f.verified != 1 {
		t.Errorf("verified %d times, want once", f.verified)
	}
}
