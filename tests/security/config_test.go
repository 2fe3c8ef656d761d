package security

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"golang.org/x/crypto/bcrypt"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

const configSecret = "a-secret-from-the-settings"

// configHash runs one of the commands that make hashes for the settings.
func configHash(t *testing.T, command, secret string) string {
	t.Helper()
	cmd := exec.Command(harness.Binary(t), "config", command)
	cmd.Stdin = strings.NewReader(secret + "\n")
	hash, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(hash))
}

func configWantStatus(t *testing.T, n *harness.Node, route string, want int) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	status, refusal := http.StatusOK, new(harness.StatusError)
	if err := n.HTTP(method, path, nil); errors.As(err, &refusal) {
		status = refusal.Status
	} else if err != nil {
		t.Fatal(err)
	}
	if status != want {
		t.Errorf("%s with the key %q: status %d, want %d", route, n.APIKey, status, want)
	}
}

func configLogIn(t *testing.T, n *harness.Node, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := n.Dial(append(options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func configWantRefusal(t *testing.T, n *harness.Node, who string, options ...nats.Option) {
	t.Helper()
	if _, err := n.Dial(options...); err == nil {
		t.Errorf("%s has logged in", who)
	}
}

// configMayPublish is for a connection that has had no error before.
func configMayPublish(t *testing.T, conn *nats.Conn, subject string) bool {
	t.Helper()
	if err := errors.Join(conn.Publish(subject, nil), conn.FlushTimeout(harness.Patience)); err != nil {
		t.Fatal(err)
	}
	return !errors.Is(conn.LastError(), nats.ErrPermissionViolation)
}

func configWantOneStream(t *testing.T, conn *nats.Conn) {
	t.Helper()
	js := harness.JetStream(t, conn)
	_, first := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "A"})
	if _, second := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "B"}); first != nil || second == nil {
		t.Errorf("with a quota of one stream, two gave %v and %v", first, second)
	}
}

func TestSettingsInYAMLAndTheirReload(t *testing.T) {
	t.Parallel()
	const tenants = "tenants: [{name: acme, limits: {streams: 1}}]\n"
	ann := fmt.Sprintf("- {name: ann, tenant: acme, role: app, password_hash: %q}\n", configHash(t, "hash-password", configSecret))
	others := fmt.Sprintf("credentials:\n- {name: ci, role: read, token_hash: %q}\n- {name: web, role: app, certificate: web}\n", configHash(t, "hash-token", configSecret))
	clients, monitor := harness.NewAuthority(t), harness.Loopback(harness.ReservePorts(t, 1))
	save := func(n *harness.Node, clients *harness.Authority, lists string) {
		n.SetFile("--config", "settings.yaml", fmt.Sprintf("tls_client_ca_file: %s\ntls_client_certs: optional\nmonitor_addr: %s\n%s", clients.File, monitor, lists))
	}
	c := harness.Start(t, harness.Options{Size: 1, Closed: true, TLS: true, Prepare: func(n *harness.Node) { save(n, clients, tenants+others+ann) }})
	n := c.Nodes[0]
	wantCertificate := func(name string, addresses ...string) {
		t.Helper()
		for _, address := range addresses {
			conn, err := tls.Dial("tcp", address, n.TLS)
			if err != nil {
				t.Fatal(err)
			}
			if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
				t.Errorf("%s shows the certificate of %s, want %s", address, got, name)
			}
			_ = conn.Close()
		}
	}
	annConn, webConn := configLogIn(t, n, nats.UserInfo("ann+acme", configSecret)), configLogIn(t, n, nats.Secure(c.Authority.Client(clients.Issue("web"))))
	configWantOneStream(t, annConn)
	configWantRefusal(t, n, "nobody")
	configWantStatus(t, n.As(configSecret), "GET /v1/streams", 200)
	configWantStatus(t, n.As(configSecret), "POST /v1/cluster/stepdown", 403)
	configWantStatus(t, n.As(""), "GET /v1/streams", 401)

	// Nothing of a reload takes effect while a part of it is wrong.
	newClients := harness.NewAuthority(t)
	save(n, newClients, tenants+others)
	mismatched := *c.Authority.Issue("renewed")
	mismatched.KeyFile = c.Authority.Issue("another").KeyFile
	n.SetCertificate(&mismatched)
	if err := n.TryReload(); err == nil || !strings.Contains(err.Error(), "none of its certificates is for the private key") {
		t.Errorf("with another certificate's key, the reload gave %v", err)
	}
	wantCertificate(n.Name, n.HTTPAddr)
	configMayPublish(t, annConn, "a")

	n.SetCertificate(c.Authority.Issue("renewed"))
	n.Reload()
	wantCertificate("renewed", n.QueueAddr, n.HTTPAddr, n.SQSAddr, monitor)
	harness.Await(t, "the revoked user to be dropped", func() error {
		if !annConn.IsClosed() {
			return errors.New("it is connected")
		}
		return nil
	})
	configWantRefusal(t, n, "a revoked user", nats.UserInfo("ann+acme", configSecret))
	configMayPublish(t, webConn, "a")
	configWantRefusal(t, n, "a client of the former authority", nats.Secure(c.Authority.Client(clients.Issue("web"))))
	state, err := configLogIn(t, n, nats.Secure(c.Authority.Client(newClients.Issue("web")))).TLSConnectionState()
	if err != nil || state.PeerCertificates[0].Subject.CommonName != "renewed" {
		t.Errorf("NATS clients do not get the new certificate: %v", err)
	}

	old := c.Authority.Client(nil)
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	if _, err := tls.Dial("tcp", n.SQSAddr, old); err == nil {
		t.Error("TLS 1.1 is accepted")
	}
	if strings.Contains(c.Logs(), configSecret) || strings.Contains(c.Logs(), c.Token) {
		t.Error("the log has a secret")
	}
}

