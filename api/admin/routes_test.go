package admin

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

const (
	orders   = "/v1/streams/ORDERS"
	consumer = orders + "/consumers/c"
)

// sample returns a request that succeeds on a route.
func sample(rt route) (request, body string) {
	request = strings.NewReplacer(
		"{node}", "n1", "{stream}", "ORDERS", "{consumer}", "c", "{seq}", "4", "{subject}", "orders.a",
		"{queue}", "ORDERS", "{group}", "g", "{exchange}", "logs", "{name}", "acme", "{profile}", "threadcreate", "{$}", "",
	).Replace(rt.pattern)
	return request, map[string]string{
		"POST /v1/streams": `{"name":"S"}`, "POST " + orders + "/move": `{"nodes":["n2"]}`,
		"POST " + orders + "/replace": `{"node":"n1"}`, "POST " + consumer + "/ack": `{"seqs":[4]}`,
		"POST /v1/cluster/recover": `{"survivor":"n1"}`, redriveOrders: `{"seqs":[4]}`,
		"POST " + consumer + "/pause": `{"for":"1h"}`, "POST " + consumer + "/unpin": `{"group":"g"}`,
		"POST /v1/queues": `{"name":"q"}`, "POST /v1/exchanges": `{"name":"logs"}`,
		"POST " + logs + "/bind": `{"queue":"q"}`, "POST " + logs + "/unbind": `{"queue":"q"}`,
		"POST /v1/import": string(proto.Encode(&proto.Import{})),
	}[request]
}

func TestEveryRouteAnswersAsDocumented(t *testing.T) {
	d := servedDocument(t)
	for _, rt := range routeTable {
		if rt.isFeed() {
			continue
		}
		w := newFake().ask(sample(rt))
		_, op := d.operation(rt.pattern)
		if _, documented := op.Responses[strconv.Itoa(w.Code)].Content[w.Header().Get("Content-Type")]; !documented {
			t.Errorf("%s gave %d %s", rt.pattern, w.Code, w.Body)
		}
		if strings.Contains(w.Body.String(), ":null") {
			t.Errorf("%s gave a null: %s", rt.pattern, w.Body)
		}
	}
}

func TestEveryRouteAboutAStreamNamesItsLeaderAndRedirects(t *testing.T) {
	for _, rt := range routeTable {
		if !strings.Contains(rt.pattern, "{stream}") && !strings.Contains(rt.pattern, "{subject}") && !strings.Contains(rt.pattern, "{queue}") {
			continue
		}
		request, body := sample(rt)
		wantHeader(t, newFake().ask(request, body), "Flotilla-Leader", "n1")

		f := newFake()
		w := f.ask(request+"?tenant=$G", body, "Flotilla-Redirect", "true")
		want(t, w, 307, refusal("redirect"))
		wantHeader(t, w, "Flotilla-Leader", "n1")
		wantHeader(t, w, "Location", "http://one.test:2"+strings.Fields(request)[1]+"?tenant=%24G")
		f.wantCalls(t)
	}
}

func TestRedirectTargets(t *testing.T) {
	f := newFake()
	f.nodes[0].Addresses.Admin = ""
	wantHeader(t, f.ask("POST /v1/publish/orders.a%2Fb%3F", "", "Flotilla-Redirect", "true"), "Location", "http://one.test:1/v1/publish/orders.a%2Fb%3F")
	want(t, f.ask("GET "+orders, "", "Flotilla-Redirect", "false"), 200)
	want(t, f.ask("GET "+orders, "", "Flotilla-Redirect", "yes"), 400, "Flotilla-Redirect")
	f.nodes[0].Addresses.HTTP = ""
	want(t, f.ask("GET "+orders, "", "Flotilla-Redirect", "true"), 200)
	f.group.Leader = "n2"
	want(t, f.ask("GET "+orders, "", "Flotilla-Redirect", "true"), 200)
}

