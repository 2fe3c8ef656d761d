package queues

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// engineSettings is an appsettings.json as editors leave them. The harness's flags give the addresses.
const engineSettings = "\uFEFF" + `{
  "Logging": {"LogLevel": {"Default": "Information"}},
  // The broker
  "MelonMQ": {
    "ChannelCapacity": 2,
    "TcpTls": {"Enabled": true, "CertificatePath": %q, "CertificatePassword": "secret"},
    "Security": {
      "RequireAuth": true,
      "Users": {"alice": "pbkdf2-sha256$10000$MDEyMzQ1Njc4OWFiY2RlZg==$cuOITDVXQXwg4RQ5Bx0ExcR1VT/x58FAc0rjB1K/QwM="},
      "RequireAdminApiKey": true,
      "AdminApiKey": "admin-key",
      "ApiKeys": [{"Name": "ci", "Key": "operator-key", "Role": "operator"},],
    },
    "QueueGC": {"MaxQueues": 6},
  },
}`

// engineGuarded is a cluster with credentials, low limits and hasty garbage collection.
type engineGuarded struct {
	*harness.Cluster
	tls *tls.Config
}

func TestAClusterFromAnAppSettingsFile(t *testing.T) {
	t.Parallel()
	dir := harness.TempDir(t)
	certificate, settings := filepath.Join(dir, "broker.pfx"), filepath.Join(dir, "appsettings.json")
	g := engineGuarded{tls: &tls.Config{RootCAs: engineCertificate(t, certificate)}}
	if err := os.WriteFile(settings, fmt.Appendf(nil, engineSettings, certificate), 0o600); err != nil {
		t.Fatal(err)
	}
	g.Cluster = harness.Start(t, harness.Options{InMemory: true, Configure: func(i int, n *harness.Node) {
		n.NATSAddr, n.SQSAddr, n.APIKey = "off", "off", "admin-key"
		n.Args = []string{"-c", settings, "--queue-gc-interval", "50ms", "--queue-gc-idle", "1ms"}
		if i == 2 {
			n.Env = []string{"MelonMQ__Security__ProtectReadEndpoints=false"}
		}
	}})
	// In turn, since they share the limit on queues.
	t.Run("keys", g.testKeys)
	t.Run("login", g.testLogin)
	t.Run("capacity", g.testCapacity)
	t.Run("collection", g.testCollection)
	t.Run("race", g.testPublishesRacingWithCollection)
	t.Run("limit", g.testMaxQueues)
	for _, secret := range []string{"admin-key", "operator-key", "wonderland"} {
		if strings.Contains(g.Logs(), secret) {
			t.Errorf("the logs have %s", secret)
		}
	}
}

// engineCertificate writes a PKCS#12 file for loopback, and returns the pool that trusts it.
func engineCertificate(t *testing.T, path string) *x509.CertPool {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	certificate, err := x509.ParseCertificate(der)
	check(err)
	pfx, err := pkcs12.Modern.Encode(key, certificate, nil, "secret")
	check(err)
	check(os.WriteFile(path, pfx, 0o600))
	pool := x509.NewCertPool()
	pool.AddCert(certificate)
	return pool
}

func (g engineGuarded) dial(t *testing.T, node int) *melon.Client {
	t.Helper()
	socket, err := tls.Dial("tcp", g.Nodes[node].QueueAddr, g.tls)
	if err != nil {
		t.Fatal(err)
	}
	return melon.Over(t, socket)
}

func (g engineGuarded) login(t *testing.T, node int) *melon.Client {
	t.Helper()
	c := g.dial(t, node)
	c.Must("AUTH", melon.Fields{"username": "alice", "password": "wonderland"})
	return c
}

// declare returns a durable queue that goes with the test.
func (g engineGuarded) declare(t *testing.T) (queue string) {
	t.Helper()
	queue = webDeclare(t, g.Nodes[0], nil)
	t.Cleanup(func() { webDo(t, g.Nodes[0], "DELETE /queues/"+queue, nil) })
	return queue
}

func (g engineGuarded) testKeys(t *testing.T) {
	const guarded, openToReads = 0, 2
	queue := g.declare(t)
	for _, c := range []struct {
		node       int
		key, route string
		status     int
	}{
		{guarded, "", "GET /health", 401},
		{guarded, "", "GET /queues", 401},
		{guarded, "", "POST /queues/declare", 401},
		{guarded, "wrong", "POST /queues/declare", 401},
		{guarded, "admin-key", "GET /queues", 200},
		{guarded, "operator-key", "POST /queues/declare", 200},
		{guarded, "operator-key", "GET /v1/streams", 200},
		{guarded, "operator-key", "GET /v1/audit", 403},
		{guarded, "", "GET /%761/streams", 401},
		{guarded, "", "GET /livez", 200},
		{guarded, "", "GET /readyz", 200},
		{guarded, "", "GET /metrics", 200},
		{openToReads, "", "GET /queues", 200},
		{openToReads, "", "GET /queues/" + queue + "/consume", 401},
		{openToReads, "", "GET /v1/streams", 401},
	} {
		caller := *g.Nodes[c.node]
		caller.APIKey = c.key
		var request any
		if c.route == "POST /queues/declare" {
			request = webObject{"name": queue}
		}
		webWant(t, &caller, c.route, request, c.status, "")
	}
}

