package web

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestEachRouteNeedsItsRole(t *testing.T) {
	needs := map[string]proto.Role{
		"GET /health": "read", "GET /stats": "read", "GET /cluster/status": "read", "GET /prom": "read",
		"GET /queues": "read", "GET /queues/inactive": "read", "GET /queues/gc/status": "read",
		"POST /queues/declare": "app", "POST /queues/{name}/publish": "app", "GET /queues/{name}/consume": "app",
		"POST /queues/{name}/purge": "operator", "DELETE /queues/{name}": "operator", "POST /queues/gc": "operator",
	}
	for _, route := range Routes("/prom") {
		for _, key := range []proto.Role{"wrong", "read", "app", "operator", "admin"} {
			status := http.StatusForbidden
			if key.Includes(needs[route]) {
				status = http.StatusOK
			} else if key == "wrong" {
				status = http.StatusUnauthorized
			}
			e := newEngine()
			e.delivery = new(proto.QueueDelivery)
			request := newRequest(strings.Replace(route, anyName, "jobs", 1)+` {"name":"q","message":"x"}`, "Authorization", "Bearer "+string(key))
			w := serve(e.handler(Config{MetricsPath: "/prom"}), request)
			if w.Code != status || status != http.StatusOK && e.changes != nil || (status == http.StatusUnauthorized) != (w.Body.Len() == 0) {
				t.Errorf("%s with key %q: got %d %q after %v, want %d", route, key, w.Code, w.Body, e.changes, status)
			}
			if needs[route] == "" || e.logins.Load() != 0 {
				t.Fatalf("%s is not listed here, or left its session open", route)
			}
		}
	}
}

func TestTheGatewaysRefusalsHaveTheirStatus(t *testing.T) {
	for code, status := range map[proto.Code]int{proto.CodeRateLimited: 429, proto.CodeOverQuota: 403, proto.CodeSuspended: 403} {
		e := newEngine()
		e.outage = &proto.Error{Code: code, Message: "no", RetryAfter: 1500 * time.Millisecond}
		w := serve(e.handler(Config{}), newRequest(`POST /queues/jobs/publish {"message":"x"}`))
		if want(t, w, status, `{"error":"no","code":"`+string(code)+`"}`); w.Header().Get("Retry-After") != "2" {
			t.Errorf("%s has the headers %v", code, w.Header())
		}
	}
}

func TestOnlyPagesOfListedOriginsGetIn(t *testing.T) {
	const listed, consume = "http://localhost:3000", "GET /queues/jobs/consume"
	for _, c := range []struct {
		request, host, origin, site string
		status                      int
	}{
		{consume, "localhost:9090", "", "", 200},
		{consume, "A.internal:9090", "", "none", 200},
		{consume, "127.0.0.1:9090", "", "same-origin", 200},
		{consume, "localhost:9090", listed, "same-site", 200},
		{"OPTIONS /queues/jobs/publish", "localhost:9090", listed, "same-site", 204},
		{"OPTIONS /queues/jobs/publish", "localhost:9090", "http://localhost:3001", "same-site", 403},
		{consume, "localhost:9090", "", "cross-site", 403}, // an image's address
		{consume, "localhost:9090", "http://page.example", "", 403},
		{"POST /queues/jobs/purge", "localhost:9090", "null", "", 403},
		{consume, "rebound.example:9090", "", "same-origin", 403},
	} {
		e := newEngine()
		e.delivery = new(proto.QueueDelivery)
		r := newRequest(c.request, "Origin", c.origin, "Sec-Fetch-Site", c.site)
		r.Host = c.host
		r = r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		w := serve(e.handler(Config{AllowedOrigins: []string{listed}}), r)
		shared := w.Header().Get("Access-Control-Allow-Origin") != ""
		if w.Code != c.status || shared != (c.origin == listed) || (e.changes != nil) != (c.status == 200) {
			t.Errorf("%+v: got %d %v after %v", c, w.Code, w.Header(), e.changes)
		}
	}
}
