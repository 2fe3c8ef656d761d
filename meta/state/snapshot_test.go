package state

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

// version1 uses every field of the first snapshot format. It must always load.
const version1 = `{"applied":9,"revision":8,"peers":[{"member":"a.m","name":"n1","tags":["az:1"],"version":2,"superseded":true}],"draining":["a"],"removed":["z"],` +
	`"voters":{"index":1,"voting":["a.m"],"non_voting":["b.m"]},` +
	`"streams":[{"id":5,"tenant":"t","config":{"name":"s","subjects":["s.*"],"retention":"limits","replicas":1},` +
	`"created":7,"revision":8,"epoch":0,"founders":["a.1"],"members":["a.2"],` +
	`"joining":["a.2"],"leaving":["b.1"],"layout":6,"consumers":{"c":{"id":8,"revision":8,` +
	`"config":{"name":"c","durable":true,"start":"all","ack":"explicit"},"created":7}}}],` +
	`"receipts":[{"request":"p","index":8,"stream":5},{"request":"q","index":9,"refusal":"stream_exists"}],"forgotten":4,` +
	`"gaps":[{"after":2,"before":4}],"exchanges":{"t":[{"name":"E","kind":"topic","durable":true,"bindings":[{"queue":"q","key":"A.#"}]}]}}`

func TestSnapshotFormatIsStable(t *testing.T) {
	encoded := pack([]byte(version1))
	s, err := Restore(encoded)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.HasPrefix(encoded, []byte{1, 0}) || !bytes.Equal(s.Snapshot().Encode(), encoded) || s.Route("t", "s.x") == nil {
		t.Errorf("it was restored as %+v", s.Snapshot())
	}
}

func TestSnapshotIsUnmovedByLaterEntries(t *testing.T) {
	s := threePeers()
	mustApply(t, s, as("r", create("t", "orders")))
	snap := s.Snapshot()
	before := snap.Encode()
	mustApply(t, s, as("s", put(4, "billing", "")))
	mustApply(t, s, Entry{RemovePeer: &RemovePeer{Node: "c"}})
	if !bytes.Equal(snap.Encode(), before) {
		t.Error("the snapshot changed")
	}
}

func TestBadSnapshotsNameTheCause(t *testing.T) {
	good := pack([]byte(version1))
	want := func(encoded []byte, kind error, text string) {
		t.Helper()
		if _, err := Restore(encoded); !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want %q with %q", err, kind, text)
		}
	}
	for size := range good {
		want(good[:size], vfs.ErrDamaged, "truncated")
	}
	for i := versionSize; i < len(good); i++ {
		flipped := slices.Clone(good)
		flipped[i] ^= 1
		want(flipped, vfs.ErrDamaged, "checksum")
	}
	want(append([]byte{2, 0}, good[2:]...), proto.ErrNewerFormat, "version 2")
	want(pack([]byte(`{"novelty":[]}`)), proto.ErrNewerFormat, `"novelty"`)
}
