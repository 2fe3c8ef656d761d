package store

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// cutEverywhere collects some outcomes of a power cut before each change to the
// disk, and a few more at the end.
func cutEverywhere(fs *faultfs.FS, run func()) (during, after []*faultfs.FS) {
	const outcomes = 4
	cut := func(into *[]*faultfs.FS) {
		for range outcomes {
			*into = append(*into, fs.PowerCut())
		}
	}
	fs.SetHook(func(faultfs.Op) error { cut(&during); return nil })
	run()
	fs.SetHook(nil)
	cut(&after)
	return during, after
}

// wantCheckpoint checks that a disk holds one of some checkpoints, whole, and
// that the store works from there. It returns the index.
func wantCheckpoint(t *testing.T, fs vfs.FS, images map[uint64]image) uint64 {
	t.Helper()
	s, at, state, err := Open(small(fs))
	check(t, err)
	want, ok := images[at.Index]
	if !ok {
		t.Fatalf("opened at index %d", at.Index)
	}
	equal(t, "state", state, stateAt(at.Index))
	equal(t, "contents", imageOf(t, s), want)

	appendNumbered(s, 8)
	checkpoint(t, s, 100)
	want = imageOf(t, s)
	check(t, s.Close())
	equal(t, "contents after going on", imageOf(t, mustOpen(t, small(fs))), want)
	wantNoStrays(t, fs)
	return at.Index
}

// dueForCheckpoint returns a store at index 1 whose next checkpoint has to sync,
// rewrite and free segments, and its contents at both.
func dueForCheckpoint(t *testing.T, fs vfs.FS) (*Store, map[uint64]image) {
	s := mustCreate(t, small(fs))
	appendNumbered(s, 40)
	checkpoint(t, s, 1)
	images := map[uint64]image{1: imageOf(t, s)}
	appendNumbered(s, 15)
	removeRange(s, 2, 16)
	s.Erase(33)
	images[2] = imageOf(t, s)
	return s, images
}

func TestPowerCutAnywhereInACheckpoint(t *testing.T) {
	skipIfShort(t)
	fs := faultfs.New(1)
	s, images := dueForCheckpoint(t, fs)
	during, after := cutEverywhere(fs, func() {
		c := s.BeginCheckpoint(Position{Index: 2})
		appendNumbered(s, 10)
		removeRange(s, 17, 50)
		check(t, c.Write(stateAt(2)))
		appendNumbered(s, 3)
		c.Finish()
	})
	seen := make(map[uint64]bool)
	for _, disk := range during {
		seen[wantCheckpoint(t, disk, images)] = true
	}
	equal(t, "checkpoints seen", len(seen), 2)
	for _, disk := range after {
		equal(t, "index after Write", wantCheckpoint(t, disk, images), 2)
	}
}

// After a failure the process may restart with the page cache intact, and then
// lose power: whatever Open returned must survive that.
func TestFailureAnywhereInACheckpoint(t *testing.T) {
	skipIfShort(t)
	errInjected := errors.New("injected")
	for failAt := 1; ; failAt++ {
		fs := faultfs.New(uint64(failAt))
		s, images := dueForCheckpoint(t, fs)
		ops := 0
		fs.SetHook(func(faultfs.Op) error {
			if ops++; ops == failAt {
				return errInjected
			}
			return nil
		})
		c := s.BeginCheckpoint(Position{Index: 2})
		err := c.Write(stateAt(2))
		c.Finish()
		fs.SetHook(nil)
		if ops < failAt {
			return
		}
		switch {
		case errors.Is(err, ErrPostponed):
			check(t, s.Err())
			equal(t, "index after postponing", wantCheckpoint(t, fs.PowerCut(), images), 1)
		case err != nil:
			wantError(t, s.Err(), errInjected)
		default:
			equal(t, "index after Write", wantCheckpoint(t, fs.PowerCut(), images), 2)
		}
		check(t, s.Close())
		_, at, _, err := Open(small(fs))
		check(t, err)
		for range 4 {
			equal(t, "index after Open", wantCheckpoint(t, fs.PowerCut(), images), at.Index)
		}
	}
}

