package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func wantNamedFault(t *testing.T, err error) {
	t.Helper()
	if err != nil && !errors.Is(err, vfs.ErrDamaged) && !errors.Is(err, proto.ErrNewerFormat) {
		t.Fatal(err)
	}
}

// branchedDatabase returns the used part of a database whose log has a branch page, and its root.
func branchedDatabase(t testing.TB) (image []byte, r root, contents string) {
	s, err := Create(Options{FS: vfs.Disk{}, Dir: t.TempDir()}, entries(1, 100, 1))
	check(t, err)
	check(t, s.MarkCommitted(100))
	r, err = readRoot(s.db.path, s.db.file)
	check(t, err)
	image = make([]byte, r.pages*r.pageSize)
	_, err = s.db.file.ReadAt(image, 0)
	check(t, errors.Join(err, s.Close()))
	return image, r, describe(s)
}

func openImage(t *testing.T, image []byte) (*Store, error) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, databaseFile), image, 0o600))
	return Open(Options{FS: vfs.Disk{}, Dir: dir})
}

// Whatever is written over a database, it is refused or has lost nothing.
func FuzzDatabase(f *testing.F) {
	good, r, want := branchedDatabase(f)
	f.Add(uint32(r.tree*r.pageSize+8), []byte{branchPage})
	f.Add(uint32(r.freelist*r.pageSize+10), []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, offset uint32, patch []byte) {
		image := append([]byte(nil), good...)
		copy(image[int(offset)%len(image):], patch)
		s, err := openImage(t, image)
		if wantNamedFault(t, err); err == nil {
			check(t, s.Close())
			wantStore(t, s, want)
		}
	})
}

func FuzzValue(f *testing.F) {
	f.Add(append([]byte{wrapPlain}, proto.Encode(storedVote{Vote{2, 2, "a"}, 1})...))
	f.Add([]byte{wrapPlain, 0xa1})
	f.Fuzz(func(t *testing.T, body []byte) {
		label := []byte(keyVote)
		sum := checksum(label, body)
		payload, err := new(database).unwrap("it", label, append([]byte{byte(sum), byte(sum >> 8), byte(sum >> 16), byte(sum >> 24)}, body...))
		if err == nil {
			err = decode("it", payload, new(storedVote))
		}
		wantNamedFault(t, err)
	})
}

func FuzzSnapshotFile(f *testing.F) {
	config := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}})
	f.Add(proto.Encode(&snapshot{Index: 3, Term: 1, Config: config, State: new(state.Snapshot).Encode(), Epoch: 1}))
	f.Add(proto.Encode(&snapshot{Index: 3, Config: []byte{0xc1}}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		o := Options{FS: faultfs.New(1), Dir: "/meta"}
		check(t, o.FS.MkdirAll(o.Dir))
		check(t, snapshotFormat.Write(o.FS, filepath.Join(o.Dir, snapshotFile), payload))
		snap, err := readSnapshot(o)
		if wantNamedFault(t, err); err == nil {
			_, err = (&Store{contents: contents{snapshot: snap}}).List()
			check(t, err)
		}
	})
}