func TestUsersOfANATSServerFile(t *testing.T) {
	t.Parallel()
	authority, monitor := harness.NewAuthority(t), harness.Loopback(harness.ReservePorts(t, 1))
	pair, _ := nkeys.CreateUser()
	public, _ := pair.PublicKey()
	hash, _ := bcrypt.GenerateFromPassword([]byte(configSecret), bcrypt.MinCost)
	server := authority.Issue("server")
	conf := fmt.Sprintf(`
		tls { cert_file: %q, key_file: %q }
		https: %q
		no_auth_user: visitor
		accounts {
			Shop {
				jetstream { max_streams: 1 }
				users: [{user: ann, password: %q}, {nkey: %s, permissions: {publish: "orders.*"}}, {user: visitor, permissions: {publish: news}}]
			}
			Chat { users: [{user: bob, password: %[6]q}] }
			$SYS { users: [{user: ops, password: %[6]q}] }
		}`, server.CertFile, server.KeyFile, monitor, hash, public, configSecret)
	n := harness.Start(t, harness.Options{Size: 1, Closed: true, Prepare: func(n *harness.Node) { n.SetFile("-c", "nats.conf", conf) }}).Nodes[0]
	secure := *n
	secure.TLS = authority.Client(nil)

	ann, bob := configLogIn(t, &secure, nats.UserInfo("ann", configSecret)), configLogIn(t, &secure, nats.UserInfo("bob", configSecret))
	configWantOneStream(t, ann)
	configWantRefusal(t, &secure, "a guesser", nats.UserInfo("ann", "guess"))
	inShop, err := ann.SubscribeSync("*")
	if err = errors.Join(err, ann.Flush()); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		conn            *nats.Conn
		allowed, denied string
	}{
		{bob, "chat", "$JS.API.STREAM.CREATE.A"},
		{configLogIn(t, &secure, nats.Nkey(public, pair.Sign)), "orders.new", "news"},
		{configLogIn(t, &secure), "news", "orders.new"},
	} {
		if !configMayPublish(t, c.conn, c.allowed) || configMayPublish(t, c.conn, c.denied) {
			t.Errorf("a user cannot publish to %s, or can to %s", c.allowed, c.denied)
		}
	}
	if m, err := inShop.NextMsg(harness.Patience); err != nil || m.Subject != "news" {
		t.Errorf("the account's first message is %+v, %v; want its visitor's", m, err)
	}
	for url, want := range map[string]int{
		"https://" + monitor + "/varz":                                   200,
		"http://ops:" + configSecret + "@" + n.HTTPAddr + "/v1/tenants":  200,
		"http://ann:" + configSecret + "@" + n.HTTPAddr + "/v1/nodes/n1": 403,
		"http://" + n.HTTPAddr + "/v1/streams":                           401,
	} {
		response, err := secure.HTTPClient().Get(url)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: status %d, want %d", url, response.StatusCode, want)
		}
	}
}

