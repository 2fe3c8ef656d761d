package disk

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

func wantInNoFile(t *testing.T, dir string, needle []byte) {
	t.Helper()
	files, err := os.ReadDir(dir)
	check(t, err)
	for _, file := range files {
		b, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if check(t, err); bytes.Contains(b, needle) {
			t.Errorf("%s holds %q", file.Name(), needle)
		}
	}
}

func TestRekeyLeavesNothingOfTheOldKey(t *testing.T) {
	s, ring := newStore(t), seal.NewRing()
	s.options.Keys = ring
	check(t, errors.Join(s.StoreLogs(entries(6, 400, 1)), s.SetVote(Vote{Term: 3}), saveSnapshot(s, 398, 1), s.DeleteRange(1, 397), s.MarkCommitted(400)))
	dir, want := s.options.Dir, describe(s)
	check(t, os.WriteFile(filepath.Join(dir, snapshotFile+temporarySuffix), []byte("entry-"), 0o600))

	ring.Rotate([]byte("first"))
	check(t, s.Rekey())
	wantInNoFile(t, dir, []byte("entry-"))
	s = reopen(t, s)
	wantStore(t, s, want)

	old := s.db.sealing
	ring.Rotate([]byte("second"))
	check(t, s.Rekey())
	wantInNoFile(t, dir, old.Salt[:])
	s.options.Keys = seal.NewRing([]byte("second"))
	s = reopen(t, s)
	wantStore(t, s, want)
	check(t, s.StoreLogs(entries(401, 401, 3)))
	wantInNoFile(t, dir, []byte("entry-"))
	check(t, s.Close())

	for _, keys := range []*seal.Ring{nil, seal.NewRing([]byte("first"))} {
		o := Options{FS: vfs.Disk{}, Dir: dir, Keys: keys}
		_, opening := Open(o)
		_, _, salvaging := Salvage(o)
		for _, err := range []error{opening, salvaging} {
			if !errors.Is(err, seal.ErrKey) || errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), dir) {
				t.Errorf("without the key: %v", err)
			}
		}
	}
}

type fullDisk struct{ vfs.Disk }

func (fullDisk) Create(string) (vfs.File, error) { return nil, syscall.ENOSPC }

func TestRekeyThatIsCutShortHarmsNothing(t *testing.T) {
	s := newStore(t)
	check(t, saveSnapshot(s, 3, 1))
	s.options.Keys, s.options.FS = seal.NewRing([]byte("first")), fullDisk{}
	if err := s.Rekey(); !vfs.Full(err) {
		t.Fatalf("Rekey gave %v", err)
	}
	check(t, s.StoreLogs(entries(6, 6, 1)))
	want := describe(s)
	s.options.FS = vfs.Disk{}
	s = reopen(t, s)
	wantStore(t, s, want)
	check(t, s.Rekey())
	if key, err := vfs.KeyOf(vfs.Disk{}, filepath.Join(s.options.Dir, snapshotFile)); key != s.options.Keys.Current() {
		t.Fatalf("the snapshot is under key %v, %v", key, err)
	}
}
