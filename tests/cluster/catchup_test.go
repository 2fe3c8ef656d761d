package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestReplicaBehindTheLogInstallsACheckpoint(t *testing.T) {
	// A leader keeps about 16 MB of log behind a checkpoint, and takes one about
	// every 16 MB. This is more than twice the sum.
	const early, bulk, bulkSize = 10, 300, 256 << 10
	const last = early + bulk

	c := harness.Start(t, harness.Options{})
	drive.CreateStream(t, c.Nodes[0].JetStream(), "BULK", 3)
	leader := c.AwaitCurrent("BULK")
	js := leader.JetStream()
	consumer := drive.CreateWorker(t, js, "BULK")
	drive.Publish(t, js, "BULK", 1, early)
	c.AwaitCurrent("BULK")
	absent, witness := c.Live(leader)[0], c.Live(leader)[1]
	absent.Kill()

	// These changes reach it only through the checkpoint.
	drive.Confirm(t, drive.Fetch(t, consumer, 5)[:3]...)
	if err := drive.OpenStream(t, js, "BULK").DeleteMsg(t.Context(), 7); err != nil {
		t.Fatalf("delete a message: %v", err)
	}
	for seq := uint64(early + 1); seq <= last; seq++ {
		drive.PublishAt(t, js, "BULK", seq, drive.Noise(seq, bulkSize))
	}

	c.Restart()
	absent.AwaitLog("installed a checkpoint")
	drive.WantIdentical(t, c, "BULK", 3)

	// With a message that the witness lacks, only the restored replica can be
	// elected, so what follows is read from its files.
	witness.Kill()
	drive.Publish(t, js, "BULK", last+1, last+1)
	leader.Kill()
	witness.Restart()
	if got := c.AwaitLeader("BULK"); got != absent {
		t.Fatalf("%s was elected without message %d", got.Name, last+1)
	}
	stream := drive.OpenStream(t, absent.JetStream(), "BULK")
	drive.WantBody(t, stream, 1, drive.Body("BULK", 1))
	for seq := uint64(early + 1); seq <= last; seq += 23 {
		drive.WantBody(t, stream, seq, drive.Noise(seq, bulkSize))
	}
	if _, err := stream.GetMsg(t.Context(), 7); !errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Errorf("getting the deleted message gave error %v", err)
	}
	consumer, err := stream.Consumer(t.Context(), "worker")
	if err != nil {
		t.Fatalf("look up the consumer: %v", err)
	}
	drive.WantStanding(t, consumer, drive.Standing{Deliveries: 5, LastDelivered: 5, AckFloor: 3, AckPending: 2})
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
		drive.CreateStream(t, js, name, 3)
		drive.Publish(t, js, name, 1, 5)
		drive.WantIdentical(t, c, name, 3)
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
	drive.CreateStream(t, js, "REBORN", 3)
	drive.Publish(t, js, "REBORN", 1, 2)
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
		drive.WantMessages(t, js, name, last)
		drive.WantIdentical(t, c, name, 3)
	}
}