func TestCertificatesAreTheUsersOfANATSServerFile(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	server := authority.Issue("server")
	conf := fmt.Sprintf(`
		tls { cert_file: %q, key_file: %q, ca_file: %q, verify_and_map: true, handshake_first: true }
		authorization { users: [{user: "CN = ann", permissions: {publish: news}}] }`, server.CertFile, server.KeyFile, authority.File)
	n := harness.Start(t, harness.Options{Size: 1, Closed: true, Prepare: func(n *harness.Node) { n.SetFile("-c", "nats.conf", conf) }}).Nodes[0]
	with := func(c *harness.Certificate) []nats.Option {
		return []nats.Option{nats.Secure(authority.Client(c)), nats.TLSHandshakeFirst()}
	}
	if ann := configLogIn(t, n, with(authority.Issue("ann"))...); !configMayPublish(t, ann, "news") || configMayPublish(t, ann, "other") {
		t.Error("the certificate does not have its user's permissions")
	}
	configWantRefusal(t, n, "a certificate that is no user's", with(authority.Issue("bob"))...)
	configWantRefusal(t, n, "another authority's certificate", with(harness.NewAuthority(t).Issue("ann"))...)
	configWantRefusal(t, n, "a token without a certificate", append(with(nil), nats.Token(n.APIKey))...)
}

func TestAnAppSettingsFileLeavesOpenOnlyWhatMelonMQWould(t *testing.T) {
	t.Parallel()
	save := func(n *harness.Node, security string) {
		n.SetFile("-c", "appsettings.json", `{"MelonMQ": {"Security": {`+security+`}}}`)
	}
	n := harness.Start(t, harness.Options{Size: 1, Closed: true, Prepare: func(n *harness.Node) {
		save(n, `"RequireAuth": true, "RequireHashedPasswords": false, "Users": {"alice": "`+configSecret+`"}`)
	}}).Nodes[0]
	wantQueueDoor := func(open bool) {
		t.Helper()
		if reply := melon.Dial(t, n.QueueAddr).Call("DECLAREQUEUE", melon.Fields{"queue": "q"}); (reply.Type != "ERROR") != open {
			t.Errorf("without a login, got %v", reply)
		}
	}
	wantQueueDoor(false)
	melon.Dial(t, n.QueueAddr).Must("AUTH", melon.Fields{"username": "alice", "password": configSecret})
	configLogIn(t, n, nats.UserInfo("alice", configSecret))
	configWantRefusal(t, n, "nobody")
	configWantStatus(t, n.As(""), "GET /queues", 200)
	configWantStatus(t, n.As(""), "GET /v1/streams", 401)
	response, err := n.HTTPClient().Get("http://alice:" + configSecret + "@" + n.HTTPAddr + "/v1/streams")
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusUnauthorized {
		t.Errorf("a user of the TCP port gets status %d over HTTP", response.StatusCode)
	}

	save(n, `"RequireAdminApiKey": true, "ApiKeys": [{"Key": "`+configSecret+`", "Role": "read"}]`)
	n.Reload()
	wantQueueDoor(true)
	configWantStatus(t, n.As(""), "GET /queues", 401)
	configWantStatus(t, n.As(""), "GET /metrics", 200)
	configWantStatus(t, n.As(configSecret), "GET /queues", 200)
	configWantStatus(t, n.As(configSecret), "DELETE /queues/q", 403)
}
