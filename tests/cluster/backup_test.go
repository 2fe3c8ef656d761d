package cluster

import (
	"net/http"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestBackupAndRestore(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	source := harness.Start(t, harness.Options{InMemory: true})
	w := drive.Steady("ORDERS", "REFUNDS")
	load := w.Begin(t, source, 3)
	// This stream is at rest, so its consumer's position is known exactly.
	js := source.Nodes[0].JetStream()
	drive.CreateStream(t, js, "STILL", 3)
	drive.Publish(t, js, "STILL", 1, 10)
	drive.Confirm(t, drive.Fetch(t, drive.CreateWorker(t, js, "STILL"), 5)[:3]...)

	var archive []byte
	before := load.History.Settled()
	source.Nodes[1].MustCall(http.MethodGet, "/v1/backup", nil, &archive)
	ended := load.History.Now()
	load.AwaitProgress("after the backup")
	original := load.Finish(3)
	source.KillAll()

	target := harness.Start(t, harness.Options{InMemory: true, Size: 1})
	node := target.Nodes[0]
	wantDamageRefused(t, node, archive)
	wantOverwriteRefused(t, node, archive)
	node.MustCall(http.MethodPost, "/v1/restore", archive, nil)
	// What a restore has acknowledged is on disk.
	node.Kill()
	node.Restart()

	js = node.JetStream()
	drive.WantMessages(t, js, "STILL", 10)
	consumer, err := js.Consumer(t.Context(), "STILL", "worker")
	if err != nil {
		t.Fatalf("look up the restored consumer: %v", err)
	}
	drive.WantStanding(t, consumer, drive.Standing{Deliveries: 5, LastDelivered: 5, AckFloor: 3, AckPending: 2})

	restored := slices.Concat(drive.ReadAll(t, js, "ORDERS"), drive.ReadAll(t, js, "REFUNDS"))
	for _, m := range restored {
		if !slices.Contains(original, m) {
			t.Fatalf("the original stream does not hold %+v", m)
		}
	}
	before.Excuse(load.History, ended, restored)
	resumed := w.Start(t, target, before)
	resumed.AwaitProgress("after the restore")
	resumed.Finish(1)
}

func wantStreams(t *testing.T, n *harness.Node, want ...string) {
	t.Helper()
	var reply struct{ Streams []struct{ Name string } }
	n.MustCall(http.MethodGet, "/v1/streams", nil, &reply)
	var got []string
	for _, s := range reply.Streams {
		got = append(got, s.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the streams are %v, want %v", got, want)
	}
}

func wantDamageRefused(t *testing.T, n *harness.Node, archive []byte) {
	t.Helper()
	flipped := func(at int) []byte {
		damaged := slices.Clone(archive)
		damaged[at] ^= 1
		return damaged
	}
	last := len(archive) - 1
	for _, damaged := range [][]byte{flipped(last / 2), flipped(last), archive[:last/2], archive[:last]} {
		drive.WantRefusal(t, n.Call(http.MethodPost, "/v1/restore", damaged, nil), "bad_archive")
		wantStreams(t, n)
	}
}

// wantOverwriteRefused puts a stream in the way of the archive's last one, so
// that a restore that checked as it went would already have made the others.
func wantOverwriteRefused(t *testing.T, n *harness.Node, archive []byte) {
	t.Helper()
	js := n.JetStream()
	drive.CreateStream(t, js, "STILL", 1)
	drive.Publish(t, js, "STILL", 1, 2)
	drive.WantRefusal(t, n.Call(http.MethodPost, "/v1/restore", archive, nil), "stream_exists")
	wantStreams(t, n, "STILL")
	drive.WantMessages(t, js, "STILL", 2)
	if err := js.DeleteStream(t.Context(), "STILL"); err != nil {
		t.Fatalf("delete the stream in the way: %v", err)
	}
}
