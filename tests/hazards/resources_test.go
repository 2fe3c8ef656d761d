package hazards

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/faults/disk"
	"github.com/flotillamq/flotilla/tests/harness"
)

// A large stream was still being restored after half an hour. Tests assert nothing
// about speed, so this one shows the cause to be absent: a start that read the old
// messages would notice that one is damaged. The benchmark "restart" has the times.
// https://github.com/nats-io/nats-server/issues/4914
func TestARestartDoesNotReadTheStoredMessages(t *testing.T) {
	c := start(t, faults.Options{Size: 1, Args: []string{"--scrub-rate", "1KB"}})
	n, js := c.Nodes[0], c.Nodes[0].JetStream()
	count, size := sized(40, 10_000_000), sized(bulkBytes, 128)
	for _, name := range []string{"SMALL", "LARGE"} {
		drive.CreateStream(t, js, name, 1)
		drive.Publish(t, js, name, 1, 1)
	}
	fill(t, js, "LARGE", count, size)
	drive.Checkpoint(c.Cluster, "LARGE", n)
	faults.FlipText(t, n, drive.Body("LARGE", 1))

	for _, end := range []func(*harness.Node){(*harness.Node).Kill, (*harness.Node).Stop} {
		end(n)
		n.Restart()
		js = n.JetStream()
		drive.WantMessages(t, js, "SMALL", 1)
		drive.WantBody(t, drive.OpenStream(t, js, "LARGE"), uint64(count+1), drive.Noise(0, size))
		if strings.Contains(n.Log(), "damaged") {
			t.Fatal("the node read its oldest message in order to start")
		}
	}
	// The damage was there to be found.
	_, _ = drive.OpenStream(t, js, "LARGE").GetMsg(t.Context(), 1)
	n.AwaitLog("damaged")
}

// Many keys took several times their size on disk in memory, until the process was killed.
// https://github.com/nats-io/nats-server/issues/8485
func TestDistinctSubjectsAndIDsMeetARefusalBeforeMemoryRunsOut(t *testing.T) {
	budget := sized(64<<20, 512<<20)
	padding := strings.Repeat("x", sized(2000, 20))
	c := start(t, faults.Options{Args: []string{"--max-memory", strconv.Itoa(budget)}})
	config := bucket("KV", 3)
	config.Duplicates = time.Hour
	stream := create(t, c.Nodes[0].JetStream(), config)
	leader := c.AwaitCurrent("KV")
	c.SlowDisk(c.Live(leader)[0], 100*time.Millisecond)

	// The subjects alone would take twice the budget.
	js := leader.JetStream()
	err := pour(js, 2*budget/len(padding), func(i int) *nats.Msg {
		key := strconv.Itoa(i) + padding
		return &nats.Msg{Subject: "KV." + key, Header: nats.Header{jetstream.MsgIDHeader: {key}}}
	})
	drive.WantNoRoom(t, err, "memory")
	drive.WantBody(t, stream, 1, nil)

	must(t, js.DeleteStream(t.Context(), "KV"))
	c.AwaitReady()
	drive.CreateStream(t, js, "LATER", 3)
	harness.Await(t, "publishes to be taken again", func() error {
		return drive.ErrorOf(js.Publish(t.Context(), "LATER", nil, drive.NoRetry))
	})
}

// A full disk led to a crash loop, and then to the loss of a stream with one replica.
// https://github.com/nats-io/nats-server/issues/5382
func TestAFullDiskRefusesPublishesAndHarmsNothing(t *testing.T) {
	const floor, room = 16 << 20, 24 << 20
	c := start(t, faults.Options{Size: 1, Args: []string{"--min-free-bytes", strconv.Itoa(floor)}})
	n, js := c.Nodes[0], c.Nodes[0].JetStream()
	drive.CreateStream(t, js, "KEPT", 1)
	drive.CreateStream(t, js, "BULK", 1)
	drive.Publish(t, js, "KEPT", 1, 10)
	capacity := c.Used(n) + floor + room
	c.SetCapacity(n, capacity)

	data, stored := drive.Noise(0, bulkBytes), uint64(0)
	var err error
	for ; stored*bulkBytes < floor+room; stored++ {
		if _, err = js.Publish(t.Context(), "BULK", data, drive.NoRetry); err != nil {
			break
		}
	}
	drive.WantNoRoom(t, err, "disk")

	// Something else takes what was left. A start frees space, at least until the log
	// is replayed, so the floor goes up to where that cannot end the shortage.
	n.Kill()
	c.SetCapacity(n, c.Used(n))
	n.Args = []string{"--min-free-bytes", strconv.FormatInt(2*capacity, 10)}
	n.Start()
	drive.AwaitUnreadyFor(t, n, "short of disk")
	js = n.JetStream()
	drive.WantNoRoom(t, drive.ErrorOf(js.Publish(t.Context(), "KEPT", nil, drive.NoRetry)), "disk")
	drive.WantMessages(t, js, "KEPT", 10)
	bulk := drive.OpenStream(t, js, "BULK")
	drive.WantBody(t, bulk, stored, data)
	must(t, bulk.Purge(t.Context()))

	c.SetCapacity(n, 4*capacity)
	n.AwaitReady()
	drive.Publish(t, js, "KEPT", 11, 20)
	drive.WantMessages(t, js, "KEPT", 20)
}

// One message that was never settled pinned the log, which grew until the disk was full.
// https://github.com/rabbitmq/rabbitmq-server/issues/3776
func TestOneUnsettledMessagePinsNoDiskSpace(t *testing.T) {
	// The WAL is bounded at 256 MiB, which only the full size passes. The stream's
	// own files hold what came since the last checkpoint or two.
	const storeBound, nodeBound = 40 << 20, 448 << 20
	rounds, batch, size := sized(20, 2000), sized(16, 500), sized(bulkBytes, 1024)
	c := start(t, faults.Options{Size: 1})
	n, js := c.Nodes[0], c.Nodes[0].JetStream()
	create(t, js, jetstream.StreamConfig{Name: "JOBS", Retention: jetstream.WorkQueuePolicy})
	consumer := drive.CreateWorker(t, js, "JOBS")
	drive.Publish(t, js, "JOBS", 1, 1)

	for round := range uint64(rounds) {
		stuck := drive.WantRedelivery(t, consumer, 1, round+1)
		fill(t, js, "JOBS", batch, size)
		drive.Confirm(t, drive.Fetch(t, consumer, batch)...)
		drive.Nak(t, js.Conn(), stuck)
	}
	harness.Await(t, "the space to be freed", func() error {
		if store := disk.Used(filepath.Join(n.DataDir, "streams")); store > storeBound || c.Used(n) > nodeBound {
			return fmt.Errorf("one message takes %d bytes, and the node %d", store, c.Used(n))
		}
		return nil
	})
	c.PowerCut(n)
	n.Restart()
	drive.WantBody(t, drive.OpenStream(t, n.JetStream(), "JOBS"), 1, drive.Body("JOBS", 1))
}