func TestRequestsReachTheEngine(t *testing.T) {
	for _, c := range []struct{ request, body, call, reply string }{
		{"POST /v1/cluster/stepdown", `{"to":"n2"}`, "StepDownMeta n2", `{"leader":"n2"}`},
		{"POST /v1/cluster/stepdown", "null", "StepDownMeta", `{"leader":"n2"}`},
		{"POST /v1/cluster/rebalance", `{"dry_run":true}`, "Rebalance true", `{"moves":[]}`},
		{"POST /v1/placement/plan", `{"tags":["a:b"]}`, "PlanPlacement 2 [a:b]", `{"nodes":[],"refusal":"no","verdicts":[]}`},
		{"POST /v1/cluster/recover", `{"survivor":"n2"}`, "RecoverCluster n2", `{"leader":"n2"}`},
		{"POST /v1/cluster/upgrade", "", "Upgrade", `{"version":2}`},
		{"POST " + orders + "/recover", `{"survivor":"n2","force":true}`, "Recover ORDERS n2 true", `"last_seq":6`},
		{"GET /v1/nodes/n1", "", "Node n1", `"name":"n1"`},
		{"POST /v1/nodes/n1/drain", "{}", "Drain n1", `"replicas":0`},
		{"POST /v1/nodes/n1/undrain", "", "Undrain n1", `"name":"n1"`},
		{"DELETE /v1/nodes/n1", "", "RemoveNode n1", "{}"},
		{"DELETE " + orders, "", "DeleteStream ORDERS", "{}"},
		{"POST " + orders + "/stepdown", `{"to":"n2"}`, "StepDown ORDERS n2", `{"leader":"n2"}`},
		{"POST " + orders + "/verify", "", "Verify ORDERS", `{"consistent":false,"index":9,"replicas":[{"node":"n1","hash":"ab"}]}`},
		{"POST " + orders + "/purge", `{"filter":"orders.*","before":5,"keep":1}`, "Purge {orders.* 5 1}", `{"purged":3}`},
		{"DELETE " + orders + "/messages/4", "", "RemoveMessage {4 true}", "{}"},
		{"DELETE " + consumer, "", "DeleteConsumer c", "{}"},
		{"POST " + consumer + "/ack", `{"seqs":[4],"kind":"nak","delay":"1s"}`, "Ack {c 4 1 1000000000 0 }", "{}"},
		{"POST " + consumer + "/ack", `{"seqs":[4],"kind":"term","reason":"bad","consumer_seqs":[9]}`, "Ack {c 4 2 0 9 bad}", "{}"},
		{"POST " + consumer + "/pause", `{"until":"2200-01-02T03:04:05Z"}`, "PauseConsumer c", `"paused_until":"2200-01-02T03:04:05Z"`},
		{"POST " + consumer + "/pause", `{"for":"1h"}`, "PauseConsumer c", `"paused_until"`},
		{"POST " + consumer + "/resume", "", "PauseConsumer c", `"max_ack_pending":-1}}`},
		{"POST " + consumer + "/unpin", `{"group":"g"}`, "Unpin {c g}", `"name":"c"`},
		{"POST /v1/restore?replicas=3&stream=S", "", "Restore {3 S}", `{"streams":[]}`},
		{"POST /v1/restore?tenant=$G", "", "RestoreTenant {0 }", `{"streams":[]}`},
	} {
		f := newFake()
		want(t, f.ask(c.request, c.body), 200, c.reply)
		f.wantCalls(t, c.call)
		f.failures[strings.Fields(c.call)[0]] = proto.Errorf(proto.CodeUnsafe, "why")
		want(t, f.ask(c.request, c.body), 409, refusal("unsafe")+`why"}}`)
	}
}