func TestCheckpointThatCannotMakeAFileIsPostponed(t *testing.T) {
	for _, suffix := range []string{segmentSuffix, stateSuffix, draftName} {
		for kind, cause := range map[faultfs.OpKind]error{faultfs.OpCreate: syscall.EMFILE, faultfs.OpWrite: syscall.ENOSPC} {
			fs := faultfs.New(1)
			s, images := dueForCheckpoint(t, fs)
			c := s.BeginCheckpoint(Position{Index: 2})
			before := filesOf(t, fs, "")
			fs.SetHook(func(op faultfs.Op) error {
				if op.Kind == kind && strings.HasSuffix(op.Path, suffix) {
					return cause
				}
				return nil
			})
			wantError(t, c.Write(stateAt(2)), ErrPostponed, cause.Error())
			c.Finish()
			fs.SetHook(nil)
			equal(t, "files", filesOf(t, fs, ""), before)
			equal(t, "contents", imageOf(t, s), images[2])
			equal(t, "index after postponing", wantCheckpoint(t, fs.PowerCut(), images), 1)

			checkpoint(t, s, 2)
			path, _ := search(t, fs, numbered(33).Body)
			equal(t, "file with the erased body", path, "")
			equal(t, "index", wantCheckpoint(t, fs.PowerCut(), images), 2)
		}
	}
}

func TestCreateIsDurableAndReplaces(t *testing.T) {
	fs := faultfs.New(1)
	old, _ := dueForCheckpoint(t, fs)
	check(t, old.Close())
	mustCreate(t, small(fs))
	for range 10 {
		disk := fs.PowerCut()
		s, at, state, err := Open(small(disk))
		check(t, err)
		equal(t, "position", at, Position{})
		equal(t, "state", state, nil)
		equal(t, "totals", s.Totals(), Totals{})
		wantNoStrays(t, disk)
	}
}

func TestFailedSyncIsNeverRetried(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, small(fs))
	appendNumbered(s, 3)
	fs.FailNextSync(syscall.EIO)
	for index := range uint64(2) {
		c := s.BeginCheckpoint(Position{Index: index + 1})
		wantError(t, c.Write(nil), syscall.EIO)
		c.Finish()
	}
	equal(t, "totals after reopening", mustOpen(t, small(fs)).Totals(), Totals{})
}

func TestFailedDrainIsAFailedSync(t *testing.T) {
	for _, failure := range []error{syscall.EIO, syscall.ENOSPC} {
		fs := faultfs.New(1)
		s := mustCreate(t, small(fs))
		appendNumbered(s, 3)
		fs.SetHook(func(op faultfs.Op) error {
			if op.Kind != faultfs.OpDrain {
				return nil
			}
			fs.SetHook(nil) // as on Linux, no sync repeats the error
			return failure
		})
		for index := range uint64(2) {
			c := s.BeginCheckpoint(Position{Index: index + 1})
			wantError(t, c.Write(nil), failure)
			c.Finish()
		}
		equal(t, "totals after reopening", mustOpen(t, small(fs)).Totals(), Totals{})
	}
}

func TestOnlyNewBytesAreSynced(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, small(fs))
	syncs := countOps(fs, faultfs.OpSync, segmentSuffix)
	for round, step := range []struct{ appends, syncs int }{{15, 3}, {0, 0}, {1, 1}} {
		appendNumbered(s, step.appends)
		checkpoint(t, s, uint64(round+1))
		equal(t, fmt.Sprint("syncs in round ", round), int(syncs.Swap(0)), step.syncs)
	}
}

func TestDrainedQueueSyncsNoSegment(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, small(fs))
	syncs := countOps(fs, faultfs.OpSync, segmentSuffix)
	appendNumbered(s, 100)
	removeRange(s, 1, 100)
	equal(t, "segments before the checkpoint", len(filesOf(t, fs, segmentSuffix)), 1)
	checkpoint(t, s, 1)
	equal(t, "segment syncs", syncs.Load(), 0)
	equal(t, "segments", filesOf(t, fs, segmentSuffix), nil)
}

func TestStuckMessagesPinNoDisk(t *testing.T) {
	const segments = 3 * maxRewriteSources
	fs := faultfs.New(1)
	s := mustCreate(t, Options{FS: fs, Dir: testDir, SegmentBytes: 4 << 10})
	appendNumbered(s, segments*53)
	checkpoint(t, s, 1)
	for ref := range s.Scan(0, nil) {
		if ref.Seq%53 != 1 {
			s.Remove(ref.Seq)
		}
	}
	want, before, promised := imageOf(t, s), fs.Used(), s.Reclaimable()

	rounds := 0
	for ; s.Reclaimable() > 0 && rounds < segments; rounds++ {
		checkpoint(t, s, uint64(2+rounds))
	}
	if rounds < 2 || rounds > 4 {
		t.Errorf("rewriting %d segments took %d checkpoints", segments, rounds)
	}
	if after := fs.Used(); after > before/20 || before-after < promised {
		t.Errorf("disk use went from %d to %d, with %d reclaimable", before, after, promised)
	}
	if n := len(filesOf(t, fs, segmentSuffix)); n > 4 {
		t.Errorf("the stragglers are in %d files", n)
	}
	equal(t, "contents", imageOf(t, s), want)
}

