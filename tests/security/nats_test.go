package security

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	natsSystemPassword = "the-system-password"
	natsSystemConf     = `accounts { unused {}, $SYS { users: [{user: sys, password: "` + natsSystemPassword + `"}] } }`
)

type natsFields = map[string]any

// natsTenant is a tenant whose clients all use one node.
type natsTenant struct {
	t     *testing.T
	node  *harness.Node
	name  string
	count int // of its credentials
}

type natsCredential struct{ Name, User, Identity, Secret string }

// natsClient has what the node says in -ERR frames.
type natsClient struct {
	*nats.Conn
	t      *testing.T
	js     jetstream.JetStream
	errors chan error
}

func newNATSTenant(t *testing.T, n *harness.Node, name string, limits natsFields) *natsTenant {
	n.MustCall(http.MethodPost, "/v1/tenants", natsFields{"name": name, "limits": limits}, nil)
	return &natsTenant{t: t, node: n, name: name}
}

func (a *natsTenant) credential(wanted natsFields) (c natsCredential) {
	a.count++
	wanted["name"] = fmt.Sprint("c", a.count)
	a.node.MustCall(http.MethodPost, "/v1/tenants/"+a.name+"/credentials", wanted, &c)
	return c
}

func (a *natsTenant) client(role string) *natsClient {
	return connectNATS(a.t, a.node, nats.Token(a.credential(natsFields{"role": role}).Secret))
}

// connectNATS waits for the node to hear of the credential.
func connectNATS(t *testing.T, n *harness.Node, options ...nats.Option) *natsClient {
	t.Helper()
	c := &natsClient{t: t, errors: make(chan error, 16)}
	options = append(options, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.errors <- err }))
	harness.Await(t, "a login", func() (err error) {
		c.Conn, err = n.Dial(options...)
		return err
	})
	c.js = harness.JetStream(t, c.Conn)
	return c
}

func (c *natsClient) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *natsClient) listen(subject string) *nats.Subscription {
	c.t.Helper()
	sub, err := c.SubscribeSync(subject)
	c.must(errors.Join(err, c.FlushTimeout(harness.Patience)))
	return sub
}

func (c *natsClient) next(sub *nats.Subscription) *nats.Msg {
	c.t.Helper()
	m, err := sub.NextMsg(harness.Patience)
	c.must(err)
	return m
}

func (c *natsClient) ask(subject, body string, want ...string) string {
	c.t.Helper()
	m, err := c.Request(subject, []byte(body), harness.Patience)
	c.must(err)
	for _, part := range want {
		if !bytes.Contains(m.Data, []byte(part)) {
			c.t.Errorf("%s: no %s in %s", subject, part, m.Data)
		}
	}
	return string(m.Data)
}

func (c *natsClient) wantError(text string) {
	c.t.Helper()
	select {
	case err := <-c.errors:
		if !strings.Contains(err.Error(), text) {
			c.t.Errorf("got %v, want %s", err, text)
		}
	case <-time.After(harness.Patience):
		c.t.Fatalf("no error %s came", text)
	}
}

func (c *natsClient) createStream(name, subject string) {
	c.t.Helper()
	c.ask("$JS.API.STREAM.CREATE."+name, fmt.Sprintf(`{"name":%q,"subjects":[%q],"allow_direct":true}`, name, subject), `"did_create":true`)
}

