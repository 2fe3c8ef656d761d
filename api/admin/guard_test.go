package admin

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnotherOriginIsRefusedEveryRoute(t *testing.T) {
	for _, rt := range routeTable {
		if rt.set() != Operator {
			continue
		}
		request, body := sample(rt)
		for _, sign := range [][]string{
			{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.test"}, {"Origin", "null"},
		} {
			f := newFake()
			w := f.ask(request, body, sign...)
			want(t, w, 403, refusal("cross_origin"))
			f.wantCalls(t)
			for name := range w.Header() {
				if strings.HasPrefix(name, "Access-Control-") {
					t.Errorf("%s sent %s", request, name)
				}
			}
		}
	}
	want(t, newFake().ask("GET /%761/cluster", "", "Sec-Fetch-Site", "cross-site"), 403)
	want(t, newFake().ask("OPTIONS /v1/streams", "", "Origin", "https://other.test", "Access-Control-Request-Method", "POST"), 403)
}

func TestTheSameOriginIsServed(t *testing.T) {
	for _, sign := range [][]string{{"Sec-Fetch-Site", "same-origin"}, {"Sec-Fetch-Site", "none"}, {"Origin", "http://example.com"}} {
		w := newFake().ask("POST "+orders+"/verify", "", sign...)
		want(t, w, 200)
		wantHeader(t, w, "Cross-Origin-Resource-Policy", "same-origin")
		wantHeader(t, w, "X-Content-Type-Options", "nosniff")
	}
}

func TestOnLoopbackTheHostMustBeThisNodes(t *testing.T) {
	ask := func(local, host string) *httptest.ResponseRecorder {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(local)})
		r, w := httptest.NewRequestWithContext(ctx, http.MethodGet, "/v1/cluster", nil), httptest.NewRecorder()
		r.Host = host
		r.Header.Set("Sec-Fetch-Site", "same-origin")
		newFake().handler(Operator).ServeHTTP(w, r)
		return w
	}
	for _, local := range []string{"127.0.0.1", "127.0.0.2", "::1"} {
		for _, host := range []string{"127.0.0.1:9090", "[::1]:9090", "[::1]", "LocalHost:1", "localhost", "Two.test:9", ""} {
			want(t, ask(local, host), 200)
		}
		for _, host := range []string{"page.test:9090", "localhost.page.test", "127.0.0.1.page.test", "one.test:1", ":1"} {
			want(t, ask(local, host), 403, refusal("unknown_host"))
		}
	}
	want(t, ask("192.0.2.1", "balancer.test"), 200)
}

func TestARealListenerChecksTheHost(t *testing.T) {
	server := newFake().serve(t, 0)
	r, _ := http.NewRequest(http.MethodGet, server.URL+"/v1/cluster", nil)
	r.Host = "page.test"
	if status, body, err := exchange(server, r); status != 403 {
		t.Errorf("got %d %s, %v", status, body, err)
	}
}
