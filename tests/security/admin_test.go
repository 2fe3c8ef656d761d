package security

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

var opsRoles = []string{admin.RoleRead, admin.RoleApp, admin.RoleOperator, admin.RoleAdmin}

// opsRoutes has every route that needs a login, with the least role, a star if that must be over the
// cluster, and a body. What deletes something comes after what needs it, or where it is refused.
const opsRoutes = `
GET /v1/openapi.yaml read
GET /v1/whoami read
GET /v1/live read
GET /v1/cluster read
GET /v1/cluster/stats read*
GET /v1/cluster/findings read*
POST /v1/placement/plan read*
GET /v1/nodes/{node} read*
POST /v1/cluster/stepdown operator* {"to":"ghost"}
POST /v1/cluster/rebalance operator* {"dry_run":true}
POST /v1/nodes/{node}/drain operator*
POST /v1/nodes/{node}/undrain operator*
DELETE /v1/nodes/{node} admin*
POST /v1/cluster/recover admin* {"survivor":"ghost"}
POST /v1/cluster/upgrade admin*
GET /v1/backup admin*
GET /debug/pprof/ admin*
GET /debug/pprof/{profile} admin*

POST /v1/streams app {"name":"S","subjects":["s"],"replicas":1}
DELETE /v1/tenants/{name} admin*
GET /v1/streams read
GET /v1/streams/{stream} read
PATCH /v1/streams/{stream} app {"max_messages":9}
POST /v1/publish/{subject} app hello
GET /v1/streams/{stream}/messages read
GET /v1/streams/{stream}/messages/{seq} read
PUT /v1/streams/{stream}/consumers/{consumer} app
GET /v1/consumers read
GET /v1/streams/{stream}/consumers read
GET /v1/streams/{stream}/consumers/{consumer} read
POST /v1/streams/{stream}/consumers/{consumer}/pull app
POST /v1/streams/{stream}/consumers/{consumer}/ack app {"seqs":[1]}
POST /v1/streams/{stream}/consumers/{consumer}/pause operator {"for":"1h"}
POST /v1/streams/{stream}/consumers/{consumer}/resume operator
POST /v1/streams/{stream}/consumers/{consumer}/unpin operator {"group":"g"}
DELETE /v1/streams/{stream}/consumers/{consumer} app
GET /v1/dead-letters read
GET /v1/streams/{stream}/dead-letters read
POST /v1/streams/{stream}/redrive operator {"all":true}
POST /v1/streams/{stream}/stepdown operator {"to":"ghost"}
POST /v1/streams/{stream}/verify operator
POST /v1/streams/{stream}/move operator {"nodes":["ghost"]}
POST /v1/streams/{stream}/replace operator {"node":"ghost"}
POST /v1/streams/{stream}/recover admin
GET /v1/streams/{stream}/backup admin
POST /v1/restore admin junk
POST /v1/import admin junk
DELETE /v1/streams/{stream}/messages/{seq} operator
POST /v1/streams/{stream}/purge operator
DELETE /v1/streams/{stream} operator

POST /v1/queues app {"name":"Q","replicas":1}
GET /v1/queues read
GET /v1/queues/{queue} read
POST /v1/queues/{queue}/send app hello
POST /v1/queues/{queue}/receive app
POST /v1/exchanges app {"name":"E"}
GET /v1/exchanges read
GET /v1/exchanges/{exchange} read
POST /v1/exchanges/{exchange}/bind app {"queue":"Q"}
POST /v1/exchanges/{exchange}/send app hello
POST /v1/exchanges/{exchange}/unbind app {"queue":"Q"}
DELETE /v1/exchanges/{exchange} operator
POST /v1/queues/{queue}/purge operator
DELETE /v1/queues/{queue}/groups/{group} operator
DELETE /v1/queues/{queue} operator

GET /v1/audit admin
GET /v1/usage read*
GET /v1/tenants read*
POST /v1/tenants admin* {"name":"third"}
GET /v1/tenants/{name} read
GET /v1/tenants/{name}/usage read
POST /v1/tenants/{name}/keys admin
DELETE /v1/tenants/{name}/keys/{key} admin
POST /v1/tenants/{name}/credentials admin {"name":"C","role":"read"}
GET /v1/tenants/{name}/credentials admin
DELETE /v1/tenants/{name}/credentials/{credential} admin
PATCH /v1/tenants/{name} admin* {"audit_data":true}
POST /v1/tenants/{name}/resume admin*
POST /v1/tenants/{name}/suspend admin*`

