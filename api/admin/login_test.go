package admin

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// fakeSession decides by the real table.
type fakeSession struct {
	*fake
	who proto.Identity
}

// login takes "root" for an administrator of the cluster, and "ROLE@TENANT" for what it says.
func (f *fake) login(_ context.Context, login proto.Login) (Session, error) {
	who := proto.Identity{Tenant: proto.DefaultTenant, Rights: proto.Rights{Role: proto.RoleAdmin, Cluster: true}}
	proof := login.Token + login.Password
	switch role, tenant, ofTenant := strings.Cut(proof, "@"); {
	case f.failures["Login"] != nil:
		return nil, f.failures["Login"]
	case ofTenant:
		who = proto.Identity{Tenant: tenant, AccountID: acme.AccountID, Kind: proto.KindToken, Name: role, Rights: proto.Rights{Role: proto.Role(role)}}
	case proof == "root":
		who.Kind, who.Name = proto.KindToken, proof
	case f.closed || login.Door != proto.DoorAdmin:
		return nil, proto.Errorf(proto.CodeUnauthenticated, "who?")
	}
	f.sessions.Add(1)
	return fakeSession{f, who}, nil
}

func (f *fake) TakesGuests(proto.Door) bool { return !f.closed }

func (s fakeSession) Identity() proto.Identity   { return s.who }
func (s fakeSession) Allow(a proto.Action) error { return rules.Check(&s.who.Rights, a, false).Err() }
func (s fakeSession) May(a proto.Action) bool    { return s.Allow(a) == nil }
func (s fakeSession) Revoked() <-chan struct{}   { return s.revoked }
func (s fakeSession) Close()                     { s.sessions.Add(-1) }

func (s fakeSession) Err() error {
	select {
	case <-s.revoked:
		return proto.Errorf(proto.CodeRevoked, "no longer")
	default:
		return nil
	}
}

func (s fakeSession) Within(_ context.Context, tenant string) (Tenant, error) {
	switch {
	case tenant == s.who.Tenant:
	case !s.May(rules.ActAsTenant):
		return nil, s.Allow(rules.ActAsTenant)
	case tenant != acme.Name:
		return nil, proto.TenantNotFound(tenant)
	}
	return fakeTenant{s.fake}, nil
}

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

// untouchable is a body that must not be read.
type untouchable struct{ t *testing.T }

func (u untouchable) Read([]byte) (int, error) {
	u.t.Error("the body was read")
	return 0, io.EOF
}

func TestRightsComeBeforeParametersAndBodies(t *testing.T) {
	for _, rt := range routeTable {
		if rt.set() != Operator {
			continue
		}
		request, body := sample(rt)
		method, path, _ := strings.Cut(request, " ")
		for _, role := range []proto.Role{"", proto.RoleRead, proto.RoleApp, proto.RoleOperator, proto.RoleAdmin} {
			f, w := newFake(), httptest.NewRecorder()
			f.closed = true
			r := httptest.NewRequest(method, path+"?nonsense=%zz", untouchable{t})
			status, code := 401, proto.CodeUnauthenticated
			if role != "" {
				r.Header.Set("X-Api-Key", string(role)+"@acme")
				status, code = 403, proto.CodeForbidden
			}
			if rules.Check(&proto.Rights{Role: role}, rt.action, false) == nil {
				if w = f.ask(request, body, bearer(string(role)+"@acme")...); w.Code >= 300 && !rt.isFeed() {
					t.Errorf("%s as %s gave %d %s", request, role, w.Code, w.Body)
				}
			} else {
				f.handler(Operator).ServeHTTP(w, r)
				want(t, w, status, refusal(code))
				wantHeader(t, w, "Connection", "close")
				f.wantCalls(t)
			}
			if f.sessions.Load() != 0 {
				t.Errorf("%s left its session open", request)
			}
		}
	}
}

func TestOnlyTheProbesNeedNoLogin(t *testing.T) {
	f := newFake()
	f.closed = true
	for _, request := range []string{"GET /v1/nothing", "PUT /v1/cluster", "GET /v1/a/../cluster", "GET /%761/cluster", "HEAD /v1/backup"} {
		w := f.ask(request, "")
		want(t, w, 401)
		wantHeader(t, w, "WWW-Authenticate", "Bearer")
	}
	want(t, f.ask("GET /livez", "", bearer("wrong")...), 200)
	want(t, f.ask("GET /readyz", ""), 200)
	want(t, f.ask("GET /v1/nothing", "", bearer("root")...), 404)
}

