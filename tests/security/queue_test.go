package security

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// queueTenant is a tenant of a closed node with TLS, as the queue and SQS doors see it.
type queueTenant struct {
	t    *testing.T
	node *harness.Node
	path string // in the operations API

	AccountID string `json:"account_id"`
	AccessKey string `json:"access_key"`
	SecretKey string `json:"secret_key"`
}

func newQueueTenant(t *testing.T, n *harness.Node, name string, limits melon.Fields) *queueTenant {
	t.Helper()
	q := &queueTenant{t: t, node: n, path: "/v1/tenants/" + name}
	q.operate("POST", "/v1/tenants", melon.Fields{"name": name, "limits": limits}, q)
	return q
}

func (q *queueTenant) operate(method, path string, request, reply any) {
	q.t.Helper()
	if err := q.node.Call(method, path, request, reply); err != nil {
		q.t.Fatal(err)
	}
}

// token returns the secret of a new credential, whose name is its role.
func (q *queueTenant) token(role string) string {
	q.t.Helper()
	var made struct{ Secret string }
	q.operate("POST", q.path+"/credentials", melon.Fields{"name": role, "role": role}, &made)
	return made.Secret
}

func (q *queueTenant) dial(config *tls.Config) *melon.Client {
	q.t.Helper()
	socket, err := tls.Dial("tcp", q.node.QueueAddr, config)
	if err != nil {
		q.t.Fatal(err)
	}
	return melon.Over(q.t, socket)
}

// connect returns a client that has sent HELLO, and logged in.
func (q *queueTenant) connect(token string) *melon.Client {
	q.t.Helper()
	c := q.dial(q.node.TLS).Hello()
	c.Must("AUTH", melon.Fields{"password": token})
	return c
}

