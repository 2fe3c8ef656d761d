package cluster

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

func testBackupAndRestore(t *testing.T) {
	source := harness.Start(t, harness.Options{})
	w := steady("ORDERS", "REFUNDS")
	load := w.begin(t, source, 3)
	// This stream is at rest, so its consumer's position is known exactly.
	js := source.Nodes[0].JetStream()
	createStream(t, js, "STILL", 3)
	publish(t, js, "STILL", 1, 10)
	confirm(t, fetch(t, createWorker(t, js, "STILL"), 5)[:3]...)

	var archive []byte
	before := load.history.settled()
	source.Nodes[1].MustCall(http.MethodGet, "/v1/backup", nil, &archive)
	ended := load.history.now()
	load.awaitProgress("after the backup")
	original := load.finish(3)
	source.KillAll()

	target := harness.Start(t, harness.Options{Size: 1})
	node := target.Nodes[0]
	wantDamageRefused(t, node, archive)
	wantOverwriteRefused(t, node, archive)
	node.MustCall(http.MethodPost, "/v1/restore", archive, nil)
	// What a restore has acknowledged is on disk.
	node.Kill()
	node.Restart()

	js = node.JetStream()
	wantMessages(t, js, "STILL", 10)
	consumer, err := js.Consumer(t.Context(), "STILL", "worker")
	if err != nil {
		t.Fatalf("look up the restored consumer: %v", err)
	}
	wantStanding(t, consumer, standing{deliveries: 5, lastDelivered: 5, ackFloor: 3, ackPending: 2})

	restored := slices.Concat(readAll(t, js, "ORDERS"), readAll(t, js, "REFUNDS"))
	for _, m := range restored {
		if !slices.Contains(original, m) {
			t.Fatalf("the original stream does not hold %+v", m)
		}
		before.attempt(m.subject, m.body)
	}
	before.excuse(load.history, ended, restored)
	resumed := w.start(t, target, before)
	resumed.awaitProgress("after the restore")
	resumed.finish(1)
}

// settled returns a history of what clients have been promised so far, which a
// backup that starts now must hold.
func (h *history) settled() *history {
	h.mu.Lock()
	defer h.mu.Unlock()
	return &history{clock: h.clock, attempts: map[string]string{}, acked: slices.Clone(h.acked), confirmed: maps.Clone(h.confirmed)}
}

// excuse lets restored messages be delivered again or not, if their pull was sent
// before the backup ended and their ack was not confirmed before it began.
func (h *history) excuse(full *history, ended moment, restored []message) {
	for _, d := range full.deliveries {
		r := receipt{d.to, d.seq}
		if _, ok := h.confirmed[r]; !ok && d.asked < ended && slices.Contains(restored, d.message) {
			h.confirmed[r] = math.MaxUint64
		}
	}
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
		wantRefusal(t, n.Call(http.MethodPost, "/v1/restore", damaged, nil), "bad_archive")
		wantStreams(t, n)
	}
}

// wantOverwriteRefused puts a stream in the way of the archive's last one, so
// that a restore that checked as it went would already have made the others.
func wantOverwriteRefused(t *testing.T, n *harness.Node, archive []byte) {
	t.Helper()
	js := n.JetStream()
	createStream(t, js, "STILL", 1)
	publish(t, js, "STILL", 1, 2)
	wantRefusal(t, n.Call(http.MethodPost, "/v1/restore", archive, nil), "stream_exists")
	wantStreams(t, n, "STILL")
	wantMessages(t, js, "STILL", 2)
	if err := js.DeleteStream(t.Context(), "STILL"); err != nil {
		t.Fatalf("delete the stream in the way: %v", err)
	}
}
