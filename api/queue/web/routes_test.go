package web

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto"
)

// tenantsPlaces is how many requests of a kind one tenant may have waiting.
const tenantsPlaces = maxWaiting * 7 / 8

const someID = "0a1b2c3d-0000-4000-8000-00000000000f"

func TestRequestsReachTheEngineOrNameTheirFault(t *testing.T) {
	const publish = "POST /queues/jobs/publish "
	for _, c := range []struct {
		request       string
		status        int
		reply, change string
	}{
		{`POST /queues/declare {"name":"q","durable":true,"deadLetterQueue":"d","defaultTtlMs":1500}`, 200, `{"success":true,"queue":"q"}`, `declare q true false "d" 1.5s`},
		{"POST /Queues/Declare/ \uFEFF" + `{"Name":"Q","EXACTLYONCE":true,"deadLetterQueue":null,"defaultTtlMs":0,"other":1}`, 200, `"Q"`, `declare Q false true "" 1ns`},
		{`POST /queues/declare {"name":"q","deadLetterQueue":""}`, 400, "dead-letter queue name", ""},
		{`POST /queues/declare {"name":"q","durable":"yes"}`, 400, `\"durable\" must be of type bool`, ""},
		{`POST /queues/declare {"name":"q","defaultTtlMs":2147483648}`, 400, "defaultTtlMs", ""},
		{`POST /queues/declare {"name":"q"`, 400, "not valid JSON", ""},
		{`POST /queues/declare []`, 400, "must be a JSON object", ""},
		{`POST /queues/declare ` + strings.Repeat(" ", maxFieldBytes+1), 400, "too large", ""},

		{publish + `{"message":"é\ud83d\ude00","ttlMs":-5,"messageId":"` + strings.ToUpper(someID) + `"}`, 200, `{"success":true,"messageId":"` + someID, `send jobs "é😀" 1ns`},
		{publish + `{"message":"","messageId":null}`, 200, `"success":true`, `send jobs "" 0s`},
		{publish + `{"message":"\\ud800"}`, 200, `"success":true`, `send jobs "\\ud800" 0s`},
		{publish + `{"message":"` + strings.Repeat(`\u0041`, 4096) + `"}`, 200, `"success":true`, `send jobs "` + strings.Repeat("A", 4096) + `" 0s`},
		{publish + `{"message":"` + strings.Repeat("é", 2049) + `"}`, 400, "4098 bytes, and the limit is 4096", ""},
		{publish + `{"message":null}`, 400, "missing or null", ""},
		{publish + "{\"message\":\"\xff\"}", 400, "not valid UTF-8", ""},
		{publish + `{"message":"\ud83dx\ude00"}`, 400, "surrogate", ""},
		{publish + `{"message":"x","messageId":"7"}`, 400, "must be a UUID", ""},
		{`POST /queues/_grp:jobs:g/publish {"message":"x"}`, 400, "reaches all its groups", ""},
		{`POST /queues/JOBS/publish {"message":"x"}`, 404, "does not exist", ""},
		{`POST /queues/log/publish {"message":"x"}`, 404, "is a stream queue", ""},

		{"POST /queues/jobs/purge", 200, `{"success":true,"queue":"jobs"}`, `purge jobs ""`},
		{"POST /queues/_grp:jobs:a%2Fb:c/purge", 200, `"_grp:jobs:a/b:c"`, `purge jobs "a/b:c"`},
		{"DELETE /queues/_grp:jobs:g", 200, `"message":"Queue '_grp:jobs:g' deleted"`, `delete jobs "g"`},
		{"DELETE /queues/_grp:jobs", 404, "does not exist", ""},
		{"DELETE /queues/_grp:jobs:%20", 404, "does not exist", ""},
		{"DELETE /queues/log", 404, "is a stream queue", ""},
		{"DELETE /queues/gc", 404, `\"gc\" does not exist`, ""},
		{"HEAD /queues/jobs/consume", 405, "takes GET", ""},

		{"GET /queues", 200, `{"queues":[` +
			`{"name":"jobs","durable":true,"exactlyOnce":false,"pendingMessages":2,"inFlightMessages":1,"idleTimeMs":1000},` +
			`{"name":"_grp:jobs:a/b:c","durable":true,"exactlyOnce":false,"pendingMessages":0,"inFlightMessages":0,"exhaustedMessages":1,"idleTimeMs":0},` +
			`{"name":"mute","durable":false,"exactlyOnce":false,"pendingMessages":0,"inFlightMessages":0,"idleTimeMs":0,"unavailable":true}]}`, ""},
		{"GET /queues/inactive", 200, `{"count":0,"queues":[],"thresholdSeconds":300}`, ""},
		{"GET /queues/gc/status", 200, `{"enabled":true,"gcRuns":7,"inactiveThresholdSeconds":300,"intervalSeconds":60,"maxQueues":"unlimited",` +
			`"onlyNonDurable":true,"totalQueues":2,"totalQueuesRemoved":5}`, ""},
		{"POST /queues/gc", 200, `{"remainingQueues":2,"removedQueues":4,"success":true}`, "collect"},
		{"GET /cluster/status", 200, `{"enabled":false,"nodeId":"a","nodeAddress":"http://a.internal:9090","isLeader":false,"leaderNodeId":null,` +
			`"hasWriteQuorum":true,"consistency":"quorum","activeNodes":0,"expectedNodes":1,"nodes":[]}`, ""},
		{"GET /health", 200, `"status":"healthy","tcpServer":"listening"`, ""},

		{"GET /", 302, `"/index.html"`, ""},
		{"GET /admin", 302, `"/index.html"`, ""},
		{"GET /management/", 302, `"/index.html"`, ""},
		{"GET /index.html", 404, "no web console", ""},
		{"GET /metrics", 404, "no route /metrics", ""},
		{"POST /cluster/replicate", 404, "no route", ""},
	} {
		t.Run(c.request[:min(len(c.request), 60)], func(t *testing.T) {
			e := newEngine()
			h := e.handler(Config{MaxMessageSize: 4096})
			want(t, serve(h, newRequest(c.request)), c.status, c.reply)
			if got := strings.Join(e.changes, "; "); got != c.change {
				t.Errorf("the engine got %.100q, want %.100q", got, c.change)
			}
			if h.bodies.Whole().Add(0) != maxBufferedBytes || h.publishing.Share(proto.DefaultTenant).Add(0) != tenantsPlaces {
				t.Error("the request still holds room")
			}
		})
	}
}