// ask sends "METHOD path body" to the HTTP API, and checks the status.
func (q *queueTenant) ask(key, line string, status int) (string, http.Header) {
	q.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequest(parts[0], q.node.HTTPURL()+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		q.t.Fatal(err)
	}
	request.Header.Set("X-Api-Key", key)
	reply, err := q.node.HTTPClient().Do(request)
	if err != nil {
		q.t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != status {
		q.t.Fatalf("%.60s: got %d %s and %v, want %d", line, reply.StatusCode, body, err, status)
	}
	return string(body), reply.Header
}

func (q *queueTenant) wantCode(reply melon.Frame, code string) {
	q.t.Helper()
	if reply.Type != "ERROR" || reply.Text("code") != code {
		q.t.Errorf("got %v, want the code %s", reply, code)
	}
}

// wantPage checks that a page has each of the parts, or lacks one that starts with "!".
func (q *queueTenant) wantPage(key, path string, parts ...string) {
	q.t.Helper()
	page, _ := q.ask(key, "GET "+path, http.StatusOK)
	for _, part := range parts {
		if text, absent := strings.CutPrefix(part, "!"); strings.Contains(page, text) == absent {
			q.t.Errorf("%s does not fit %s:\n%.3000s", path, part, page)
		}
	}
}

func TestQueueDoors(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t) // of the clients
	cluster := harness.Start(t, harness.Options{Size: 1, Closed: true, TLS: true, Prepare: func(n *harness.Node) {
		n.Args = append(n.Args, "--tls-client-ca-file", authority.File, "--tls-client-certs", "optional")
	}})
	n := cluster.Nodes[0]

	t.Run("nobody", func(t *testing.T) {
		q := &queueTenant{t: t, node: n}
		c := q.dial(n.TLS)
		if welcome := c.Must("HELLO", melon.Fields{"version": 1}); !strings.Contains(welcome.JSON(), `"authRequired":true`) || strings.Contains(welcome.JSON(), n.QueueAddr) {
			t.Errorf("got %v", welcome)
		}
		q.wantCode(c.Call("AUTH", melon.Fields{"password": "a guess"}), "unauthenticated")
		q.wantCode(c.Call("LOCATE", melon.Fields{"queue": "jobs"}), "unauthenticated")
		for _, path := range []string{"/health", "/queues", "/metrics"} {
			q.ask("", "GET "+path, http.StatusUnauthorized)
		}
	})

	t.Run("a password or a certificate", func(t *testing.T) {
		q := newQueueTenant(t, n, "doors", nil)
		q.operate("POST", q.path+"/credentials", melon.Fields{"name": "ann", "role": "app", "kind": "password", "password": "a long enough password"}, nil)
		q.operate("POST", q.path+"/credentials", melon.Fields{"name": "box", "role": "app", "kind": "certificate", "identity": "box-1"}, nil)
		// A certificate that is no credential only gets a client as far as AUTH.
		user := q.dial(cluster.Authority.Client(authority.Issue("box-2")))
		user.Refused("PUBLISH", melon.Message("jobs", "early"), "Authentication required")
		user.Must("AUTH", melon.Fields{"username": "ann+doors", "password": "a long enough password"})
		user.Publish("jobs", "hello")
		box := q.dial(cluster.Authority.Client(authority.Issue("box-1")))
		box.Subscribe("jobs")
		box.Consume("hello")
	})

	t.Run("tenants", func(t *testing.T) {
		a, b := newQueueTenant(t, n, "ants", nil), newQueueTenant(t, n, "bees", nil)
		ant, bee := a.token("app"), b.token("app")
		own, other := a.connect(ant), b.connect(bee)
		own.Publish("hill", "sugar")
		own.Must("PUBLISH", melon.Message("", "lost", melon.Fields{"exchange": "trail"}))
		own.Subscribe("hill")
		held := own.Expect("sugar")

		b.wantCode(other.Call("LOCATE", melon.Fields{"queue": "hill"}), "queue_not_found")
		b.wantCode(other.Call("ACK", held.Tag()), "unknown_tag")
		other.Call("ACK", held.Receipt())
		other.Refused("AUTH", melon.Fields{"password": ant}, "open a new one")
		if reply := own.Must("ACK", held.Receipt()); reply.Fields["applied"] != true {
			t.Errorf("another tenant has settled the delivery: %v", reply)
		}
		b.ask(bee, "GET /queues/hill/consume", http.StatusNotFound)
		b.wantPage(bee, "/stats", `"connections":1,`, `"counter.messages_published":0`, "!hill")
		b.wantPage(bee, "/metrics", `flotilla_queue_unroutable_total{tenant="bees"} 0`, "!ants", "!hill", "!(none)")
		const published = `melonmq_messages_published_total{queue="hill",replicated="false",source="tcp",tenant="ants"} 1`
		a.wantPage(ant, "/metrics", published, `flotilla_queue_unroutable_total{tenant="ants"} 1`, "!bees")
		a.wantPage(cluster.Token, "/metrics", published, `tenant="bees"`, "\nflotilla_queue_unroutable_total 0")

		reader := a.token("read")
		a.wantPage(reader, "/queues", "hill")
		a.ask(reader, "GET /queues/hill/consume", http.StatusForbidden)
		a.ask(ant, "DELETE /queues/hill", http.StatusForbidden)
		a.wantCode(a.connect(reader).Call("PUBLISH", melon.Message("hill", "x")), "forbidden")
	})

	t.Run("revocation and suspension", func(t *testing.T) {
		q := newQueueTenant(t, n, "leavers", nil)
		app, operator := q.token("app"), q.token("operator")
		revoked, staying := q.connect(app), q.connect(operator)
		revoked.Publish("jobs", "unfinished")
		revoked.Subscribe("jobs")
		revoked.Expect("unfinished")
		q.operate("DELETE", q.path+"/credentials/app", nil, nil)
		q.wantCode(revoked.Reply(0), "revoked")
		revoked.AwaitEnd()
		q.ask(app, "GET /queues", http.StatusUnauthorized)
		staying.Subscribe("jobs")
		staying.Expect("unfinished")

		q.operate("POST", q.path+"/suspend", nil, nil)
		q.wantCode(staying.Reply(0), "suspended")
		staying.AwaitEnd()
		q.ask(operator, "GET /queues", http.StatusForbidden)
	})

	t.Run("quotas", func(t *testing.T) {
		q := newQueueTenant(t, n, "small", melon.Fields{"connections": 1, "streams": 1})
		token := q.token("app")
		first, second := q.connect(token), q.dial(n.TLS).Hello()
		q.wantCode(second.Call("AUTH", melon.Fields{"password": token}), "over_quota")
		first.Must("AUTH", melon.Fields{"password": token})
		first.Publish("one", "x")
		q.wantCode(first.Call("PUBLISH", melon.Message("two", "x")), "over_quota")
		q.ask(token, `POST /queues/declare {"name":"two"}`, http.StatusForbidden)
		first.Close()
		harness.Await(t, "the closed connection's place", func() error {
			if reply := second.Call("AUTH", melon.Fields{"password": token}); reply.Type == "ERROR" {
				return fmt.Errorf("got %v", reply)
			}
			return nil
		})
	})

	t.Run("rates", func(t *testing.T) {
		const rate = 1000
		q := newQueueTenant(t, n, "hasty", melon.Fields{"rates": melon.Fields{"bytes_in": rate}})
		token := q.token("app")
		plain, extended := q.dial(n.TLS), q.connect(token)
		plain.Must("AUTH", melon.Fields{"password": token})
		plain.Must("DECLAREQUEUE", melon.Fields{"queue": "jobs"})
		began := time.Now()
		plain.Publish("jobs", strings.Repeat("x", 3*rate)) // a second's burst, and two of debt

		refusal := extended.Call("PUBLISH", melon.Message("jobs", "x"))
		_, header := q.ask(token, `POST /queues/jobs/publish {"message":"x"}`, http.StatusTooManyRequests)
		if q.wantCode(refusal, "throttled"); refusal.Int("retryAfterMs") <= 0 || header.Get("Retry-After") == "" {
			t.Errorf("got %v, and the headers %v", refusal, header)
		}
		if plain.Publish("jobs", "slowed"); time.Since(began) < 2*time.Second {
			t.Errorf("a plain client was held up for only %v", time.Since(began))
		}
	})
}
