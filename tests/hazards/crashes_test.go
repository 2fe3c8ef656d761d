package hazards

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// A few kills erased a stream for good, although every write was synced.
// https://github.com/nats-io/nats-server/issues/6888
func TestRandomKillsLoseNothing(t *testing.T) {
	c := start(t, faults.Options{})
	load := drive.Steady("ORDERS").Begin(t, c.Cluster, 3)
	random := rand.New(rand.NewPCG(*seed, 0))
	for range sized(4, 50) {
		var victims []*harness.Node
		for _, i := range random.Perm(3)[:1+random.IntN(3)] {
			victims = append(victims, c.Nodes[i])
		}
		c.Kill(victims...)
		c.Restart()
		load.AwaitProgress(fmt.Sprintf("after %v were killed", drive.NamesOf(victims...)))
	}
	load.Finish(3)
}

// Acks went out long before the sync, so nodes that crashed together lost acknowledged data.
// https://github.com/nats-io/nats-server/issues/7564
func TestAPowerCutOfEveryNodeLosesNothing(t *testing.T) {
	c := start(t, faults.Options{})
	load := drive.Steady("ORDERS").Begin(t, c.Cluster, 3)
	for range sized(1, 20) {
		for _, cut := range []func(...*harness.Node){c.PowerCutHard, c.PowerCut} {
			cut(c.Nodes...)
			c.Restart()
			load.AwaitProgress("after a power cut")
		}
	}
	load.Finish(3)
}

// One power failure amid pauses left nodes serving different histories.
// https://github.com/nats-io/nats-server/issues/7567
func TestAPowerCutBetweenPausesLeavesOneHistory(t *testing.T) {
	c := start(t, faults.Options{Size: 5})
	early, pivot, late := c.Nodes[:2], c.Nodes[2], c.Nodes[3:]
	drive.CreateStream(t, pivot.JetStream(), "LEDGER", 5)
	drive.StepDown(c.Cluster, "LEDGER", pivot)
	each := func(nodes []*harness.Node, do func(*harness.Node)) {
		for _, n := range nodes {
			do(n)
		}
	}
	each(early, (*harness.Node).Freeze)
	// Otherwise the entries would wait in their sockets.
	each(early, func(n *harness.Node) { drive.AwaitOffline(t, c.Cluster, n) })
	drive.Publish(t, pivot.JetStream(), "LEDGER", 1, 20)

	// Of the next majority, only the node that lost power has these messages.
	c.PowerCutHard(pivot)
	each(late, (*harness.Node).Freeze)
	each(early, (*harness.Node).Thaw)
	c.Restart()
	drive.Publish(t, c.AwaitLeader("LEDGER").JetStream(), "LEDGER", 21, 40)

	each(late, (*harness.Node).Thaw)
	c.AwaitReady()
	wantMessagesFromEach(t, c, "LEDGER", 40)
}

// After two of three nodes restarted under load, writes hung while the status was healthy.
// https://github.com/nats-io/nats-server/issues/8519
func TestWritesResumeAfterBothFollowersRestartAndHealthSaysWhen(t *testing.T) {
	c := start(t, faults.Options{})
	keys := sized(2000, 1_000_000)
	config := bucket("KV", 3)
	config.MaxBytes = int64(keys) * 100
	create(t, c.Nodes[0].JetStream(), config)
	leader := c.AwaitCurrent("KV")
	js, value := leader.JetStream(), drive.Noise(0, 128)
	put := func(i int) *nats.Msg { return &nats.Msg{Subject: "KV." + strconv.Itoa(i%keys), Data: value} }
	must(t, pour(js, keys, put))
	load := drive.Workload{Publishers: 1, Streams: drive.Steady("ORDERS").Streams}.Begin(t, c.Cluster, 3)

	c.Kill(c.Live(leader)...)
	drive.AwaitUnreadyFor(t, leader, "quorum")
	keepUp(20*time.Second, func() {
		if err := pour(js, 100, put); !drive.Unavailable(err) || leader.Ready() == nil {
			t.Fatalf("without followers a put gave error %v, and readiness error %v", err, leader.Ready())
		}
	})

	for _, n := range c.Nodes {
		if n != leader {
			n.Start()
		}
	}
	leader.AwaitReady()
	must(t, pour(js, keys, put))
	c.AwaitReady()
	load.AwaitProgress("after the followers returned")
	load.Finish(3)
	drive.WantIdentical(t, c.Cluster, "KV", 3)
}

// Restarted replicas drifted from the others in their first or last sequence, and stayed so.
// https://github.com/nats-io/nats-server/issues/5441
func TestAReplicaThatMissedACompactionDoesNotDrift(t *testing.T) {
	// A leader keeps 16 MiB of log behind a checkpoint, and takes one every 16 MiB.
	bulk := sized(160, 1600)
	c := start(t, faults.Options{})
	absent, js := c.Nodes[2], c.Nodes[0].JetStream()
	create(t, js, bucket("KV", 3))
	events := create(t, js, jetstream.StreamConfig{Name: "EVENTS", Replicas: 3, Retention: jetstream.InterestPolicy})
	consumer := drive.CreateWorker(t, js, "EVENTS")
	drive.Publish(t, js, "EVENTS", 1, 10)
	fill(t, js, "KV.replaced", 1, 10)
	c.AwaitCurrent("KV")
	c.AwaitCurrent("EVENTS")
	absent.Kill()

	// These changes reach it only through checkpoints.
	drive.Confirm(t, drive.Fetch(t, consumer, 5)[:3]...)
	must(t, events.DeleteMsg(t.Context(), 7))
	fill(t, js, "EVENTS", bulk, bulkBytes)
	fill(t, js, "KV.kept", 1, 10)
	fill(t, js, "KV.replaced", bulk, bulkBytes)

	c.Restart()
	for name, want := range map[string][3]int{"KV": {2, bulk + 2, 2}, "EVENTS": {4, bulk + 10, bulk + 6}} {
		drive.WantIdentical(t, c.Cluster, name, 3)
		if !regexp.MustCompile(`"stream":"` + name + `".*installed a checkpoint`).MatchString(absent.Log()) {
			t.Errorf("%s caught up with %s from the log, which proves nothing", absent.Name, name)
		}
		for _, n := range c.Nodes {
			drive.StepDown(c.Cluster, name, n)
			state := drive.OpenStream(t, n.JetStream(), name).CachedInfo().State
			if got := [3]int{int(state.FirstSeq), int(state.LastSeq), int(state.Msgs)}; got != want {
				t.Errorf("under %s, the first and last sequence and the count of %s are %v, want %v", n.Name, name, got, want)
			}
		}
	}
	drive.StepDown(c.Cluster, "EVENTS", absent)
	drive.WantBody(t, events, 4, drive.Body("EVENTS", 4))
	drive.WantBody(t, events, uint64(bulk), drive.Noise(0, bulkBytes))
	drive.WantStanding(t, consumer, drive.Standing{Deliveries: 5, LastDelivered: 5, AckFloor: 3, AckPending: 2})
}
