package deploy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const natsPort, httpPort, clusterPort = "4222", "9090", "6222"

var (
	allPorts = []string{natsPort, "5672", httpPort, "9324", clusterPort}
	ownPath  = regexp.MustCompile(`/(etc|var/lib)/flotilla\b`)
)

// node is one process, as its deployment describes it.
type node struct {
	name      string
	hosts     []string          // the names that resolve to it, its own first
	published map[string]string // its ports, by the machine's address that leads to each
	args      []string
	env       map[string]string
	files     map[string]string // by path
	state     string            // the only directory that it may write to

	*harness.Process
	root      string // stands for /
	firstPort int
	localEnv  []string
}

// stage runs a deployment's nodes on loopback.
type stage struct {
	t         *testing.T
	binary    string
	nodes     []*node
	authority string // in PEM; empty without TLS
}

func (s *stage) start() {
	s.t.Helper()
	for _, n := range s.nodes {
		n.root, n.firstPort = harness.TempDir(s.t), harness.ReservePorts(s.t, len(allPorts))
	}
	for _, n := range s.nodes {
		check(s.t, os.MkdirAll(n.root+n.state, 0o700))
		for path, text := range n.files {
			if strings.HasSuffix(path, ".yaml") {
				text = s.localSettings(n, text)
			}
			save(s.t, n.root+path, text)
		}
		// The CLI's default is spelt out, since it has a port too.
		n.env["FLOTILLA_SERVER"] = cmp.Or(n.env["FLOTILLA_SERVER"], "http://localhost:"+httpPort)
		for name, value := range n.env {
			n.localEnv = append(n.localEnv, name+"="+s.local(n, strings.ToLower(strings.TrimPrefix(name, "FLOTILLA_")), value))
		}
		n.Process = harness.Spawn(s.t, harness.Command{Name: n.name, Path: s.binary, Args: n.localArgs(n.args), Env: n.localEnv, Dir: n.root})
	}
}

func (s *stage) localSettings(n *node, text string) string {
	settings := decode[map[string]any](s.t, text)
	for key, value := range settings {
		if list, ok := value.([]any); ok && key == "join" {
			value = strings.Join(decode[[]string](s.t, encode(s.t, list)), ",")
		}
		if word, ok := value.(string); ok {
			settings[key] = s.local(n, key, word)
		} else {
			settings[key] = decode[any](s.t, n.localPaths(encode(s.t, value)))
		}
	}
	return encode(s.t, settings)
}

// local moves one setting to loopback, and fails for one that would not work where it was.
func (s *stage) local(n *node, key, value string) string {
	want := func(ok bool, what string) {
		if !ok {
			s.t.Fatalf("%s of %s is %q, which is not %s", key, n.name, value, what)
		}
	}
	switch {
	case strings.HasSuffix(key, "_addr"):
		host, port, _ := net.SplitHostPort(value)
		want((host == "" || host == "0.0.0.0") && slices.Contains(allPorts, port), "a usual port on every interface")
		return n.address(port)
	case key == "advertise":
		want(value == n.hosts[0], "its own name")
		return "127.0.0.1"
	case key == "nats_advertise":
		want(n.published[value] == natsPort, "where its NATS port is published")
		return n.address(natsPort)
	case key == "server":
		server, err := url.Parse(value)
		want(err == nil && server.Host == "localhost:"+httpPort, "its own HTTP listener")
		return server.Scheme + "://" + n.address(httpPort)
	case key == "join":
		var addresses []string
		for entry := range strings.SplitSeq(value, ",") {
			for _, peer := range s.nodes {
				if slices.Contains(peer.hosts, strings.TrimSuffix(entry, ":"+clusterPort)) {
					addresses = append(addresses, peer.address(clusterPort))
				}
			}
		}
		want(len(addresses) == len(s.nodes), "all the nodes")
		return strings.Join(addresses, ",")
	case key == "data_dir":
		want(strings.HasPrefix(value+"/", n.state+"/"), "in "+n.state)
	}
	return n.localPaths(value)
}

func (n *node) localPaths(text string) string {
	return ownPath.ReplaceAllStringFunc(text, func(path string) string { return n.root + path })
}