// opsRig calls the operations API of a closed cluster's first node.
type opsRig struct {
	*testing.T
	cluster *harness.Cluster
	root    *admin.Client
	http    *http.Client
}

type opsReply struct {
	status int
	code   string
	body   string
	header http.Header
}

func (o *opsRig) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *opsRig) client(config admin.Config) *admin.Client {
	o.Helper()
	config.Servers, config.TLS = []string{o.cluster.Nodes[0].HTTPAddr}, cmp.Or(config.TLS, o.cluster.Nodes[0].TLS)
	c, err := admin.New(config)
	o.must(err)
	o.Cleanup(c.Close)
	return c
}

// tokens returns one for each role, of a new tenant or over the cluster.
func (o *opsRig) tokens(tenant string, limits admin.Limits) map[string]string {
	o.Helper()
	if tenant != admin.DefaultTenant {
		_, err := o.root.CreateTenant(o.Context(), admin.NewTenant{Name: tenant, Limits: limits})
		o.must(err)
	}
	tokens := map[string]string{}
	for _, role := range opsRoles {
		c, err := o.root.CreateCredential(o.Context(), tenant, admin.NewCredential{Name: role, Role: role, Cluster: tenant == admin.DefaultTenant})
		o.must(err)
		tokens[role] = c.Secret
	}
	return tokens
}

// ask takes a path, or a whole URL. Headers come in pairs.
func (o *opsRig) ask(token, method, target, body string, headers ...string) opsReply {
	o.Helper()
	if target[0] == '/' {
		target = o.cluster.Nodes[0].HTTPURL() + target
	}
	request, err := http.NewRequest(method, target, strings.NewReader(body))
	o.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := o.http.Do(request)
	o.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	o.must(err)
	var failure struct{ Error struct{ Code string } }
	_ = json.Unmarshal(text, &failure) // any other reply has no code
	return opsReply{response.StatusCode, failure.Error.Code, string(text), response.Header}
}

func (o *opsRig) want(what string, r opsReply, status int, code string) {
	o.Helper()
	if r.status != status || r.code != code {
		o.Errorf("%s: got %d %.300s, want %d %s", what, r.status, r.body, status, code)
	}
}

func TestOperationsAPI(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{InMemory: true, Size: 3, Closed: true, TLS: true, Prepare: func(n *harness.Node) {
		n.Args = append(n.Args, "--allowed-origins=https://console.test")
	}})
	for name, test := range map[string]func(*opsRig){
		"every route, as everyone": testEveryOpsRoute, "a refused publish": testRefusedOpsPublish, "a revocation": testOpsRevocation,
		"redirects and origins": testOpsRedirectAndOrigin, "the live feed": testLiveFeed,
	} {
		t.Run(name, func(t *testing.T) {
			o := &opsRig{T: t, cluster: cluster, http: &http.Client{
				Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: cluster.Nodes[0].TLS.Clone()},
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			}}
			defer o.http.CloseIdleConnections()
			o.root = o.client(admin.Config{Token: cluster.Token})
			test(o)
		})
	}
}

func (o *opsRig) servedRoutes() map[string]bool {
	var document struct{ Paths map[string]map[string]any }
	o.must(yaml.Unmarshal([]byte(o.ask(o.cluster.Token, "GET", "/v1/openapi.yaml", "").body), &document))
	routes := map[string]bool{}
	for path, item := range document.Paths {
		for method := range item {
			if method != "parameters" && path != "/livez" && path != "/readyz" {
				routes[strings.ToUpper(method)+" "+path] = true
			}
		}
	}
	return routes
}