func TestBadRequestsNameTheCauseAndChangeNothing(t *testing.T) {
	const create = "POST /v1/streams"
	for _, c := range []struct {
		request, body string
		status        int
		cause         string
	}{
		{"GET /", "", 404, "not_found"},
		{"GET /v1/streams/", "", 404, "not_found"},
		{"DELETE /v1/streams/X/../ORDERS", "", 404, "not_found"},
		{"DELETE /v1/streams/OTHER", "", 404, "stream_not_found"},
		{"DELETE " + orders + "?tenant=other", "", 404, "tenant_not_found"},
		{"GET " + orders + "/consumers/other", "", 404, "consumer_not_found"},
		{"GET " + orders + "/messages/5", "", 404, "message_not_found"},
		{"GET /v1/streams/a%0Ab", "", 400, "stream name"},
		{"PUT " + orders + "/consumers/a.b", "", 400, "consumer name"},
		{"POST /v1/cluster/rebalance?dry_run=true", "", 400, `parameter \"dry_run`},
		{"GET " + orders + "?tenant=a&tenant=b", "", 400, "twice"},
		{"DELETE " + orders + "?tenant=%zz", "", 400, "malformed"},
		{"PATCH " + orders + "?wait=never", "", 400, "wait must be"},
		{"DELETE " + orders + "/messages/0", "", 400, "sequence"},
		{"GET " + orders + "/messages?limit=1001", "", 400, "limit"},
		{"GET " + orders + "/messages?from=-1", "", 400, "from"},
		{"GET " + orders + "/messages?subject=a..b", "", 400, "subject"},
		{"POST /v1/restore?replicas=6", "", 400, "replicas"},
		{"POST /v1/nodes/n1/drain", `{"force":true}`, 400, `unknown field \"force`},
		{"POST /v1/cluster/rebalance", `{"dry_run":"true"}`, 400, `dry_run\" must be true or false`},
		{"POST /v1/cluster/recover", "", 400, "survivor"},
		{create, `{"subjects":[["a"]]}`, 400, "each item a string"},
		{create, `{"subjects":` + strings.Repeat("[", 1<<19), 400, "depth"},
		{create, `{"Name":"S"}`, 400, `unknown field \"Name`},
		{create, `{"name":"S","name":"T"}`, 400, `name\" is given twice`},
		{create, `{"name":"S"}{}`, 400, "not valid JSON"},
		{create, `{"name":`, 400, "not valid JSON"},
		{create, "{\"name\":\"\xff\"}", 400, "UTF-8"},
		{create, `[]`, 400, "JSON object"},
		{create, `{"max_age":30}`, 400, `max_age\" must be a duration`},
		{create, `{"max_age":"1 day"}`, 400, `max_age\" must be a duration`},
		{create, `{"max_bytes":-1}`, 400, `max_bytes\" must be a whole number that is not negative`},
		{create, `{"subjects":"a"}`, 400, `subjects\" must be a list, each item a string`},
		{create, `{"name":"S","max_age":"1ms"}`, 400, "max_age must be at least"},
		{create, `{"name":"S","max_message_size":3000000000}`, 400, "max_message_size"},
		{create, `{"name":"S","discard":"all"}`, 400, "discard"},
		{create, `{"name":"S","subjects":["$JS.>"]}`, 400, "jetstream api"},
		{create, "", 400, "stream name"},
		{create, strings.Repeat(" ", maxJSONBytes+1), 413, "request_too_large"},
		{"PATCH " + orders, `{"name":"S"}`, 400, "name cannot"},
		{"PATCH " + orders, `{"replicas":0}`, 400, "replicas"},
		{"POST " + orders + "/move", "", 400, "nodes"},
		{"POST " + orders + "/replace", `{"with":"n2"}`, 400, "node"},
		{"POST " + orders + "/purge", `{"filter":">.a"}`, 400, "filter"},
		{"PUT " + consumer, `{"start_time":"today"}`, 400, `start_time\" must be an RFC 3339 time`},
		{"PUT " + consumer, `{"start_time":"9999-01-01T00:00:00Z"}`, 400, "start_time"},
		{"PUT " + consumer, `{"start":"time"}`, 400, "start_time"},
		{"PUT " + consumer, `{"start":"new","start_seq":3}`, 400, "start_seq"},
		{"PUT " + consumer, `{"max_ack_pending":-2}`, 400, "max_ack_pending"},
		{"POST " + consumer + "/pull", `{"batch":1001}`, 400, "batch"},
		{"POST " + consumer + "/pull", `{"wait":"1h"}`, 400, "wait"},
		{"POST " + consumer + "/ack", `{"seqs":[1,0]}`, 400, "seqs"},
		{"POST " + consumer + "/ack", `{"seqs":[1],"kind":"drop"}`, 400, "kind"},
		{"POST " + consumer + "/ack", `{"seqs":[1],"delay":"1s"}`, 400, "delay"},
		{"POST " + consumer + "/ack", `{"seqs":[1],"reason":"bad"}`, 400, "reason"},
		{"POST " + consumer + "/ack", `{"seqs":[1,2],"consumer_seqs":[1]}`, 400, "consumer_seqs"},
		{"POST " + consumer + "/pull", `{"rank":10}`, 400, "rank"},
		{"POST " + consumer + "/pause", "", 400, "either"},
		{"POST " + consumer + "/pause", `{"for":"1h","until":"2200-01-01T00:00:00Z"}`, 400, "either"},
		{"POST " + consumer + "/pause", `{"for":"-1h"}`, 400, "future"},
		{"POST " + consumer + "/pause", `{"until":"9999-01-01T00:00:00Z"}`, 400, "2262"},
		{"POST " + consumer + "/unpin", "", 400, "group"},
		{"PUT " + consumer, `{"backoff":["1s","2s"],"max_deliver":1}`, 400, "more steps"},
		{create, `{"mirror":{"name":"A"}}`, 400, `unknown field \"mirror.name`},
		{create, `{"mirror":"A"}`, 400, `mirror\" must be an object`},
		{create, `{"sources":[{},{"transforms":[{"dest":"a","dest":"b"}]}]}`, 400, `sources[1].transforms[0].dest\" is given twice`},
		{create, `{"sources":[{"start_seq":-1}]}`, 400, `sources[0].start_seq\" must be a whole number`},
		{create, `{"sources":{}}`, 400, "a list, each item an object"},
		{create, `{"sources":[` + strings.Repeat("{},", maxObjects) + `{}]}`, 400, "more than 4096"},
		{create, `{"name":"S","mirror":{"stream":"A","start_time":"1960-01-01T00:00:00Z"}}`, 400, "start_time"},
		{create, `{"name":"S","mirror":{"filter":"a"}}`, 400, "stream_config"},
		{"POST /v1/publish/orders.*", "", 400, "wildcards"},
		{"POST /v1/publish/orders.a%0D%0AMSG", "", 400, "subject"},
		{"POST /v1/publish/orders." + strings.Repeat("a", maxSubjectBytes), "", 400, "subject"},
		{"POST /v1/publish/orders.a", strings.Repeat("a", maxBodyBytes+1), 413, "request_too_large"},
	} {
		f := newFake()
		want(t, f.ask(c.request, c.body), c.status, `{"error":{"code":"`, c.cause)
		f.wantCalls(t)
	}
}

