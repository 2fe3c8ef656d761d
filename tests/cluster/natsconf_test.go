package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	routePassword = "a-password-for-routes"
	sharedConf    = `
host: 127.0.0.1
max_payload: 2MB
max_pending: 100M
write_deadline: 10s
`
	nodeConf = `include ./shared.conf
server_name: $POD
server_tags: ["az:a", ssd]
port: %d
http_port: %d
jetstream { store_dir: %q, max_mem: 1G, max_file: 4G }
cluster {
  name: east
  listen: 127.0.0.1:%d
  authorization { user: route, password: ` + routePassword + ` }
  routes = [%s]
}
`
)

// confNode is a server that has nothing but a nats-server.conf.
type confNode struct {
	*harness.Process
	name, file, clients, monitor string
}

// startFromConf gives three servers files in which each lists the other two.
func startFromConf(t *testing.T, program string, args ...string) (nodes []confNode) {
	dir, first := harness.TempDir(t), harness.ReservePorts(t, 9)
	writeConf(t, filepath.Join(dir, "shared.conf"), sharedConf)
	for i := range 3 {
		route := func(step int) string {
			return "nats-route://route:" + routePassword + "@" + harness.Loopback(first+6+(i+step)%3)
		}
		n := confNode{name: fmt.Sprint("n", i), clients: harness.Loopback(first + i), monitor: harness.Loopback(first + 3 + i)}
		n.file = filepath.Join(dir, n.name+".conf")
		writeConf(t, n.file, fmt.Sprintf(nodeConf, first+i, first+3+i, filepath.Join(dir, n.name), first+6+i, route(1)+", "+route(2)))
		n.Process = harness.Spawn(t, harness.Command{
			Name: n.name, Path: program, Args: append(args, "-c", n.file), Env: []string{"POD=" + n.name}, Dir: harness.TempDir(t),
		})
		nodes = append(nodes, n)
	}
	return nodes
}

func writeConf(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// poll returns an answer's status and the leaves of its JSON, by their paths.
func (n confNode) poll(path string) (map[string]any, error) {
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + n.monitor + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	leaves := map[string]any{"code": response.StatusCode}
	var tree any
	if json.Unmarshal(body, &tree) == nil {
		collectLeaves(leaves, "", tree)
	}
	return leaves, err
}

func collectLeaves(leaves map[string]any, path string, tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, branch := range tree {
			collectLeaves(leaves, path+"."+key, branch)
		}
	case []any:
		for i, branch := range tree {
			collectLeaves(leaves, fmt.Sprint(path, ".", i), branch)
		}
	default:
		leaves[path] = tree
	}
}

func (n confNode) awaitLeaf(t *testing.T, path, leaf string, want any) {
	t.Helper()
	harness.Await(t, n.name+" to answer "+path, func() error {
		leaves, err := n.poll(path)
		if err == nil && leaves[leaf] != want {
			err = fmt.Errorf("%s is not %v: %v", leaf, want, leaves)
		}
		return err
	})
}

// useCluster leaves a replicated stream, a consumer, and a client of the first node with known traffic.
func useCluster(t *testing.T, nodes []confNode) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	connect := func(n confNode) *nats.Conn {
		conn, err := nats.Connect(n.clients, nats.Name("probe"), nats.NoReconnect(), nats.Timeout(harness.Patience))
		must(conn, err)
		t.Cleanup(conn.Close)
		return conn
	}
	for _, n := range nodes {
		n.awaitLeaf(t, "/healthz", "code", http.StatusOK)
	}
	js := harness.JetStream(t, connect(nodes[1]))
	harness.Await(t, "three nodes to take a stream", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second) // nats-server leaves it unanswered while it has no leader
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "S", Subjects: []string{"s"}, Replicas: 3, Placement: &jetstream.Placement{Cluster: "east", Tags: []string{"ssd"}},
		})
		return err
	})
	must(js.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: "C"}))
	must(js.Publish(t.Context(), "s", []byte("hello")))

	conn := connect(nodes[0])
	sub, err := conn.QueueSubscribeSync("echo.*", "workers")
	must(sub, err)
	must(nil, conn.PublishMsg(&nats.Msg{Subject: "echo.a", Header: nats.Header{"A": {"b"}}, Data: []byte("hello")}))
	must(nil, conn.Publish("unheard", []byte("12345678")))
	must(nil, conn.Flush())
	must(sub.NextMsg(harness.Patience))
	connect(nodes[0]).Close()
	nodes[0].awaitLeaf(t, "/connz?state=closed", ".total", 1.0)
	nodes[0].awaitLeaf(t, "/jsz", ".messages", 1.0)
	nodes[0].awaitLeaf(t, "/jsz", ".consumers", 1.0)
	nodes[0].awaitLeaf(t, "/healthz?account=$G&stream=S&consumer=C", "code", http.StatusOK)
}