func testEveryOpsRoute(o *opsRig) {
	own, wide := o.tokens("acme", admin.Limits{}), o.tokens(admin.DefaultTenant, admin.Limits{})
	stranger, untried := o.tokens("rival", admin.Limits{})[admin.RoleAdmin], o.servedRoutes()
	names := strings.NewReplacer("{node}", "ghost", "{stream}", "S", "{subject}", "s", "{seq}", "1", "{consumer}", "C", "{queue}", "Q",
		"{group}", "G", "{exchange}", "E", "{name}", "acme", "{key}", "K", "{credential}", "C", "{profile}", "goroutine")
	for _, line := range strings.FieldsFunc(opsRoutes, func(r rune) bool { return r == '\n' }) {
		row := append(strings.Fields(line), "")
		method, path, body := row[0], names.Replace(row[1]), row[3]
		least, overCluster := strings.CutSuffix(row[2], "*")
		if !untried[method+" "+row[1]] {
			o.Errorf("%s is not served", line)
		}
		delete(untried, method+" "+row[1])

		r := o.ask("", method, path, body)
		if o.want(line+" as nobody", r, 401, "unauthenticated"); r.header.Get("WWW-Authenticate") != "Bearer" {
			o.Errorf("%s gave no challenge", line)
		}
		o.tryAsStranger(stranger, method, path, body, overCluster)
		holders := own
		if overCluster {
			o.want(line+" as a tenant's admin", o.ask(own[admin.RoleAdmin], method, path, body), 403, "forbidden")
			holders = wide
		}
		for rank, role := range opsRoles {
			switch needed := slices.Index(opsRoles, least); {
			case rank < needed:
				o.want(line+" as "+role, o.ask(holders[role], method, path, body), 403, "forbidden")
			case rank > needed: // it gets as far as its parameters, and so does not act again
				o.want(line+" as "+role, o.ask(holders[role], method, path+"?nonsense", body), 400, "bad_request")
			default:
				if r := o.ask(holders[role], method, path, body); r.status == 401 || r.status == 403 || r.status >= 500 || r.code == "stream_not_found" {
					o.Errorf("%s as %s: got %d %s", line, role, r.status, r.body)
				}
			}
		}
	}
	for route := range untried {
		o.Errorf("%s is not in the table", route)
	}
}

// tryAsStranger has another tenant's admin reach for acme's things, and learn nothing of them.
func (o *opsRig) tryAsStranger(token, method, path, body string, overCluster bool) {
	o.Helper()
	what := method + " " + path + " as a stranger"
	ask := func(tenant string) opsReply {
		if strings.Contains(path, "/acme") {
			return o.ask(token, method, strings.Replace(path, "acme", tenant, 1), body)
		}
		return o.ask(token, method, path+"?tenant="+tenant, body)
	}
	existing, missing := ask("acme"), ask("missing")
	if o.want(what, existing, 403, "forbidden"); existing.body != missing.body {
		o.Errorf("%s tells a tenant that exists: %s, but %s", what, existing.body, missing.body)
	}
	if method != "GET" || overCluster || strings.Contains(path, "/acme") || path == "/v1/openapi.yaml" {
		return
	}
	r := o.ask(token, method, path, "")
	if strings.Contains(r.body, `tenant":"acme"`) || r.status != 404 && (strings.Count(path, "/") > 2 || strings.Contains(r.body, `:"S"`)) {
		o.Errorf("%s, in its own tenant: got %d %s", what, r.status, r.body)
	}
}

func testRefusedOpsPublish(o *opsRig) {
	tokens := o.tokens("slow", admin.Limits{Streams: 1, Rates: admin.Rates{BytesIn: 10}})
	app := tokens[admin.RoleApp]
	o.want("a stream", o.ask(app, "POST", "/v1/streams", `{"name":"S","subjects":["s"],"replicas":1}`), 201, "")
	o.want("a second", o.ask(app, "POST", "/v1/streams", `{"name":"T","replicas":1}`), 403, "over_quota")
	conn, err := o.cluster.Nodes[0].Dial(nats.Token(app))
	o.must(err)
	defer conn.Close()
	heard, err := conn.SubscribeSync("s")
	o.must(errors.Join(err, conn.Flush()))

	first := strings.Repeat("x", 1000)
	o.want("a reader's publish", o.ask(tokens[admin.RoleRead], "POST", "/v1/publish/s", "forbidden"), 403, "forbidden")
	o.want("the first", o.ask(app, "POST", "/v1/publish/s", first), 200, "")
	r := o.ask(app, "POST", "/v1/publish/s", "too soon")
	if o.want("the next", r, 429, "rate_limited"); len(r.header.Get("Retry-After")) < 2 {
		o.Errorf("after 100 seconds' worth, Retry-After is %q", r.header.Get("Retry-After"))
	}
	t, err := o.root.UpdateTenant(o.Context(), "slow", admin.TenantPatch{Limits: &admin.LimitsPatch{Rates: admin.RatesPatch{BytesIn: new(uint64)}}})
	if o.must(err); t.Limits != (admin.Limits{Streams: 1}) {
		o.Errorf("the limits are %+v", t.Limits)
	}
	o.want("the last", o.ask(app, "POST", "/v1/publish/s", "last"), 200, "")
	for _, body := range []string{first, "last"} {
		if m, err := heard.NextMsg(harness.Patience); err != nil || string(m.Data) != body {
			o.Fatalf("a subscriber got %v, %v", m, err)
		}
	}
	harness.Await(o, "the usage to count what was admitted, once", func() error {
		report, err := o.client(admin.Config{Token: app}).TenantUsage(o.Context(), "slow", admin.UsageOptions{})
		if err == nil && (report.Tenants[0].MessagesIn != 2 || report.Tenants[0].BytesIn != 1004) {
			err = fmt.Errorf("it is %+v", report)
		}
		return err
	})
}