func TestABodyOfUnknownLengthIsBoundedToo(t *testing.T) {
	r, w := httptest.NewRequest("POST", "/v1/streams", strings.NewReader(strings.Repeat(" ", maxJSONBytes+1))), httptest.NewRecorder()
	r.ContentLength = -1
	newFake().handler(Operator).ServeHTTP(w, r)
	want(t, w, 413, refusal("request_too_large"))
}

func TestAWrongMethodIsToldTheRightOnes(t *testing.T) {
	for request, allow := range map[string]string{"PUT " + orders: "DELETE, GET, HEAD, PATCH", "OPTIONS " + orders + "/verify": "POST"} {
		w := newFake().ask(request, "")
		want(t, w, 405, refusal("method_not_allowed"))
		wantHeader(t, w, "Allow", allow)
	}
}

func TestTheEnginesErrorsGetAFittingStatus(t *testing.T) {
	f := newFake()
	for code, status := range map[proto.Code]int{
		proto.CodeUnavailable: 503, proto.CodeBusy: 503, proto.CodeOutcomeUnknown: 504, proto.CodeUnsupported: 501, proto.CodeDamaged: 500,
		proto.CodeNodeNotFound: 404, proto.CodeNoPlacement: 409, proto.CodePurgeDenied: 403, proto.CodeBadArchive: 400, "novel": 500,
	} {
		f.failures["Diagnose"] = fmt.Errorf("wrapped: %w", proto.Errorf(code, "why"))
		want(t, f.ask("GET /v1/cluster/findings", ""), status, refusal(code)+`why"}}`)
	}
	f.failures["Diagnose"] = errors.New("why")
	want(t, f.ask("GET /v1/cluster/findings", ""), 500, refusal(proto.CodeInternal))
}

func TestProbes(t *testing.T) {
	f := newFake()
	want(t, f.ask("GET /readyz?verbose", ""), 200, `{"status":"ready"}`)
	f.failures["Ready"] = errors.New("no quorum")
	want(t, f.ask("GET /readyz", ""), 503, refusal("not_ready")+`no quorum"}}`)
	want(t, f.ask("GET /livez", ""), 200, `{"status":"live"}`)
	want(t, f.ask("HEAD /livez", ""), 200)
}

func TestRoutesCanBeServedApart(t *testing.T) {
	for routes, path := range map[Routes]string{Probes: "/v1/cluster", Operator: "/readyz"} {
		w := httptest.NewRecorder()
		newFake().handler(routes).ServeHTTP(w, httptest.NewRequest("GET", path, nil))
		want(t, w, 404, refusal("not_found"))
	}
}

func TestDrainIsAcceptedWhileReplicasRemain(t *testing.T) {
	f := newFake()
	f.held = 2
	want(t, f.ask("POST /v1/nodes/n1/drain", ""), 202, `"replicas":2`)
	want(t, f.ask("POST /v1/nodes/n1/undrain", ""), 200)
}
