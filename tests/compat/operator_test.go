package compat

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestCLIStepDown(t *testing.T) {
	onlyFlotilla(t)
	a, c := withStream(t, jetstream.StreamConfig{}), newCLI(t)
	a.publish("a")
	worker := a.consumer(jetstream.ConsumerConfig{Durable: "worker"})
	for _, command := range []string{"stream cluster step-down " + a.name, "consumer cluster step-down " + a.name + " worker"} {
		first := cluster.AwaitCurrent(a.name).Name
		c.run(command, "New leader elected")
		second := cluster.AwaitCurrent(a.name).Name
		if second == first {
			t.Fatalf("%s leads after nats %s", first, command)
		}
		c.fail(command+" --preferred "+second, "is the leader already")
		c.run(command+" --preferred "+first, fmt.Sprintf("New leader elected %q", first))
	}
	worker.fetch(1)
	c.fail("stream cluster step-down "+a.name+" --preferred nobody", "nobody")
	wantAPIError(t, a.call("STREAM.LEADER.STEPDOWN.absent", ""), 404, 10059)
	wantAPIError(t, a.call("CONSUMER.LEADER.STEPDOWN."+a.name+".absent", ""), 404, 10014)
	wantAPIError(t, a.call("STREAM.PEER.REMOVE."+a.name, `{"peer":"n1"}`), 503, 10075)
	wantAPIError(t, a.call("STREAM.PEER.REMOVE."+a.name, `{"peer":"nobody"}`), 400, 10040)
	wantAPIError(t, a.call("SERVER.REMOVE", `{"peer":"nobody"}`), 400, 10044)
}

func TestCLISurveysTheCluster(t *testing.T) {
	onlyFlotilla(t)
	t.Parallel()
	c := newCLI(t)
	c.run("server ls 3", "n1 │ flotilla", "n2 │ flotilla", "n3 │ flotilla")
	c.run("server report jetstream 3", "JetStream Summary", "* │ flotilla", "RAFT Meta Group Information", "│ yes │")
	c.run("server report jetstream 3 --account $G", "JetStream Summary")
	c.run("server info n2", "Server information for n2", "Maximum Payload: 1.0 MiB")
	c.run("account info", "Account: $G")
	c.run("request $SYS.REQ.SERVER.PING.CONNZ {}", `"num_connections"`)
	c.run("request $SYS.REQ.SERVER.PING.ROUTEZ {}", "No responders")
}

func TestCLIBackupAndRestore(t *testing.T) {
	onlyFlotilla(t)
	a, c, dir := withStream(t, jetstream.StreamConfig{}), newCLI(t), t.TempDir()
	noise := make([]byte, 300<<10) // several chunks in each direction
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	a.publish("a", "b")
	_, err := a.producer.Publish(t.Context(), a.subject("noise"), noise)
	check(t, err)
	worker := a.consumer(jetstream.ConsumerConfig{Durable: "worker"})
	worker.answer("+ACK", worker.fetch(1)...)

	c.fail("backup stream "+a.name+" "+dir+" --no-consumers", "no_consumers")
	c.fail("backup stream "+a.name+" "+dir+" --window-size 1MB", "10185")
	c.run("backup stream "+a.name+" "+dir+" --chunk-size 4KB --check", "compressed data in")
	check(t, a.admin.DeleteStream(t.Context(), a.name))

	file := filepath.Join(dir, "stream.tar.s2")
	archive, err := os.ReadFile(file)
	check(t, err)
	check(t, os.WriteFile(file, archive[:len(archive)/2], 0o600))
	c.fail("backup restore stream "+dir+" --no-progress", "10062")
	_, err = a.admin.Stream(t.Context(), a.name)
	wantError(t, err, jetstream.ErrStreamNotFound)

	check(t, os.WriteFile(file, archive, 0o600))
	c.run("backup restore stream "+dir+" --replicas 2 --tag !disk:old", "Restored stream", "Replicas: 2", "!disk:old", "Messages: 3")
	if messages := worker.fetch(2, 3); !slices.Equal(messages[1].Data(), noise) {
		t.Error("the large message has changed")
	}
}

// ownCluster is for the tests that would disturb others. It has four nodes: n1
// and n2 in az:a, n3 and n4 in az:b, of which n4 alone has an old disk and is in cluster east.
type ownCluster struct {
	*harness.Cluster
	t   *testing.T
	cli *cli
	js  jetstream.JetStream
}

func startOwnCluster(t *testing.T) *ownCluster {
	onlyFlotilla(t)
	t.Parallel()
	c := &ownCluster{t: t, cli: newCLI(t)}
	tags := [][]string{{"az:a"}, {"az:a"}, {"az:b"}}
	c.Cluster = harness.Start(t, harness.Options{InMemory: true, Configure: func(i int, n *harness.Node) { n.Tags = tags[i] }})
	added := c.Add()
	added.Tags = []string{"az:b", "disk:old", "cluster:east"}
	added.Start()
	c.AwaitReady()
	c.cli.cluster, c.js = c.Cluster, c.Nodes[0].JetStream()
	return c
}

