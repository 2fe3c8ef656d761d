package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

// firstCluster is what "flotilla init" made, started as it advised.
type firstCluster struct {
	dir                           string
	natsPort, queuePort, httpPort int // of node a; those of b and c follow
	nodes                         []*harness.Process
	variables                     []string // that it said to export
	token                         string
	roots                         *x509.CertPool
	api                           *admin.Client
}

func mustWork(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *firstCluster) run(t *testing.T, args ...string) string {
	t.Helper()
	p := harness.Spawn(t, harness.Command{Name: args[0], Path: harness.Binary(t), Args: args, Env: c.variables, Dir: c.dir})
	if status := p.Wait(); status != 0 {
		t.Fatalf("%q exited with %d: %s", args, status, p.Log())
	}
	return p.Log()
}

func (c *firstCluster) path(name string) string {
	return filepath.Join(c.dir, "flotilla-cluster", name)
}

func (c *firstCluster) read(t *testing.T, name string) []byte {
	t.Helper()
	contents, err := os.ReadFile(c.path(name))
	mustWork(t, err)
	return contents
}

func startFirstCluster(t *testing.T) *firstCluster {
	port := harness.ReservePorts(t, 15)
	c := &firstCluster{dir: harness.TempDir(t), natsPort: port, queuePort: port + 3, httpPort: port + 6, roots: x509.NewCertPool()}
	// No certificate but b's is for its host, so a client that is sent there must ask for that name.
	args := []string{"init", "a=127.0.0.1", "b=localhost", "c=127.0.0.1"}
	for i, listener := range []string{"nats", "queue", "http", "sqs", "cluster"} {
		args = append(args, "--"+listener+"-port", strconv.Itoa(port+3*i))
	}
	advice := c.run(t, args...)
	for _, start := range regexp.MustCompile(`flotilla (serve .*)`).FindAllStringSubmatch(advice, -1) {
		name := fmt.Sprint("node", len(c.nodes))
		c.nodes = append(c.nodes, harness.Spawn(t, harness.Command{Name: name, Path: harness.Binary(t), Args: strings.Fields(start[1]), Dir: c.dir}))
	}
	for _, export := range regexp.MustCompile(`export (.*)`).FindAllStringSubmatch(advice, -1) {
		c.variables = append(c.variables, export[1])
	}
	c.token = strings.TrimSpace(string(c.read(t, "admin.token")))
	c.roots.AppendCertsFromPEM(c.read(t, "ca.pem"))

	var err error
	c.api, err = admin.New(admin.Config{Servers: []string{"https://" + harness.Loopback(c.httpPort)}, Token: c.token, TLS: c.trusting()})
	mustWork(t, err)
	t.Cleanup(c.api.Close)
	harness.Await(t, "three nodes", func() error {
		status, err := c.api.Cluster(t.Context())
		if err == nil && (status.Leader == "" || len(status.Nodes) != 3) {
			return fmt.Errorf("the cluster is %+v", status)
		}
		return err
	})
	return c
}

func (c *firstCluster) trusting() *tls.Config { return &tls.Config{RootCAs: c.roots} }

func (c *firstCluster) queueURL() string { return "melons://" + harness.Loopback(c.queuePort) }

func TestAFirstClusterFromInit(t *testing.T) {
	c := startFirstCluster(t)
	for _, step := range []struct {
		name string
		test func(*testing.T, *firstCluster)
	}{
		{"is closed and speaks TLS", testFirstClusterIsClosed},
		{"takes a renewed certificate", testRenewal},
		{"Go SDK", testGoSDKLogins},
		{"TypeScript SDK", testNodeSDKLogins},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(t, c) })
	}
}

func testFirstClusterIsClosed(t *testing.T, c *firstCluster) {
	c.run(t, "cluster", "status")
	url := "nats://" + harness.Loopback(c.natsPort)
	conn, err := nats.Connect(url, nats.Secure(c.trusting()), nats.Token(c.token), nats.Timeout(harness.Patience))
	mustWork(t, err)
	conn.Close()
	if _, err := nats.Connect(url, nats.Secure(c.trusting()), nats.Timeout(harness.Patience)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a NATS client without credentials got %v", err)
	}
	for code, config := range map[string]*tls.Config{client.CodeUnauthenticated: c.trusting(), "tls": {RootCAs: x509.NewCertPool()}} {
		if _, err := client.Connect(t.Context(), c.queueURL(), client.Options{TLS: config}); client.ErrorCode(err) != code {
			t.Errorf("a queue client got %v, want %s", err, code)
		}
	}
}

func testRenewal(t *testing.T, c *firstCluster) {
	c.run(t, "cert", "node", "a", "--renew")
	renewed, err := tls.LoadX509KeyPair(c.path("nodes/a/node.pem"), c.path("nodes/a/node.pem"))
	mustWork(t, err)
	c.nodes[0].Reload()
	conn, err := tls.Dial("tcp", harness.Loopback(c.httpPort), c.trusting())
	mustWork(t, err)
	defer conn.Close()
	if !conn.ConnectionState().PeerCertificates[0].Equal(renewed.Leaf) {
		t.Error("the node still shows its old certificate")
	}
}