func (n *node) localArgs(args []string) (local []string) {
	for _, arg := range args {
		local = append(local, n.localPaths(arg))
	}
	return local
}

func (n *node) address(port string) string {
	return harness.Loopback(n.firstPort + slices.Index(allPorts, port))
}

// exec runs the binary with the node's variables and files, as inside its container.
func (s *stage) exec(n *node, args ...string) error {
	cmd := exec.Command(s.binary, n.localArgs(args)...)
	cmd.Env = n.localEnv
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

// awaitAll waits until every node passes a probe.
func (s *stage) awaitAll(what string, probe func(*node) error) {
	s.t.Helper()
	for _, n := range s.nodes {
		harness.Await(s.t, n.name+" to pass "+what, func() error {
			if n.Exited() {
				s.t.Fatalf("%s has ended", n.name)
			}
			return probe(n)
		})
	}
}

// tlsFor checks a node's certificate against the name that a client would have dialled.
func (s *stage) tlsFor(host string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.authority))
	return &tls.Config{RootCAs: roots, ServerName: host}
}

// request is a GET of a node's HTTP listener. By default it is for the node's own name, with the stage's scheme.
type request struct{ scheme, host, path, token string }

func (s *stage) get(n *node, r request) (string, error) {
	if r.scheme == "" && s.authority != "" {
		r.scheme = "https"
	}
	get, err := http.NewRequest(http.MethodGet, cmp.Or(r.scheme, "http")+"://"+n.address(httpPort)+r.path, http.NoBody)
	check(s.t, err)
	if r.token != "" {
		get.Header.Set("Authorization", "Bearer "+r.token)
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: s.tlsFor(cmp.Or(r.host, n.hosts[0]))}
	reply, err := (&http.Client{Timeout: harness.Patience, Transport: transport}).Do(get)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = &harness.StatusError{Status: reply.StatusCode, Body: string(body)}
	}
	return string(body), err
}

func (s *stage) dial(n *node, token string) (*nats.Conn, error) {
	options := []nats.Option{nats.Token(token), nats.NoReconnect(), nats.Timeout(harness.Patience)}
	if s.authority != "" {
		options = append(options, nats.Secure(s.tlsFor(n.hosts[0])))
	}
	conn, err := nats.Connect("nats://"+n.address(natsPort), options...)
	if err == nil {
		s.t.Cleanup(conn.Close)
	}
	return conn, err
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*harness.StatusError](err)
	return ok && refusal.Status == status
}

// wantClosed checks that no node takes a client without credentials.
func (s *stage) wantClosed() {
	s.t.Helper()
	for _, n := range s.nodes {
		if _, err := s.dial(n, ""); !errors.Is(err, nats.ErrAuthorization) {
			s.t.Errorf("%s answered an anonymous NATS client with %v", n.name, err)
		}
		for _, path := range []string{"/v1/cluster", "/queues", "/metrics"} {
			if _, err := s.get(n, request{path: path}); !hasStatus(err, http.StatusUnauthorized) {
				s.t.Errorf("%s answered an anonymous GET %s with %v", n.name, path, err)
			}
		}
	}
}

// wantReplication leaves a stream on all nodes, with a message and a consumer.
func (s *stage) wantReplication(token string) {
	t := s.t
	t.Helper()
	conn, err := s.dial(s.nodes[0], token)
	check(t, err)
	js := harness.JetStream(t, conn)
	harness.Await(t, "a publish to be stored on every node", func() error {
		stream, err := js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Replicas: len(s.nodes)})
		if err != nil {
			return err
		}
		if _, err := stream.CreateOrUpdateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "worker"}); err != nil {
			return err
		}
		if _, err := js.Publish(t.Context(), "ORDERS", []byte("an order"), jetstream.WithMsgID("1")); err != nil {
			return err
		}
		info, err := stream.Info(t.Context())
		if err != nil {
			return err
		}
		followers := info.Cluster.Replicas
		behind := slices.ContainsFunc(followers, func(p *jetstream.PeerInfo) bool { return !p.Current || p.Lag > 0 })
		if info.State.Msgs != 1 || len(followers) != len(s.nodes)-1 || behind {
			return fmt.Errorf("it has %d messages, and these followers:\n%s", info.State.Msgs, encode(t, followers))
		}
		return nil
	})
}