// holders names the nodes that hold stream S, once there are that many, all
// current and none of them the one to avoid.
func (c *ownCluster) holders(count int, avoid string) (names []string) {
	c.t.Helper()
	harness.Await(c.t, "the stream's replicas", func() error {
		stream, err := c.js.Stream(c.t.Context(), "S")
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		names = []string{info.Cluster.Leader}
		current := true
		for _, peer := range info.Cluster.Replicas {
			names, current = append(names, peer.Name), current && peer.Current
		}
		if len(names) != count || !current || slices.Contains(names, avoid) {
			return fmt.Errorf("it is on %v", names)
		}
		return differ(info.State.Msgs, 1)
	})
	slices.Sort(names)
	return names
}

// spareHolder returns a node of stream S's three that neither leads the meta group,
// which the CLI would not remove, nor serves the test's own client.
func (c *ownCluster) spareHolder() *harness.Node {
	c.t.Helper()
	holders, leader := c.holders(3, ""), c.Nodes[0].ClusterStatus().Leader
	return c.Node(holders[slices.IndexFunc(holders, func(name string) bool { return name != leader && name != "n1" })])
}

func TestCLIChangesPlacement(t *testing.T) {
	c := startOwnCluster(t)
	c.cli.run("stream add S --subjects s --cluster east --defaults", "Placement Cluster: east", "Leader: n4")
	c.cli.run("pub --jetstream s hello", "Sequence: 1")
	c.cli.fail("stream edit S --replicas 2 --force", "10005")

	c.cli.run("stream edit S --cluster flotilla --tag !disk:old --metadata flotilla.spread_by=az --replicas 2 --force")
	if got := c.holders(2, "n4"); got[1] != "n3" {
		t.Fatalf("the stream is on %v", got)
	}
	c.cli.run("stream edit S --metadata owner=me --force", "!disk:old", "flotilla.spread_by: az", "owner: me")
	c.cli.fail("stream edit S --replicas 3 --force", "10005")

	leaver := c.holders(2, "n4")[0]
	c.cli.run("stream cluster peer-remove S "+leaver, "Requested removal")
	c.holders(2, leaver)

	c.cli.run("stream edit S --metadata flotilla.spread_by= --replicas 3 --force")
	equal(t, "the stream's nodes", c.holders(3, "n4"), []string{"n1", "n2", "n3"})
}

func TestCLIChangesTheMetaGroup(t *testing.T) {
	c := startOwnCluster(t)
	c.cli.run("stream add S --subjects s --replicas 3 --defaults")
	c.cli.run("pub --jetstream s hello", "Sequence: 1")

	first := c.Nodes[0].ClusterStatus().Leader
	c.cli.run("server cluster step-down --force", "New leader elected")
	c.cli.run("server cluster step-down --force --host "+first, fmt.Sprintf("New leader elected %q", first))

	leaver := c.spareHolder()
	var counted struct {
		Data struct{ Streams, Messages int }
	}
	harness.Await(t, "the node to count its replica", func() error {
		m, err := c.js.Conn().Request("$SYS.REQ.SERVER.PING.JSZ", fmt.Appendf(nil, `{"server_name":%q}`, leaver.Name), patience)
		check(t, err)
		check(t, json.Unmarshal(m.Data, &counted))
		return differ([]int{counted.Data.Streams, counted.Data.Messages}, []int{1, 1})
	})

	warned := make(chan struct{}, 1)
	leaver.Connect(nats.LameDuckModeHandler(func(*nats.Conn) { warned <- struct{}{} }))
	leaver.Stop()
	harness.Await(t, "the lame duck's warning", func() error { return differ(len(warned), 1) })
	for _, node := range c.Live() {
		harness.Await(t, "the node to be missed", func() error { return differ(node.ClusterStatus().Online(leaver.Name), false) })
	}
	c.cli.run("server cluster peer-remove --force " + leaver.Name)
	c.holders(3, leaver.Name)
	harness.Await(t, "the node to be gone", func() error { return differ(len(c.Nodes[0].ClusterStatus().Nodes), 3) })
}

func TestCLIRemovesARunningNode(t *testing.T) {
	c := startOwnCluster(t)
	c.cli.run("stream add S --subjects s --replicas 3 --defaults")
	c.cli.run("pub --jetstream s hello", "Sequence: 1")
	leaver := c.spareHolder()
	conn := leaver.Connect()
	c.cli.cluster = &harness.Cluster{Nodes: []*harness.Node{leaver}}
	c.cli.run("server cluster peer-remove --force " + leaver.Name)
	c.holders(3, leaver.Name)

	// A node answers its requests in order, so a survey's answer would come first.
	harness.Await(t, "the removed node to leave the surveys", func() error {
		answers := ask(t, conn, "$SYS.REQ.SERVER."+conn.ConnectedServerId(), "")
		check(t, conn.PublishRequest("$SYS.REQ.USER.INFO", answers.sub.Subject, nil))
		return differ(strings.Contains(string(answers.next().Data), "statsz"), false)
	})
	harness.Await(t, "the removed node to turn new clients away", func() error {
		socket, err := net.Dial("tcp", conn.ConnectedAddr())
		if err == nil {
			_ = socket.Close()
		}
		return differ(err != nil, true)
	})
}
