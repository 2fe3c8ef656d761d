package hazards

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// Removing a member amid partitions and kills lost acknowledged records.
// https://github.com/nats-io/nats-server/issues/7545
func TestNoNodeIsRemovedWithoutAQuorum(t *testing.T) {
	c := start(t, faults.Options{Size: 5})
	drive.AwaitVoters(t, c.Cluster, 5)
	load := drive.Steady("ORDERS").Begin(t, c.Cluster, 5)
	c.Isolate(c.Nodes[0])
	c.Kill(c.Nodes[:3]...)

	var refusal *harness.StatusError
	if err := c.Node("n5").HTTP(http.MethodDelete, "/v1/nodes/n4", nil); !errors.As(err, &refusal) {
		t.Fatalf("removing a node with two of five alive gave error %v, want a refusal", err)
	}
	c.HealLinks()
	c.Restart()
	load.AwaitProgress("after the healing")
	load.Finish(5)
	drive.WantMembers(t, c.Nodes[0], "n1", "n2", "n3", "n4", "n5")
}

// A node with a wiped disk could vote for a stale peer, and so discard committed data.
// https://github.com/nats-io/nats-server/pull/7038
func TestAWipedNodeDoesNotElectAStaleOne(t *testing.T) {
	c := start(t, faults.Options{})
	keeper, wiped, stale := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	js := keeper.JetStream()
	drive.CreateStream(t, js, "LEDGER", 3)
	drive.Publish(t, js, "LEDGER", 1, 5)
	c.AwaitCurrent("LEDGER")
	stale.Stop()
	drive.Publish(t, js, "LEDGER", 6, 10)
	keeper.Kill()
	c.Wipe(wiped)

	wiped.Start()
	stale.Start()
	drive.AwaitUnreadyFor(t, stale, "quorum")
	stale.AwaitLog(`"peer":"` + wiped.Name + `"`)
	js = stale.JetStream()
	for range sized(2, 40) {
		if ack, err := js.Publish(t.Context(), "LEDGER", []byte("usurper"), drive.NoRetry); !drive.Unavailable(err) {
			t.Fatalf("a stale node and an empty one answered a publish with %+v and error %v", ack, err)
		}
	}
	if wiped.Ready() == nil || strings.Contains(wiped.Log()+stale.Log(), "leading the stream") {
		t.Fatal("a stale node and an empty one made a majority")
	}

	keeper.Start()
	drive.AwaitWhole(t, c.Cluster, "LEDGER", 3)
	drive.AwaitPlacedOn(t, c.Cluster, "LEDGER", c.Nodes...)
	wantMessagesFromEach(t, c, "LEDGER", 10)
}

// Scaling and moving could keep a replica that lacked data, revive removed peers, or wedge a stream.
// https://github.com/nats-io/nats-server/pull/8432
func TestOverlappingScalesAndMovesLoseNothing(t *testing.T) {
	c := start(t, faults.Options{})
	load := drive.Steady("ORDERS").Begin(t, c.Cluster, 1)
	var holder *harness.Node
	for range sized(2, 30) {
		holder = c.Live(c.AwaitLeader("ORDERS"))[0]
		change(t, holder, http.MethodPatch, "", drive.Object{"replicas": 3})
		change(t, holder, http.MethodPatch, "", drive.Object{"replicas": 1})
		change(t, holder, http.MethodPost, "/move", drive.Object{"nodes": []string{holder.Name}})
		drive.AwaitPlacedOn(t, c.Cluster, "ORDERS", holder)
		load.AwaitProgress("on " + holder.Name)
	}

	holder.Kill()
	drive.AwaitOffline(t, c.Cluster, holder)
	drive.AwaitMetaLeader(t, c.Cluster)
	asked, needed := c.Live()[0], c.Live()[1]
	drive.WantRefusal(t, asked.HTTP(http.MethodDelete, "/v1/nodes/"+holder.Name, nil), "unsafe") // the only copy
	drive.WantRefusal(t, asked.HTTP(http.MethodDelete, "/v1/nodes/"+needed.Name, nil), "unsafe") // the quorum

	c.Restart()
	drive.WantMembers(t, asked, "n1", "n2", "n3")
	for _, n := range asked.ClusterStatus().Nodes {
		if n.Draining {
			t.Errorf("a refused removal left %s draining", n.Name)
		}
	}
	load.AwaitProgress("after the refusals")
	load.Finish(1)
}

// change begins a change of the members of ORDERS at the first moment that it is
// not refused for the sake of the one before.
func change(t *testing.T, asked *harness.Node, method, route string, request drive.Object) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%v to be accepted", request), func() error {
		err := asked.Call(method, "/v1/streams/ORDERS"+route+"?wait=false", request, nil)
		if refusal, ok := errors.AsType[*harness.StatusError](err); err != nil && (!ok || refusal.Status != http.StatusConflict) {
			t.Fatal(err)
		}
		return err
	})
}

// Streams and consumers held elections every few minutes, even at a low load.
// https://github.com/nats-io/nats-server/issues/7101
func TestOnlyTheStreamsOfALostLeaderHoldElections(t *testing.T) {
	c := start(t, faults.Options{})
	var streams []string
	for i := range sized(4, 200) {
		streams = append(streams, "S"+strconv.Itoa(i))
	}
	load := drive.Workload{Publishers: 1, Streams: drive.Steady(streams...).Streams}.Begin(t, c.Cluster, 3)
	js, want := c.Nodes[0].JetStream(), map[string]int{}
	for _, stream := range streams {
		want[stream] = 1
		for i := range sized(3, 25) {
			must(t, drive.ErrorOf(js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: "C" + strconv.Itoa(i)})))
		}
	}
	keepUp(10*time.Minute, func() { load.AwaitProgress("with no fault") })
	awaitElections(t, c, want)

	victim := c.AwaitLeader(streams[0])
	for _, stream := range streams {
		if c.AwaitLeader(stream) == victim {
			want[stream]++
		}
	}
	victim.Kill()
	load.AwaitProgress("without " + victim.Name)
	c.Restart()
	load.Finish(3)
	awaitElections(t, c, want)
}

var changeOfLeader = regexp.MustCompile(`"stream":"(\w+)".*"(leading the stream|handed over the lead)`)

// awaitElections counts each stream's leaders, less those that were handed the lead.
// It waits only for the two lines of a handover, since the count never falls otherwise.
func awaitElections(t *testing.T, c *faults.Cluster, want map[string]int) {
	t.Helper()
	harness.Await(t, "the elections to add up", func() error {
		got := map[string]int{}
		for _, line := range changeOfLeader.FindAllStringSubmatch(c.Logs(), -1) {
			got[line[1]] += map[string]int{"leading the stream": 1, "handed over the lead": -1}[line[2]]
		}
		if delete(got, "AUDIT"); !maps.Equal(got, want) {
			return fmt.Errorf("they are %v, want %v", got, want)
		}
		return nil
	})
}
