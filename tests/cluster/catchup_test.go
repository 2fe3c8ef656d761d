package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestReplicaBehindTheLogInstallsACheckpoint(t *testing.T) {
	// A leader keeps about 16 MB of log behind a checkpoint, and takes one about
	// every 16 MB. This is more than twice the sum.
	const early, bulk, bulkSize = 10, 300, 256 << 10
	const last = early + bulk

	c := harness.Start(t, harness.Options{})
	createStream(t, c.Nodes[0].JetStream(), "BULK", 3)
	leader := c.AwaitCurrent("BULK")
	js := leader.JetStream()
	consumer := createWorker(t, js, "BULK")
	publish(t, js, "BULK", 1, early)
	c.AwaitCurrent("BULK")
	absent, witness := c.Live(leader)[0], c.Live(leader)[1]
	absent.Kill()

	// These changes reach it only through the checkpoint.
	confirm(t, fetch(t, consumer, 5)[:3]...)
	if err := openStream(t, js, "BULK").DeleteMsg(t.Context(), 7); err != nil {
		t.Fatalf("delete a message: %v", err)
	}
	for seq := uint64(early + 1); seq <= last; seq++ {
		publishAt(t, js, "BULK", seq, noise(seq, bulkSize))
	}

	c.Restart()
	absent.AwaitLog("installed a checkpoint")
	wantIdentical(t, c, "BULK", 3)

	// With a message that the witness lacks, only the restored replica can be
	// elected, so what follows is read from its files.
	witness.Kill()
	publish(t, js, "BULK", last+1, last+1)
	leader.Kill()
	witness.Restart()
	if got := c.AwaitLeader("BULK"); got != absent {
		t.Fatalf("%s was elected without message %d", got.Name, last+1)
	}
	stream := openStream(t, absent.JetStream(), "BULK")
	wantBody(t, stream, 1, body("BULK", 1))
	for seq := uint64(early + 1); seq <= last; seq += 23 {
		wantBody(t, stream, seq, noise(seq, bulkSize))
	}
	if _, err := stream.GetMsg(t.Context(), 7); !errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Errorf("getting the deleted message gave error %v", err)
	}
	consumer, err := stream.Consumer(t.Context(), "worker")
	if err != nil {
		t.Fatalf("look up the consumer: %v", err)
	}
	wantStanding(t, consumer, standing{deliveries: 5, lastDelivered: 5, ackFloor: 3, ackPending: 2})
}

func wantBody(t *testing.T, stream jetstream.Stream, seq uint64, want []byte) {
	t.Helper()
	msg, err := stream.GetMsg(t.Context(), seq)
	if err != nil {
		t.Fatalf("get message %d: %v", seq, err)
	}
	if !bytes.Equal(msg.Data, want) {
		t.Fatalf("message %d is %.40q, want %.40q", seq, msg.Data, want)
	}
}

func streamDirs(t *testing.T, n *harness.Node) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(n.DataDir, "streams"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestStreamsDeletedWhileANodeWasDownLeaveItsDisk(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	js, absent := c.Nodes[0].JetStream(), c.Nodes[2]
	fill := func(name string) {
		createStream(t, js, name, 3)
		publish(t, js, name, 1, 5)
		wantIdentical(t, c, name, 3)
	}
	fill("KEPT")
	kept := streamDirs(t, absent)
	fill("DELETED")
	fill("REBORN")
	before := streamDirs(t, absent)
	if len(kept) != 1 || len(before) != 3 {
		t.Fatalf("one stream made directories %v, and three made %v", kept, before)
	}

	absent.Kill()
	for _, name := range []string{"DELETED", "REBORN"} {
		if err := js.DeleteStream(t.Context(), name); err != nil {
			t.Fatalf("delete %s: %v", name, err)
		}
	}
	createStream(t, js, "REBORN", 3)
	publish(t, js, "REBORN", 1, 2)
	c.Restart()

	harness.Await(t, "only the kept and the new stream to be on disk", func() error {
		now := streamDirs(t, absent)
		old := slices.DeleteFunc(slices.Clone(now), func(dir string) bool { return !slices.Contains(before, dir) })
		if len(now) != 2 || !slices.Equal(old, kept) {
			return fmt.Errorf("%s has %v, and had %v", absent.Name, now, before)
		}
		return nil
	})
	js = absent.JetStream()
	if _, err := js.Stream(t.Context(), "DELETED"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking up the deleted stream gave error %v", err)
	}
	for name, last := range map[string]uint64{"KEPT": 5, "REBORN": 2} {
		wantMessages(t, js, name, last)
		wantIdentical(t, c, name, 3)
	}
}