func TestCheckpointGoesOnWithoutRoomToRewrite(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, small(fs))
	appendNumbered(s, 24)
	checkpoint(t, s, 1)
	removeRange(s, 1, 17)
	fs.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpWrite && strings.HasSuffix(op.Path, segmentSuffix) {
			return syscall.ENOSPC
		}
		return nil
	})
	checkpoint(t, s, 2)
	equal(t, "segments", len(filesOf(t, fs, segmentSuffix)), 2)
	checkpoint(t, s, 2)
	equal(t, "reclaimable", s.Reclaimable(), 0)
	wantCheckpoint(t, fs.PowerCut(), map[uint64]image{2: imageOf(t, s)})
}

func TestRewriteWaitsForRoom(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, Options{FS: fs, Dir: testDir, SegmentBytes: 8 << 10})
	appendNumbered(s, 120)
	removeRange(s, 1, 80)
	fs.SetCapacity(fs.Used() + 6<<10) // enough for the copy, but with too little to spare
	creates := countOps(fs, faultfs.OpCreate, segmentSuffix)
	checkpoint(t, s, 1)
	equal(t, "segments begun without room", creates.Load(), 0)
	equal(t, "reclaimable without room", s.Reclaimable(), 0)

	fs.SetCapacity(1 << 20)
	checkpoint(t, s, 2)
	equal(t, "records with room", s.segments[0].Records, s.segments[0].Live)
}

func TestEraseIsUrgentUntilDone(t *testing.T) {
	for name, seq := range map[string]uint64{"sealed": 2, "active": 14} {
		t.Run(name, func(t *testing.T) {
			fs := faultfs.New(1)
			s := mustCreate(t, small(fs))
			appendNumbered(s, 16)
			tooEarly := s.BeginCheckpoint(Position{Index: 1})
			s.Erase(seq)
			check(t, tooEarly.Write(nil))
			tooEarly.Finish()
			equal(t, "reclaimable before", s.Reclaimable(), urgent)

			checkpoint(t, s, 2)
			equal(t, "reclaimable after", s.Reclaimable(), 0)
			path, _ := search(t, fs, numbered(seq).Body)
			equal(t, "file with the body", path, "")
			equal(t, "messages", len(imageOf(t, s).Messages), 15)
		})
	}
}

// The owner works without pause, on the real disk, while checkpoints and
// transfers run beside it and other stores take its share of the cache.
func TestCheckpointsAndTransfersBesideTheOwner(t *testing.T) {
	cache := NewCache(4 << 10)
	options := func() Options {
		return Options{FS: faultfs.New(1), Dir: testDir, Cache: cache, SegmentBytes: 1 << 10}
	}
	own, peer := options(), options()
	own.FS, own.Dir = vfs.Disk{}, t.TempDir()
	s := mustCreate(t, own)
	defer s.Close()

	var mu sync.Mutex
	var owner sync.WaitGroup
	work := make(chan struct{}, 1)
	defer owner.Wait()
	defer close(work)
	owner.Go(func() {
		for range work {
			for range 12 {
				mu.Lock()
				churn(s)
				mu.Unlock()
			}
		}
	})

	for index := uint64(1); index <= 10; index++ {
		mu.Lock()
		want, c := imageOf(t, s), s.BeginCheckpoint(Position{Index: index})
		mu.Unlock()
		work <- struct{}{}
		check(t, c.Write(nil))
		mu.Lock()
		c.Finish()
		export := s.Export()
		mu.Unlock()

		work <- struct{}{}
		mustTransfer(t, export, peer)
		export.Close()
		replica := mustOpen(t, peer)
		equal(t, "the replica's contents", imageOf(t, replica), want)
		check(t, replica.Close())
	}
}

// churn appends some messages, and removes most of an earlier few.
func churn(s *Store) {
	appendNumbered(s, 4)
	last := s.Totals().LastSeq
	removeRange(s, max(last, 30)-30, max(last, 30)-28)
	if last%5 == 0 {
		oldest, _ := s.OldestOf("orders.1")
		s.Erase(oldest.Seq)
	}
}
