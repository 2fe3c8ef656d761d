package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func unpaced(int) error { return nil }

// scrub makes one whole pass over the last checkpoint.
func scrub(t *testing.T, s *Store) error {
	t.Helper()
	e := s.Export()
	defer e.Close()
	next, err := e.Scrub(0, unpaced)
	equal(t, "cursor after a pass", next, 0)
	return err
}

// flipBody damages a message, and returns its segment's file and number.
func flipBody(t *testing.T, fs *faultfs.FS, seq uint64) (path string, id uint64) {
	t.Helper()
	path, offset := search(t, fs, numbered(seq).Body)
	check(t, fs.FlipBit(path, offset, 0))
	id, _, _ = parseName(strings.TrimPrefix(path, testDir+"/"))
	return path, id
}

func TestScrubFindsEveryFlippedByte(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	fs, _ := closedStoreUnder(t, drawKey(t))
	for _, path := range essentialFiles(t, fs) {
		for offset := range sizeOf(t, fs, path) {
			s := mustOpen(t, small(fs))
			check(t, fs.FlipBit(path, offset, uint(offset%8)))
			wantError(t, scrub(t, s), vfs.ErrDamaged, path)
			equal(t, "a segment is listed", len(s.Damaged()) == 1, strings.HasSuffix(path, segmentSuffix))
			check(t, fs.FlipBit(path, offset, uint(offset%8)))
			check(t, s.Close())
		}
	}
	check(t, scrub(t, mustOpen(t, small(fs))))
}

func TestScrubGoesOnPastDamage(t *testing.T) {
	fs, _ := closedStore(t)
	s := mustOpen(t, small(fs))
	check(t, fs.RemoveAll(filesOf(t, fs, stateSuffix)[0]))
	path, first := flipBody(t, fs, 2)
	check(t, fs.BreakSector(s.segments[2].path, 0))
	err := scrub(t, s)
	wantError(t, err, vfs.ErrDamaged, path)
	equal(t, "only stale", errors.Is(err, ErrStaleCheckpoint), false)
	equal(t, "damaged", s.Damaged(), []uint64{first, s.segments[2].ID})

	removeRange(s, 1, 6)
	equal(t, "damaged once a segment has left", s.Damaged(), []uint64{s.segments[1].ID})
}

func TestCheckpointHealsWhatHarmsNoMessage(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *faultfs.FS){
		"flipped manifest": func(t *testing.T, fs *faultfs.FS) { check(t, fs.FlipBit(filesOf(t, fs, manifestName)[0], 60, 0)) },
		"missing manifest": func(t *testing.T, fs *faultfs.FS) { check(t, fs.RemoveAll(filesOf(t, fs, manifestName)[0])) },
		"short state":      func(t *testing.T, fs *faultfs.FS) { truncate(t, fs, filesOf(t, fs, stateSuffix)[0], 50) },
		"unreadable state": func(t *testing.T, fs *faultfs.FS) { check(t, fs.BreakSector(filesOf(t, fs, stateSuffix)[0], 0)) },
		"removed record":   func(t *testing.T, fs *faultfs.FS) { flipBody(t, fs, 8) },
	} {
		t.Run(name, func(t *testing.T) {
			fs, want := closedStore(t)
			s := mustOpen(t, small(fs))
			spoil(t, fs)
			err := scrub(t, s)
			wantError(t, err, vfs.ErrDamaged, testDir)
			wantError(t, err, ErrStaleCheckpoint)
			checkpoint(t, s, 1)
			check(t, scrub(t, s))
			equal(t, "damaged", s.Damaged(), nil)
			wantCheckpoint(t, fs.PowerCut(), map[uint64]image{1: want})
		})
	}
}

func TestRemovingTheDamagedMessageMendsItsSegment(t *testing.T) {
	for name, seq := range map[string]uint64{"sealed": 3, "active": 14} {
		t.Run(name, func(t *testing.T) {
			fs, _ := closedStore(t)
			_, id := flipBody(t, fs, seq)
			s := mustOpen(t, small(fs))
			wantError(t, scrub(t, s), vfs.ErrDamaged)
			checkpoint(t, s, 2)
			equal(t, "damaged", s.Damaged(), []uint64{id})
			equal(t, "reclaimable while the message lives", s.Reclaimable(), 0)

			s.Remove(seq)
			equal(t, "reclaimable once it is gone", s.Reclaimable(), urgent)
			checkpoint(t, s, 3)
			equal(t, "damaged afterwards", s.Damaged(), nil)
			check(t, scrub(t, s))
		})
	}
}