func (g engineGuarded) testLogin(t *testing.T) {
	queue, stranger := g.declare(t), g.dial(t, 1)
	for _, reply := range []melon.Frame{
		stranger.Call("AUTH", melon.Fields{"username": "alice", "password": "guess"}), stranger.Call("PUBLISH", melon.Message(queue, "refused")),
	} {
		if reply.Type != "ERROR" {
			t.Errorf("a stranger got %v", reply)
		}
	}
	g.login(t, 1).Publish(queue, "taken")
	webConsume(t, g.Nodes[2], queue, "taken")
}

func (g engineGuarded) testCapacity(t *testing.T) {
	n, queue := g.Nodes[1], g.declare(t)
	webPublish(t, n, queue, "one", "two")
	c := g.dial(t, 1).Hello()
	c.Must("AUTH", melon.Fields{"username": "alice", "password": "wonderland"})
	c.Refused("PUBLISH", melon.Message(queue, "refused"), "capacity of 2")

	published := make(chan error, 1)
	go func() {
		published <- n.Call(http.MethodPost, "/queues/"+queue+"/publish", webObject{"message": "three"}, nil)
	}()
	webWantHeld(t, g.Nodes[2], queue, 2, 0)
	webConsume(t, g.Nodes[2], queue, "one", "two", "three")
	if err := <-published; err != nil {
		t.Error(err)
	}
}

func (g engineGuarded) testMaxQueues(t *testing.T) {
	webDo(t, g.Nodes[0], "POST /queues/gc", nil)
	var queue string
	for range 6 {
		queue = g.declare(t)
	}
	webWant(t, g.Nodes[1], "POST /queues/declare", webObject{"name": "seventh"}, http.StatusBadRequest, "6 ")
	webWant(t, g.Nodes[1], "POST /queues/declare", webObject{"name": queue}, http.StatusOK, "")
	c := g.login(t, 2)
	c.Refused("PUBLISH", melon.Message("seventh", "x"), "6 ")
	c.Subscribe(queue, melon.Fields{"group": "uncounted"})
	tcpDeclare(t, c, tcpStream(1))
	webWant(t, g.Nodes[1], "GET /queues/gc/status", nil, http.StatusOK, `"maxQueues":6,"onlyNonDurable":true,"totalQueues":6`)
}

func TestALoneNodeNeedsOnlyItsAppSettingsFile(t *testing.T) {
	t.Parallel()
	dir, port := harness.TempDir(t), harness.ReservePorts(t, 2)
	settings := fmt.Appendf(nil, `{"MelonMQ": {"TcpPort": %d, "HttpPort": "%d", "Observability": {"Prometheus": {"EndpointPath": "/prom"}}}}`, port, port+1)
	if err := os.WriteFile(filepath.Join(dir, "appsettings.json"), settings, 0o600); err != nil {
		t.Fatal(err)
	}
	start := func() *harness.Node {
		command := harness.Command{Name: "lone", Path: harness.Binary(t), Dir: dir, Args: []string{"serve", "-c", "appsettings.json"}}
		n := &harness.Node{Process: harness.Spawn(t, command), QueueAddr: harness.Loopback(port), HTTPAddr: harness.Loopback(port + 1)}
		n.AwaitLog("started")
		harness.Await(t, "the node to be ready", func() error { return n.HTTP(http.MethodGet, "/readyz", nil) })
		return n
	}
	n := start()
	c := melon.Dial(t, n.QueueAddr)
	c.Publish("jobs", "held")
	c.Subscribe("jobs")
	c.Expect("held")
	webWant(t, n, "GET /prom", nil, http.StatusOK, `melonmq_messages_published_total{queue="jobs",replicated="false",source="tcp"} 1`)
	webWant(t, n, "GET /health", nil, http.StatusOK, `"expectedNodes":1,"nodes":[]},"connections":1,"status":"healthy"`)

	// A stop answers the polls that wait, and gives back what subscribers hold.
	polled := make(chan error, 1)
	go func() { polled <- n.HTTP(http.MethodGet, "/queues/jobs/consume", nil) }()
	webAwaitWaiting(t, n, "jobs", 2)
	n.Stop()
	if err := <-polled; err == nil || !strings.Contains(err.Error(), "shutting down") {
		t.Errorf("the poll ended with %v", err)
	}
	n = start()
	webWantHeld(t, n, "jobs", 1, 0)
	webWant(t, n, "GET /queues/jobs/consume", nil, http.StatusOK, `"message":"held","redelivered":true`)
}
