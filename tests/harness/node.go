package harness

import (
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Node is one server. Its embedded Process is the latest, and is nil before the
// first Start. Changes to its fields take effect at the next Start.
type Node struct {
	*Process

	Name    string
	DataDir string
	// Its listeners, as host:port.
	NATSAddr, HTTPAddr, ClusterAddr, QueueAddr, SQSAddr string

	Binary string   // a build of Flotilla, or empty for that of the function Binary
	Join   []string // cluster addresses
	Expect int      // zero leaves the flag out
	Key    string   // the cluster key; empty for none
	Tags   []string
	Args   []string // further arguments
	Env    []string // further variables
	Conf   string   // further lines of nats-server's configuration

	// These are for the harness's clients, and take effect at once.
	APIKey string      // sent as X-Api-Key, and as a NATS token; empty for none
	TLS    *tls.Config // nil for none

	cluster *Cluster
}

// URL is where NATS clients connect.
func (n *Node) URL() string { return "nats://" + n.NATSAddr }

// SQSURL is the endpoint for SQS clients.
func (n *Node) SQSURL() string { return n.webURL(n.SQSAddr) }

// HTTPURL is the root of the HTTP APIs.
func (n *Node) HTTPURL() string { return n.webURL(n.HTTPAddr) }

func (n *Node) webURL(address string) string {
	if n.TLS != nil {
		return "https://" + address
	}
	return "http://" + address
}

// As returns a copy of the node whose clients send another APIKey, or none. It is not for Start.
func (n *Node) As(key string) *Node {
	other := *n
	other.APIKey = key
	return &other
}

// NewAddresses moves every listener to a port that the node has not had.
func (n *Node) NewAddresses() {
	n.cluster.t.Helper()
	first := ReservePorts(n.cluster.t, 5)
	n.NATSAddr, n.HTTPAddr, n.ClusterAddr, n.QueueAddr = Loopback(first), Loopback(first+1), Loopback(first+2), Loopback(first+3)
	n.SQSAddr = Loopback(first + 4)
}

// Start starts a process on the node's data directory, and does not wait for it.
func (n *Node) Start() {
	c := n.cluster
	c.t.Helper()
	if n.Process != nil && !n.Exited() {
		c.t.Fatalf("%s is running already", n.Name)
	}
	command := c.options.System.command(c.t, n)
	command.Name, command.Dir = n.Name, c.dir
	command.Args = append(command.Args, n.Args...)
	command.Env = append(command.Env, n.Env...)
	n.Process = spawn(c.t, command)
	c.processes = append(c.processes, n.Process)
}

// Restart starts a node that was killed or stopped, and waits until it is
// ready. That takes a majority: Cluster.Restart starts several nodes at once.
func (n *Node) Restart() {
	n.cluster.t.Helper()
	n.Start()
	n.AwaitReady()
}

// AwaitReady waits until the node says that it is ready.
func (n *Node) AwaitReady() {
	n.cluster.t.Helper()
	Await(n.cluster.t, n.Name+" to be ready", func() error {
		if n.Exited() {
			return hopelessError{n.unaskedExit()}
		}
		return n.Ready()
	})
}

// Ready asks the node whether it is ready, and returns its reason if not.
func (n *Node) Ready() error {
	return n.HTTP(http.MethodGet, n.cluster.options.System.readinessPath(), nil)
}

// Live reports whether the node was started, and not since frozen or ended.
func (n *Node) Live() bool { return n.Process != nil && n.Responsive() }

// Connect returns a connection to this node and no other, which does not
// reconnect. It is closed when the cluster's T ends.
func (n *Node) Connect(options ...nats.Option) *nats.Conn {
	n.cluster.t.Helper()
	return connect(n.cluster.t, n.URL(), slices.Concat(n.natsOptions(), []nats.Option{nats.NoReconnect()}, options))
}

// Dial is Connect with no credentials but those in the options, and returns a refusal.
func (n *Node) Dial(options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(n.URL(), slices.Concat(n.As("").natsOptions(), []nats.Option{nats.NoReconnect(), nats.Timeout(Patience)}, options)...)
	if err == nil {
		n.cluster.t.Cleanup(conn.Close)
	}
	return conn, err
}

func (n *Node) natsOptions() (options []nats.Option) {
	if n.APIKey != "" {
		options = append(options, nats.Token(n.APIKey))
	}
	if n.TLS != nil {
		options = append(options, nats.Secure(n.TLS))
	}
	return options
}

// JetStream returns a JetStream client on a new connection from Connect.
func (n *Node) JetStream(options ...jetstream.JetStreamOpt) jetstream.JetStream {
	n.cluster.t.Helper()
	return JetStream(n.cluster.t, n.Connect(), options...)
}

// JetStream returns a JetStream client whose calls wait for Patience.
func JetStream(t T, conn *nats.Conn, options ...jetstream.JetStreamOpt) jetstream.JetStream {
	t.Helper()
	js, err := jetstream.New(conn, append([]jetstream.JetStreamOpt{jetstream.WithDefaultTimeout(Patience)}, options...)...)
	if err != nil {
		t.Fatalf("make a JetStream client: %v", err)
	}
	return js
}

func connect(t T, urls string, options []nats.Option) *nats.Conn {
	t.Helper()
	defaults := []nats.Option{nats.Timeout(Patience), nats.ReconnectWait(50 * time.Millisecond), nats.MaxReconnects(-1)}
	conn, err := nats.Connect(urls, append(defaults, options...)...)
	if err != nil {
		t.Fatalf("connect to %s: %v", urls, err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// withJetStream makes one attempt of a wait, on a connection of its own.
func (n *Node) withJetStream(attempt func(context.Context, jetstream.JetStream) error) error {
	conn, err := nats.Connect(n.URL(), append(n.natsOptions(), nats.NoReconnect(), nats.Timeout(probeTimeout))...)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	return attempt(ctx, js)
}