func TestScrubRebuildsABadIndex(t *testing.T) {
	fs, _ := closedStore(t)
	path := filesOf(t, fs, indexSuffix)[0]
	original, err := vfs.ReadFile(fs, path)
	check(t, err)
	check(t, fs.FlipBit(path, 70, 0))
	check(t, scrub(t, mustOpen(t, small(fs))))
	rebuilt, err := vfs.ReadFile(fs, path)
	check(t, err)
	equal(t, "index", rebuilt, original)
}

func TestScrubResumesInALaterCheckpoint(t *testing.T) {
	fs, _ := closedStore(t)
	s := mustOpen(t, small(fs))
	_, id := flipBody(t, fs, 14)
	errPause := errors.New("pause")
	var cursors []uint64
	for from := uint64(0); len(cursors) < 10; {
		e, pieces := s.Export(), 0
		next, err := e.Scrub(from, func(int) error {
			if pieces++; pieces > 2 {
				return errPause
			}
			return nil
		})
		e.Close()
		if from, cursors = next, append(cursors, next); !errors.Is(err, errPause) {
			wantError(t, err, vfs.ErrDamaged)
			break
		}
		checkpoint(t, s, 2)
	}
	equal(t, "cursors", cursors, []uint64{1, 7, 13, 0})
	equal(t, "damaged", s.Damaged(), []uint64{id})
}

func TestScrubIsPacedInBoundedPieces(t *testing.T) {
	disk := &meter{FS: faultfs.New(1)}
	s := mustCreate(t, small(disk))
	s.Append(&proto.Message{Subject: "large", Body: make([]byte, 2*scrubBytes)}, 1)
	c := s.BeginCheckpoint(Position{Index: 1})
	check(t, c.Write(make([]byte, 2*scrubBytes)))
	c.Finish()
	var paced int64
	_, err := s.Export().Scrub(0, func(bytes int) error {
		if bytes > scrubBytes || disk.bytes.Load() > paced {
			t.Fatalf("a piece of %d bytes, with %d read and %d paced", bytes, disk.bytes.Load(), paced)
		}
		paced += int64(bytes)
		return nil
	})
	check(t, err)
	equal(t, "bytes read", disk.bytes.Load(), paced)
}

func TestScrubOfAClosedStoreFindsNoDamage(t *testing.T) {
	fs, _ := closedStore(t)
	s := mustOpen(t, small(fs))
	_, err := s.Export().Scrub(0, func(int) error { return errors.Join(s.Close(), fs.RemoveAll(testDir)) })
	equal(t, "error", err, errExportClosed)
}

func TestEveryReaderNotesDamage(t *testing.T) {
	for name, read := range map[string]func(*testing.T, *Store){
		"Get":      func(_ *testing.T, s *Store) { _, _ = s.Get(3) },
		"Send":     func(_ *testing.T, s *Store) { _, _, _ = transfer(s.Export(), small(faultfs.New(2)), new(tap)) },
		"Contents": func(t *testing.T, s *Store) { _, _ = exportedSeqs(t, s.Export()) },
		"rewrite": func(t *testing.T, s *Store) {
			removeRange(s, 4, 6)
			checkpoint(t, s, 2)
		},
		"erasure": func(_ *testing.T, s *Store) {
			s.Erase(4)
			c := s.BeginCheckpoint(Position{Index: 2})
			_ = c.Write(nil)
			c.Finish()
		},
	} {
		for _, unreadable := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				fs, _ := closedStore(t)
				s := mustOpen(t, small(fs))
				if path, _ := flipBody(t, fs, 3); unreadable {
					check(t, fs.BreakSector(path, 0))
				}
				equal(t, "damaged before", s.Damaged(), nil)
				read(t, s)
				equal(t, "damaged", s.Damaged(), []uint64{s.segments[0].ID})
			})
		}
	}
}