func TestADroppedMessageIsNoSuccess(t *testing.T) {
	for reason, receipt := range map[string]proto.QueueReceipt{"duplicate": {Duplicate: true}, "expired": {Expired: true}} {
		e := newEngine()
		e.receipt = receipt
		w := serve(e.handler(Config{}), newRequest(`POST /queues/jobs/publish {"message":"x","messageId":"`+someID+`"}`))
		want(t, w, 200, `{"success":false,"messageId":"`+someID+`","`+reason+`":true}`)
	}
}

func TestConsumeLosesNoBytes(t *testing.T) {
	for body, fields := range map[string]string{"<é>": `"message":"<é>"`, "a\xff": `"message":"a\ufffd","messageBase64":"Yf8="`} {
		e := newEngine()
		e.delivery = &proto.QueueDelivery{ID: someID, Body: []byte(body), Redelivered: true}
		want(t, serve(e.handler(Config{}), newRequest("GET /queues/jobs/consume")), 200, `{"messageId":"`+someID+`",`+fields+`,"redelivered":true}`)
	}
}

func TestWithoutAQuorum(t *testing.T) {
	e := newEngine()
	e.outage = proto.Errorf(proto.CodeOutcomeUnknown, "no answer")
	e.cluster = proto.ClusterInfo{Leader: "a", Nodes: []proto.NodeInfo{{Name: "a", Voter: true, Online: true}, {Name: "b", Voter: true}, {Name: "c", Online: true}}}
	h := e.handler(Config{MetricsPath: "/metrics"})
	for _, request := range []string{`POST /queues/jobs/publish {"message":"x"}`, "GET /queues/jobs/consume", "GET /queues", "GET /stats", "DELETE /queues/jobs"} {
		want(t, serve(h, newRequest(request)), 503, `{"error":"no answer","code":"outcome_unknown"}`)
	}
	want(t, serve(h, newRequest("GET /health")), 200, `"status":"degraded"`)
	want(t, serve(h, newRequest("GET /cluster/status")), 200, `"hasWriteQuorum":false,"consistency":"quorum","activeNodes":2,"expectedNodes":3`)
	want(t, serve(h, newRequest("GET /metrics")), 200, `melonmq_errors_total{error_type="outcome_unknown",operation="publish",queue=""} 1`+"\n")
}

