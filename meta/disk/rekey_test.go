package disk

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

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

// looseDisk undoes, at a power cut, a replacement of the database that no sync of the directory has followed.
type looseDisk struct {
	vfs.Disk
	durable string // another name for the file that a power cut would leave
	refusal error  // of the next sync
}

func (d *looseDisk) SyncDir(dir string) (err error) {
	if err, d.refusal = d.refusal, nil; err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.durable), os.Link(filepath.Join(dir, databaseFile), d.durable))
}

func (d *looseDisk) powerCut(dir string) error {
	return os.Rename(d.durable, filepath.Join(dir, databaseFile))
}

func TestWritesAfterAnInterruptedRekeySurviveAPowerCut(t *testing.T) {
	for name, goOn := range map[string]func(*Store) *Store{
		"a restart": func(s *Store) *Store { return reopen(t, s) },
		"a pause":   func(s *Store) *Store { check(t, s.Resume()); return s },
	} {
		s, disk := newStore(t), &looseDisk{durable: filepath.Join(t.TempDir(), "durable")}
		s.options.Keys, s.options.FS, s.options.OnFailure = seal.NewRing([]byte("first")), disk, func(error) {}
		check(t, disk.SyncDir(s.options.Dir))
		disk.refusal = &os.PathError{Op: "open", Path: s.options.Dir, Err: syscall.EMFILE}
		if err := s.Rekey(); !errors.Is(err, syscall.EMFILE) {
			t.Fatalf("Rekey gave %v", err)
		}
		s = goOn(s)
		check(t, errors.Join(s.SetVote(Vote{Term: 7}), s.StoreLogs(entries(6, 6, 7))))
		want := describe(s)
		check(t, disk.powerCut(s.options.Dir))
		if got := describe(reopen(t, s)); got != want {
			t.Errorf("after %s and a power cut, the store has %s, and had %s", name, got, want)
		}
	}
}

type crampedDisk struct{ vfs.Disk }

func (crampedDisk) FreeBytes(string) (uint64, error) { return reservedBytes / 2, nil }

func TestRekeyWaitsForRoomForTheReserve(t *testing.T) {
	s := newStore(t)
	s.options.Keys, s.options.FS = seal.NewRing([]byte("first")), crampedDisk{}
	if err := s.Rekey(); !vfs.Full(err) || s.db.sealing.Key != 0 {
		t.Fatalf("Rekey gave %v, and left the log under key %v", err, s.db.sealing.Key)
	}
	check(t, s.StoreLogs(entries(6, 6, 1)))
}

type slowDisk struct {
	vfs.Disk
	meanwhile func()
}

func (d slowDisk) SyncDir(string) error {
	d.meanwhile()
	return nil
}

func TestAHungRekeyIsUnhealthy(t *testing.T) {
	s := newStore(t)
	synctest.Test(t, func(t *testing.T) {
		healthy := true
		s.options.FS = slowDisk{meanwhile: func() {
			time.Sleep(stallTimeout)
			healthy = s.Healthy()
		}}
		if check(t, s.Rekey()); healthy || !s.Healthy() {
			t.Errorf("healthy while it holds up all writes: %v, afterwards: %v", healthy, s.Healthy())
		}
	})
}

func TestAPlainValueAmongEncryptedOnesIsDamage(t *testing.T) {
	for key, forged := range map[string]any{keyVote: storedVote{Vote: Vote{Term: 1}}, keyCommitted: uint64(0)} {
		s := newStore(t)
		s.options.Keys = seal.NewRing([]byte("first"))
		check(t, s.Rekey())
		s.db.cipher = nil
		check(t, errors.Join(s.db.put(key, forged), s.Close()))
		opened, err := Open(s.options)
		if err == nil {
			check(t, opened.Close())
		}
		if !errors.Is(err, vfs.ErrDamaged) {
			t.Errorf("with a plain %q, Open gave %v", key, err)
		}
	}
}
