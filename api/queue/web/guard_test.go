package web

import (
	"context"
	"net"
	"net/http"
	"testing"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
)

func TestEachRouteNeedsItsRole(t *testing.T) {
	keys := map[string]auth.Role{"r": auth.Read, "o": auth.Operator, "a": auth.Admin}
	needs := map[string]auth.Role{
		"GET /health": auth.Read, "GET /stats": auth.Read, "GET /cluster/status": auth.Read, "GET /prom": auth.Read,
		"GET /queues": auth.Read, "GET /queues/inactive": auth.Read, "GET /queues/gc/status": auth.Read,
		`POST /queues/declare {"name":"q"}`: auth.Operator, `POST /queues/jobs/publish {"message":"x"}`: auth.Operator,
		"GET /queues/jobs/consume": auth.Operator, "POST /queues/jobs/purge": auth.Operator,
		"DELETE /queues/jobs": auth.Admin, "POST /queues/gc": auth.Admin,
	}
	if len(needs) != len(routes)+1 {
		t.Fatal("a route is not listed here")
	}
	for _, config := range []Config{{}, {OpenReads: true}, {OpenMetrics: true}} {
		config.MetricsPath, config.Authorize = "/prom", auth.NewKeys(keys).Role
		for request, role := range needs {
			open := role == auth.Read && config.OpenReads
			if request == "GET /prom" {
				open = config.OpenMetrics
			}
			for _, key := range []string{"", "wrong", "r", "o", "a"} {
				status := http.StatusForbidden
				if open || keys[key] >= role {
					status = http.StatusOK
				} else if keys[key] == auth.None {
					status = http.StatusUnauthorized
				}
				e := newEngine()
				e.delivery = new(proto.QueueDelivery)
				w := serve(e.handler(config), newRequest(request, "X-Api-Key", key))
				if w.Code != status || status != http.StatusOK && e.changes != nil || (status == http.StatusUnauthorized) != (w.Body.Len() == 0) {
					t.Errorf("%s with key %q and %+v: got %d %q after %v, want %d", request, key, config, w.Code, w.Body, e.changes, status)
				}
			}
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