// monitoredAlike matches, for each request, the leaves that must be there and equal.
// Any other that both servers give must be of one type.
var monitoredAlike = map[string]string{
	"/healthz":                                             `.`,
	"/healthz?js-enabled-only=true":                        `.`,
	"/healthz?stream=S":                                    `.`,
	"/healthz?consumer=C&details=1":                        `.`,
	"/healthz?account=B":                                   `.`,
	"/healthz?account=$G&stream=T":                         `.`,
	"/healthz?account=$G&stream=S&consumer=D&details=true": `.`,
	"/varz": `^\.(server_name|host|http_host|proto|max_(payload|pending|connections|control_line)|ping_.*|write_deadline|tags.*|` +
		`connections|total_connections|slow_consumers|remotes|leafnodes|cluster.(name|addr)|jetstream.(config.max_(memory|storage)|meta.(name|cluster_size)|stats.(storage|memory|accounts)))$`,
	"/jsz": `^\.(streams|consumers|messages|bytes|storage|memory|config.max_(memory|storage)|accounts|total|meta_cluster.(name|cluster_size)|account_details.*)$`,
	"/jsz?consumers=true&config=true": `details.0.(name|id)$|stream_detail.0.(name|cluster.name|config.(name|subjects.0|num_replicas)|state.(messages|bytes|last_seq|consumer_count))$|` +
		`consumer_detail.0.(name|stream_name|num_(ack_pending|waiting)|config.durable_name)$`,
	"/jsz?streams=true":   `stream_detail.0.(name$|config|consumer_detail)`,
	"/jsz?acc=B":          `account_details`,
	"/jsz?streams=x":      `code`,
	"/connz?subs=true":    `^\.(num_connections|total|offset|limit)$|0.(kind|type|ip|name|lang|version|pending_bytes|(in|out)_(msgs|bytes)|subscriptions.*)$`,
	"/connz?subs=detail":  `detail.0.(subject|qgroup|sid|msgs)$`,
	"/connz?offset=1":     `^\.(num_connections|total|offset|connections.*)$`,
	"/connz?state=closed": `^\.total$|reason$`,
	"/connz?sort=stop":    `code`,
	"/connz?sort=height":  `code`,
}

func compareMonitoring(t *testing.T, flotilla, reference confNode) {
	for path, pattern := range monitoredAlike {
		got, err := flotilla.poll(path)
		want, otherErr := reference.poll(path)
		if err != nil || otherErr != nil {
			t.Fatal(err, otherErr)
		}
		alike := regexp.MustCompile(`^code$|` + pattern)
		both := maps.Clone(got)
		maps.Copy(both, want)
		for leaf := range both {
			a, b := got[leaf], want[leaf]
			if alike.MatchString(leaf) && a != b || a != nil && b != nil && reflect.TypeOf(a) != reflect.TypeOf(b) {
				t.Errorf("%s: %s is %#v, and nats-server's is %#v", path, leaf, a, b)
			}
		}
	}
}

func TestAClusterStartsFromNATSServersFiles(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	reference := startFromConf(t, harness.Tool(t, "nats-server"))
	nodes := startFromConf(t, harness.Binary(t), "serve")
	useCluster(t, nodes)
	useCluster(t, reference)
	compareMonitoring(t, nodes[0], reference[0])

	n := nodes[0]
	n.awaitLeaf(t, "/varz", ".in_msgs", 2.0)
	// nats-server counts this only on the consumer's leader, so it is not compared.
	n.awaitLeaf(t, "/jsz?consumers=true", ".account_details.0.stream_detail.0.consumer_detail.0.num_pending", 1.0)
	n.AwaitLog("write_deadline in " + filepath.Join(filepath.Dir(n.file), "shared.conf") + " line 5 has no effect")
	writeConf(t, filepath.Join(filepath.Dir(n.file), "shared.conf"), sharedConf+"debug: true\nmax_payload: 1MB\n")
	if err := syscall.Kill(n.PID(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	n.AwaitLog(`"log_level":"debug","settings":["nats_max_payload"]`)
	if strings.Contains(n.Log(), routePassword) {
		t.Error("the log has the routes' password")
	}

	nodes[1].Kill()
	nodes[2].Kill()
	n.awaitLeaf(t, "/healthz", "code", http.StatusServiceUnavailable)
	n.awaitLeaf(t, "/healthz?js-enabled-only=true", "code", http.StatusOK)
	n.awaitLeaf(t, "/jsz", ".messages", 1.0)
	n.Stop()
}