func testOpsRevocation(o *opsRig) {
	tokens := o.tokens("brief", admin.Limits{})
	owner, ctx := o.client(admin.Config{Token: tokens[admin.RoleAdmin]}), o.Context()
	if _, err := owner.CreateCredential(ctx, "brief", admin.NewCredential{Name: "up", Role: admin.RoleAdmin, Cluster: true}); admin.ErrorCode(err) != admin.CodeForbidden {
		o.Errorf("a tenant's admin asked for rights over the cluster: %v", err)
	}
	created, err := owner.CreateCredential(ctx, "brief", admin.NewCredential{Name: "al", Kind: admin.CredentialPassword, Role: admin.RoleApp})
	o.must(err)
	al := o.client(admin.Config{User: created.User, Password: created.Secret})
	_, err = al.CreateStream(ctx, admin.StreamConfig{Name: "S", Replicas: 1})
	o.must(err)
	o.want("a consumer", o.ask(tokens[admin.RoleApp], "PUT", "/v1/streams/S/consumers/C", ""), 201, "")
	pulled := make(chan error, 1)
	go func() {
		_, err := al.Pull(ctx, "S", "C", admin.PullOptions{Wait: admin.Duration(time.Minute)})
		pulled <- err
	}()
	harness.Await(o, "the pull to wait", func() error {
		c, err := owner.Consumer(ctx, "S", "C")
		if err == nil && c.Waiting == 0 {
			err = errors.New("it does not")
		}
		return err
	})
	o.must(owner.RevokeCredential(ctx, "brief", "al"))
	if err := <-pulled; admin.ErrorCode(err) != "revoked" {
		o.Errorf("the pull ended with %v", err)
	}

	_, err = o.root.SuspendTenant(ctx, "brief")
	o.must(err)
	o.want("while suspended", o.ask(tokens[admin.RoleAdmin], "GET", "/v1/whoami", ""), 403, "suspended")
	o.must(o.root.DeleteTenant(ctx, "brief", admin.DeleteTenantOptions{Contents: true}))
	o.want("once deleted", o.ask(tokens[admin.RoleAdmin], "GET", "/v1/whoami", ""), 401, "unauthenticated")
	harness.Await(o, "the deleted tenant's audit records", func() error {
		log := o.ask(o.cluster.Token, "GET", "/v1/audit?tenant=brief&since=1h", "").body
		if strings.Contains(log+o.cluster.Logs(), created.Secret) {
			o.Fatal("the password is in a log")
		}
		if !strings.Contains(log, `"action":"credential.revoke","target":"al"`) || !strings.Contains(log, `"action":"tenant.delete"`) {
			return errors.New(log)
		}
		return nil
	})
}

func testOpsRedirectAndOrigin(o *opsRig) {
	token := o.cluster.Token
	s, err := o.root.CreateStream(o.Context(), admin.StreamConfig{Name: "LED", Replicas: 1})
	o.must(err)
	leader := o.cluster.Node(s.Leader)
	r := o.ask(token, "GET", o.cluster.Live(leader)[0].HTTPURL()+"/v1/streams/LED", "", "Flotilla-Redirect", "true")
	if o.want("a redirect", r, 307, "redirect"); r.header.Get("Location") != "https://"+leader.HTTPAddr+"/v1/streams/LED" {
		o.Errorf("it leads to %s", r.header.Get("Location"))
	}

	o.want("a preflight", o.ask("", "OPTIONS", "/v1/streams", "", "Origin", "https://console.test", "Access-Control-Request-Method", "POST"), 204, "")
	o.want("another origin", o.ask(token, "GET", "/v1/streams", "", "Origin", "https://other.test"), 403, "cross_origin")
	o.want("a probe", o.ask("", "GET", "/livez", ""), 200, "")
}