func TestNATSDoor(t *testing.T) {
	t.Parallel()
	clients := harness.NewAuthority(t)
	c := harness.Start(t, harness.Options{InMemory: true, Closed: true, TLS: true, Prepare: func(n *harness.Node) {
		n.SetFile("--config", "nats.conf", natsSystemConf)
		n.Args = append(n.Args, "--monitor-addr=127.0.0.1:0", "--tls-client-ca-file="+clients.File, "--tls-client-certs=optional")
	}})
	for name, test := range map[string]func(*testing.T, *harness.Cluster){
		"logins":  func(t *testing.T, c *harness.Cluster) { testNATSLogins(t, c, clients) },
		"tenants": testNATSTenants, "permissions": testNATSPermissions, "reader": testNATSReader,
		"revocation": testNATSRevocation, "quotas": testNATSQuotas, "rates": testNATSRates, "system account": testNATSSystemAccount,
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
	if strings.Contains(c.Logs(), natsSystemPassword) {
		t.Error("a password is in the log")
	}
}

func testNATSLogins(t *testing.T, c *harness.Cluster, clients *harness.Authority) {
	a := newNATSTenant(t, c.Nodes[0], "logins", nil)
	password, token := a.credential(natsFields{"role": "app", "kind": "password"}), a.credential(natsFields{"role": "read"})
	nkey := a.credential(natsFields{"role": "operator", "kind": "nkey"})
	a.credential(natsFields{"role": "admin", "kind": "certificate", "identity": "a-service"})
	pair, err := nkeys.FromSeed([]byte(nkey.Secret))
	if err != nil {
		t.Fatal(err)
	}
	var signed []byte
	for i, option := range []nats.Option{
		nats.UserInfo(password.User, password.Secret),
		nats.Token(token.Secret),
		nats.Nkey(nkey.Identity, func(nonce []byte) (_ []byte, err error) {
			signed, err = pair.Sign(nonce)
			return signed, err
		}),
		nats.Secure(c.Authority.Client(clients.Issue("a-service"))),
	} {
		client := connectNATS(t, c.Nodes[1], option)
		client.ask("$SYS.REQ.USER.INFO", "", fmt.Sprintf(`"user":"c%d","account":"logins"`, i+1))
		if len(client.DiscoveredServers()) == 0 {
			t.Error("it was not told of the other nodes")
		}
	}
	for name, option := range map[string]nats.Option{
		"nobody":              nats.Name("nobody"),
		"wrong password":      nats.UserInfo(password.User, natsSystemPassword),
		"wrong token":         nats.Token(natsSystemPassword),
		"old signature":       nats.Nkey(nkey.Identity, func([]byte) ([]byte, error) { return signed, nil }),
		"unknown certificate": nats.Secure(c.Authority.Client(clients.Issue("a-stranger"))),
	} {
		if _, err := c.Nodes[1].Dial(option); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func testNATSTenants(t *testing.T, c *harness.Cluster) {
	loud, quiet := newNATSTenant(t, c.Nodes[0], "loud", nil).client("admin"), newNATSTenant(t, c.Nodes[0], "quiet", nil).client("admin")
	quiet.createStream("S", "s")
	everything, advisories := quiet.listen(">"), loud.listen("$JS.EVENT.ADVISORY.STREAM.CREATED.>")
	loud.createStream("S", "s")
	loud.createStream("LOUD", "loud")
	loud.ask("s", "loud", `"seq":1`)
	loud.ask("$SYS.REQ.ACCOUNT.PING.CONNZ", "")
	loud.next(advisories)

	quiet.must(quiet.Publish("end", nil))
	for m := quiet.next(everything); m.Subject != "end"; m = quiet.next(everything) {
		if !strings.HasPrefix(m.Subject, "$JS.EVENT.") || bytes.Contains(bytes.ToLower(m.Data), []byte("loud")) {
			t.Errorf("overheard %s: %s", m.Subject, m.Data)
		}
	}
	quiet.must(everything.Unsubscribe())
	quiet.ask("$JS.API.STREAM.NAMES", "", `"streams":["S"]`)
	quiet.ask("$JS.API.STREAM.INFO.S", "", `"messages":0`)
	quiet.ask("$JS.API.STREAM.INFO.LOUD", "", `"code":404`)
	quiet.ask("$JS.API.META.LEADER.STEPDOWN", "", `"code":403`)
	quiet.ask("$JS.API.SERVER.REMOVE", `{"peer":"n3"}`, `"code":403`)
	for _, subject := range []string{"$SYS.REQ.SERVER.PING.CONNZ", "$SYS.REQ.ACCOUNT.PING.CONNZ"} {
		quiet.ask(subject, `{"server_name":"n1","auth":true,"state":2}`, `"total":1,`, `"account":"quiet"`)
	}
	for _, subject := range []string{"PING", "PING.JSZ", "PING.VARZ", quiet.ConnectedServerId() + ".CONNZ"} {
		if _, err := quiet.Request("$SYS.REQ.SERVER."+subject, nil, harness.Patience); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: got %v", subject, err)
		}
	}
}

func testNATSPermissions(t *testing.T, c *harness.Cluster) {
	a := newNATSTenant(t, c.Nodes[0], "permissions", nil)
	caller := a.client("app")
	service := connectNATS(t, a.node, nats.Token(a.credential(natsFields{"role": "app", "permissions": natsFields{
		"publish":   natsFields{"allow": []string{"$SYS.REQ.USER.INFO"}},
		"subscribe": natsFields{"allow": []string{"work.>", "_INBOX.>"}, "deny": []string{"work.secret"}},
		"responses": natsFields{"max": 1, "within": "1m"},
	}}).Secret))
	service.ask("$SYS.REQ.USER.INFO", "", `"deny":["work.secret"]`, `"responses":{"max":1,"ttl":60000000000}`)
	service.listen("other")
	service.wantError(`Permissions Violation for Subscription to "other"`)
	service.must(service.Publish("$JS.API.INFO", nil))
	service.wantError(`Permissions Violation for Publish to "$JS.API.INFO"`)

	work, answers := service.listen("work.*"), caller.listen("answer")
	caller.must(errors.Join(caller.Publish("work.secret", nil), caller.PublishRequest("work.open", "answer", nil)))
	request := service.next(work)
	service.must(errors.Join(request.Respond(nil), request.Respond(nil)))
	caller.next(answers)
	service.wantError(`Permissions Violation for Publish to "answer"`)
}

func testNATSReader(t *testing.T, c *harness.Cluster) {
	a := newNATSTenant(t, c.Nodes[0], "reader", nil)
	app, reader := a.client("app"), a.client("read")
	app.createStream("S", "s")
	app.ask("s", "hello", `"seq":1`)
	app.ask("$JS.API.CONSUMER.CREATE.S.C", `{"stream_name":"S","config":{"durable_name":"C","ack_policy":"explicit"}}`, `"num_pending":1`)
	app.ask("$JS.API.STREAM.DELETE.S", "", `"code":403`)

	reader.ask("$JS.API.STREAM.INFO.S", "", `"messages":1`)
	reader.ask("$JS.API.DIRECT.GET.S.s", "", "hello")
	reader.ask("$JS.API.STREAM.SNAPSHOT.S", `{"deliver_subject":"s"}`, `"code":403`)
	reader.ask("s", "", `"code":403`)
	reader.wantError(`Publish to "s"`)
	reader.must(reader.PublishRequest("$JS.API.DIRECT.GET.S.s", "orders.new", nil))
	reader.wantError(`Publish with Reply of "orders.new"`)
	for _, subject := range []string{"$JS.API.CONSUMER.MSG.NEXT.S.C", "$JS.ACK.S.C.1.1.1.1.0"} {
		if _, err := reader.Request(subject, nil, harness.Patience); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: got %v", subject, err)
		}
		reader.wantError(subject)
	}
	app.ask("$JS.API.CONSUMER.INFO.S.C", "", `"num_pending":1`)
}

func testNATSRevocation(t *testing.T, c *harness.Cluster) {
	a := newNATSTenant(t, c.Nodes[0], "revocation", nil)
	first, second := a.credential(natsFields{"role": "app"}), a.credential(natsFields{"role": "app"})
	revoked, suspended := connectNATS(t, c.Nodes[1], nats.Token(first.Secret)), connectNATS(t, c.Nodes[2], nats.Token(second.Secret))
	a.node.MustCall(http.MethodDelete, "/v1/tenants/revocation/credentials/"+first.Name, nil, nil)
	revoked.wantError(nats.ErrAuthRevoked.Error())
	suspended.must(suspended.FlushTimeout(harness.Patience))
	a.node.MustCall(http.MethodPost, "/v1/tenants/revocation/suspend", nil, nil)
	suspended.wantError(nats.ErrAccountAuthExpired.Error())
	harness.Await(t, "both to be closed", func() error {
		if revoked.IsClosed() && suspended.IsClosed() {
			return nil
		}
		return errors.New("one is open")
	})
	if _, err := c.Nodes[2].Dial(nats.Token(second.Secret)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("got %v", err)
	}
}

func testNATSQuotas(t *testing.T, c *harness.Cluster) {
	a := newNATSTenant(t, c.Nodes[0], "quotas", natsFields{"streams": 1, "consumers": 1, "connections": 1, "storage_bytes": 1000})
	token := nats.Token(a.credential(natsFields{"role": "app"}).Secret)
	client := connectNATS(t, a.node, token)
	if _, err := a.node.Dial(token); err == nil || !strings.Contains(err.Error(), nats.MAX_ACCOUNT_CONNECTIONS_ERR) {
		t.Errorf("got %v", err)
	}
	client.createStream("S", "s")
	client.ask("$JS.API.STREAM.CREATE.T", `{"name":"T"}`, `"err_code":10027`)
	client.ask("$JS.API.CONSUMER.CREATE.S.C", `{"stream_name":"S","config":{"durable_name":"C"}}`, `"name":"C"`)
	client.ask("$JS.API.CONSUMER.CREATE.S", `{"stream_name":"S","config":{}}`, `"err_code":10026`)
	harness.Await(t, "the storage to be full", func() error {
		if answer := client.ask("s", strings.Repeat("x", 1000)); !strings.Contains(answer, `"err_code":10002`) {
			return errors.New(answer)
		}
		return nil
	})
	info, err := client.js.AccountInfo(t.Context())
	client.must(err)
	if l := info.Limits; l.MaxStreams != 1 || l.MaxConsumers != 1 || l.MaxStore != 1000 || info.Streams != 1 || info.Store < 1000 || info.API.Total != 4 {
		t.Errorf("got %+v", info)
	}
	client.Close()
	connectNATS(t, a.node, token)
}

func testNATSRates(t *testing.T, c *harness.Cluster) {
	client := newNATSTenant(t, c.Nodes[0], "rates", natsFields{"rates": natsFields{"bytes_in": 100, "bytes_out": 100}}).client("app")
	client.createStream("S", "s")
	large := strings.Repeat("x", 100_000) // far more than the test's time pays for
	client.ask("s", large, `"seq":1`)
	client.ask("s", "x", `"code":429`)
	client.ask("$JS.API.DIRECT.GET.S.s", "", large)
	client.ask("$JS.API.STREAM.MSG.GET.S", `{"seq":1}`, `"code":429`)
	if m, err := client.Request("$JS.API.DIRECT.GET.S.s", nil, harness.Patience); err != nil || m.Header.Get("Status") != "429" {
		t.Errorf("got %+v and %v", m, err)
	}
	client.ask("$JS.API.STREAM.INFO.S", "", `"messages":1`)
	client.ask("$SYS.REQ.USER.INFO", "", `"account":"rates"`)

	core := client.listen("core")
	client.must(client.Publish("core", nil))
	if _, err := core.NextMsg(100 * time.Millisecond); !errors.Is(err, nats.ErrTimeout) {
		t.Errorf("a core message was not held up: %v", err)
	}
	c.Nodes[0].MustCall(http.MethodPatch, "/v1/tenants/rates", natsFields{"limits": natsFields{"rates": natsFields{"bytes_in": 0, "bytes_out": 0}}}, nil)
	client.next(core)
}

func testNATSSystemAccount(t *testing.T, c *harness.Cluster) {
	n := c.Nodes[0]
	a := newNATSTenant(t, n, "surveyed", nil)
	token := a.credential(natsFields{"role": "admin"}).Secret
	connectNATS(t, n, nats.Token(token)).ask("$JS.API.STREAM.CREATE.SURVEYED", `{"name":"SURVEYED","num_replicas":3}`, `"did_create":true`)
	system := connectNATS(t, n, nats.UserInfo("sys", natsSystemPassword))
	system.ask("$JS.API.STREAM.CREATE.S", `{"name":"S"}`, `"err_code":10039`)
	system.ask("$SYS.REQ.SERVER.PING.JSZ", `{"account":"surveyed","streams":true,"leader_only":true}`, `"name":"SURVEYED"`)

	var varz struct {
		Data struct {
			Port int `json:"http_port"`
		}
	}
	system.must(json.Unmarshal([]byte(system.ask("$SYS.REQ.SERVER.PING.VARZ", `{"server_name":"n1"}`, `"auth_required":true`)), &varz))
	for _, page := range []struct {
		key, path string
		status    int
	}{{"", "/healthz", 200}, {"", "/connz", 401}, {token, "/connz", 403}, {c.Token, "/connz?auth=1", 200}} {
		monitor := n.As(page.key)
		monitor.HTTPAddr = fmt.Sprint("127.0.0.1:", varz.Data.Port)
		var body []byte
		err := monitor.HTTP(http.MethodGet, page.path, &body)
		if refusal, _ := errors.AsType[*harness.StatusError](err); (err == nil) != (page.status == 200) || refusal != nil && refusal.Status != page.status {
			t.Errorf("%s: got %v, want status %d", page.path, err, page.status)
		}
		if bytes.Contains(body, []byte(token)) || bytes.Contains(body, []byte(natsSystemPassword)) {
			t.Errorf("%s shows a secret", page.path)
		}
	}

	sys, tenant := "--user sys --password "+natsSystemPassword, "--token "+token
	for _, command := range []struct{ login, line, want string }{
		{sys, "server ls 3", "n3"},
		{sys, "server report jetstream 3", "n2"},
		{sys, "server report connections 3", "surveyed"},
		{tenant, "account info", "surveyed"},
		{tenant, "account report connections", "surveyed"},
		{sys, "server cluster step-down --force", "New leader elected"},
	} {
		cmd := exec.CommandContext(t.Context(), harness.Tool(t, "nats"), strings.Fields(command.login+" "+command.line)...)
		cmd.Env = []string{"HOME=" + t.TempDir(), "NATS_URL=" + n.URL(), "NATS_CA=" + c.Authority.File, "NATS_TIMEOUT=" + harness.Patience.String()}
		if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), command.want) {
			t.Errorf("nats %s: %v\n%s", command.line, err, output)
		}
	}
}