func TestWhoAmI(t *testing.T) {
	f := newFake()
	want(t, f.ask("GET /v1/whoami", ""), 200, `{"tenant":"$G","account_id":"","role":"admin","cluster":true}`)
	for _, proof := range [][]string{bearer("app@acme"), {"X-Api-Key", "app@acme"}, {"Authorization", "Basic dTphcHBAYWNtZQ=="}} {
		want(t, f.ask("GET /v1/whoami", "", proof...), 200,
			`{"tenant":"acme","account_id":"123456789012","credential":"app","kind":"token","role":"app","cluster":false}`)
	}
}

func TestOnlyAnAdministratorOfTheClusterChoosesATenant(t *testing.T) {
	f := newFake()
	want(t, f.ask("GET /v1/streams?tenant=acme", "", bearer("read@acme")...), 200)
	want(t, f.ask("GET /v1/streams?tenant=acme", "", bearer("root")...), 200)
	want(t, f.ask("GET /v1/streams?tenant=$G", "", bearer("admin@acme")...), 403, refusal(proto.CodeForbidden))
	want(t, f.ask("POST /v1/restore", "", bearer("admin@acme")...), 200)
	f.wantCalls(t, "RestoreTenant {0 }")
}

func TestARefusedLoginHasItsStatus(t *testing.T) {
	f := newFake()
	f.failures["Login"] = proto.Errorf(proto.CodeSuspended, "no")
	want(t, f.ask("GET /v1/whoami", ""), 403, refusal(proto.CodeSuspended))
	f.failures["Login"] = &proto.Error{Code: proto.CodeRateLimited, RetryAfter: 2100 * time.Millisecond}
	w := f.ask("GET /v1/whoami", "")
	want(t, w, 429)
	wantHeader(t, w, "Retry-After", "3")
}

func TestARevocationEndsAWaitingPull(t *testing.T) {
	f := newFake()
	f.onPull = func(proto.Pull, proto.PullSink) { close(f.revoked) }
	want(t, f.ask("POST "+consumer+"/pull", `{"wait":"5m"}`), 401, refusal(proto.CodeRevoked))
	<-f.cancelled
}

func TestARedirectKeepsTheScheme(t *testing.T) {
	wantHeader(t, newFake().ask("GET https://two.test"+orders, "", "Flotilla-Redirect", "true"), "Location", "https://one.test:2"+orders)
}

func TestAListedOriginGetsInOnlyWhereCredentialsAreNeeded(t *testing.T) {
	const listed = "https://app.test"
	f := newFake()
	f.origins = []string{listed}
	page := []string{"Origin", listed, "Sec-Fetch-Site", "cross-site"}
	preflight := append(slices.Clone(page), "Access-Control-Request-Method", http.MethodPatch)
	want(t, f.ask("GET /v1/cluster", "", page...), 403, refusal("cross_origin"))
	want(t, f.ask("OPTIONS "+orders, "", preflight...), 403, refusal("cross_origin"))

	f.closed = true
	w := f.ask("OPTIONS "+orders, "", preflight...)
	if w.Code != 204 || !strings.Contains(w.Header().Get("Access-Control-Allow-Methods"), "PATCH") {
		t.Errorf("a preflight got %d %v", w.Code, w.Header())
	}
	wantHeader(t, w, "Access-Control-Allow-Credentials", "")
	for status, headers := range map[int][]string{401: page, 200: append(bearer("root"), page...)} {
		w = f.ask("GET /v1/cluster", "", headers...)
		want(t, w, status)
		wantHeader(t, w, "Access-Control-Allow-Origin", listed)
	}
	w = f.ask("GET /v1/cluster", "", append(bearer("root"), "Origin", listed+".evil.test")...)
	want(t, w, 403, refusal("cross_origin"))
	wantHeader(t, w, "Access-Control-Allow-Origin", "")
}