func TestWaitingIsBounded(t *testing.T) {
	for request, c := range map[string]struct {
		wait   time.Duration
		status int
		reply  string
	}{
		"GET /queues/jobs/consume":                  {5 * time.Second, 200, `{"message":null}`},
		`POST /queues/jobs/publish {"message":"x"}`: {30 * time.Second, 503, `"code":"throttled"`},
	} {
		synctest.Test(t, func(t *testing.T) {
			e := newEngine()
			e.full = true
			h, began := e.handler(Config{}), time.Now()
			var waiting sync.WaitGroup
			for range tenantsPlaces {
				waiting.Go(func() { want(t, serve(h, newRequest(request)), c.status, c.reply) })
			}
			synctest.Wait()
			want(t, serve(h, newRequest(request)), 503, `"code":"busy"`)
			others := newRequest(request)
			others.SetBasicAuth("another", "")
			want(t, serve(h, others), c.status, c.reply)
			waiting.Wait()
			if took := time.Since(began); took != c.wait {
				t.Errorf("%s waited for %v, want %v", request, took, c.wait)
			}
			want(t, serve(h, newRequest(request)), c.status, c.reply)
		})
	}
}

func TestBodiesShareABudget(t *testing.T) {
	h := newEngine().handler(Config{})
	h.bodies.Whole().Add(-maxBufferedBytes)
	want(t, serve(h, newRequest(`POST /queues/jobs/publish {"message":"`+strings.Repeat("x", 10_000)+`"}`)), 503, `"code":"busy"`)
	want(t, serve(h, newRequest(`POST /queues/jobs/publish {"message":"x"}`)), 200, `"success":true`)
}

func TestALameDuckEndsItsLongPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began := newEngine().handler(Config{}), time.Now()
		time.AfterFunc(time.Second, h.LameDuck)
		for range 2 {
			want(t, serve(h, newRequest("GET /queues/jobs/consume")), 503, "shutting down")
		}
		if took := time.Since(began); took != time.Second {
			t.Errorf("the poll ended after %v", took)
		}
	})
}

func TestUptimeIsATimeSpan(t *testing.T) {
	for d, text := range map[time.Duration]string{time.Hour + 62500*time.Millisecond: "01:01:02.5000000", 50*time.Hour + 100: "2.02:00:00.0000001"} {
		if got := timeSpan(d); got != text {
			t.Errorf("%v is %s, want %s", d, got, text)
		}
	}
}

// A string that has no U+FFFD of its own gains one exactly when it has a lone surrogate.
func FuzzLoneSurrogates(f *testing.F) {
	for _, seed := range []string{`\ud83d\ude00`, `\ud83d`, `\ude00`, `\ud83d\n`, `\ud83d\ud83d\ude00`, `\\ud83d`, `\u005cud83d`, `\ud83d\ude00\ude00`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, escaped string) {
		var text string
		quoted := []byte(`"` + escaped + `"`)
		if json.Unmarshal(quoted, &text) != nil || strings.ContainsRune(escaped, utf8.RuneError) || strings.Contains(strings.ToLower(escaped), "fffd") {
			return
		}
		if got := hasLoneSurrogate(quoted); got != strings.ContainsRune(text, utf8.RuneError) {
			t.Errorf("got %t for %s", got, quoted)
		}
	})
}
