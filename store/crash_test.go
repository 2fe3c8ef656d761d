package store

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// failEverywhere runs a test once for each change to the disk and each way for it
// to fail: alone with an I/O error, or with all later growth for want of space.
// The test calls arm to begin counting, and what that returns to heal the disk.
func failEverywhere(t *testing.T, test func(t *testing.T, cause error, arm func(*faultfs.FS) (heal func()))) {
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		for failAt, ops := 1, 0; ops >= failAt-1 && !t.Failed(); failAt++ {
			ops = 0
			arm := func(fs *faultfs.FS) func() {
				fs.SetHook(func(op faultfs.Op) error {
					grows := op.Kind == faultfs.OpCreate || op.Kind == faultfs.OpWrite
					if ops++; ops == failAt || ops > failAt && grows && vfs.Full(cause) {
						return cause
					}
					return nil
				})
				return func() { fs.SetHook(nil) }
			}
			t.Run(fmt.Sprint(cause, " at ", failAt), func(t *testing.T) { test(t, cause, arm) })
		}
	}
}

// liveOn opens a store at index 1, and takes it through two more checkpoints that
// seal, rewrite, rekey and free segments. It adds their contents to images, and calls
// durable after each. It stops at the first failure.
func liveOn(t *testing.T, o Options, images map[uint64]image, durable func(index uint64)) error {
	s, _, _, err := Open(o)
	if err != nil {
		return err
	}
	defer s.Close()
	for index := uint64(2); index <= 3; index++ {
		appendNumbered(s, 8)
		removeRange(s, 8*index-15, 8*index-9)
		if s.Erase(14 + index); s.Err() != nil {
			return s.Err()
		}
		images[index] = imageOf(t, s)
		s.Rekey()
		c := s.BeginCheckpoint(Position{Index: index})
		err := c.Write(stateAt(index))
		if c.Finish(); err != nil {
			return err
		}
		durable(index)
	}
	return s.Err()
}

// killedStore returns a disk at index 1, with later writes for Open to roll back.
func killedStore(t *testing.T, key string) (*faultfs.FS, map[uint64]image) {
	fs, want := closedStoreUnder(t, key)
	s := mustOpen(t, under(key, fs))
	s.Skip(16)
	appendNumbered(s, 9)
	check(t, s.Close())
	return fs, map[uint64]image{1: want}
}

func TestPowerCutAnywhereInAStoresLife(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	fs, images := killedStore(t, drawKey(t))
	least, disks := uint64(1), make(map[*faultfs.FS]uint64)
	fs.SetHook(func(faultfs.Op) error {
		disks[fs.PowerCut()], disks[fs.PowerCut()] = least, least
		return nil
	})
	check(t, liveOn(t, under(drawKey(t), fs), images, func(index uint64) { least = index }))
	for disk, least := range disks {
		if index := wantCheckpoint(t, disk, images); index < least {
			t.Fatalf("opened at index %d, after %d was durable", index, least)
		}
	}
}

// The process restarts with the page cache intact, and builds on what it finds
// there. Pages that a failed sync has left readable must not be among that.
func TestFailureAnywhereInAStoresLife(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	before, after := drawKey(t), drawKey(t)
	failEverywhere(t, func(t *testing.T, cause error, arm func(*faultfs.FS) func()) {
		fs, images := killedStore(t, before)
		least, heal := uint64(1), arm(fs)
		err := liveOn(t, under(after, fs), images, func(index uint64) { least = index })
		if heal(); err != nil {
			wantError(t, err, cause)
		}
		if index := min(wantCheckpoint(t, fs.PowerCut(), images), wantCheckpoint(t, fs, images)); index < least {
			t.Fatalf("opened at index %d, after %d was durable", index, least)
		}
		wantDurable(t, fs)
	})
}

// wantDurable checks that a power cut takes nothing from the checkpoint that a disk shows.
func wantDurable(t *testing.T, fs *faultfs.FS) {
	t.Helper()
	after := mustOpen(t, small(fs.PowerCut()))
	equal(t, "contents after a power cut", imageOf(t, after), imageOf(t, mustOpen(t, small(fs))))
	check(t, scrub(t, after))
}

func TestPowerCutAnywhereInCreate(t *testing.T) {
	fs := faultfs.New(1)
	during, _ := cutEverywhere(fs, func() { mustCreate(t, small(fs)) })
	for _, disk := range during {
		if s, _, _, err := Open(small(disk)); err == nil {
			equal(t, "totals", s.Totals(), Totals{})
			continue
		}
		// This is how the owner tells a store that never began from one that is lost.
		has, err := HasMessages(small(disk))
		check(t, err)
		equal(t, "has messages", has, false)
		mustCreate(t, small(disk))
	}
}

// A repair is a store at index 3 with two damaged files, and a peer that is behind it.
type repair struct {
	replicas
	fs       *faultfs.FS
	key      string
	suspects []uint64
}

func newRepair(t *testing.T, lost, key string) repair {
	r := repair{replicas: newReplicas(t), fs: faultfs.New(3), key: key}
	s := mustCreate(t, under(key, r.fs))
	appendNumbered(s, leaderMessages+10)
	checkpoint(t, s, 3)
	check(t, r.fs.FlipBit(s.segments[1].path, 250, 0))
	wantError(t, scrub(t, s), vfs.ErrDamaged)
	check(t, errors.Join(s.Close(), r.fs.RemoveAll(filesOf(t, r.fs, lost)[0]), r.fs.SyncDir(testDir)))
	r.suspects = s.Damaged()
	return r
}

// finish repairs a disk, whatever an earlier attempt has left there.
func (r repair) finish(t *testing.T, fs *faultfs.FS) *tap {
	t.Helper()
	via := mustTransfer(t, r.export, under(r.key, fs), r.suspects...)
	wantNoStrays(t, fs)
	wantDurable(t, fs)
	equal(t, "index", wantCheckpoint(t, fs, r.images), 2)
	return via
}

func TestRepairFetchesOnlyWhatIsDamaged(t *testing.T) {
	for _, lost := range []string{manifestName, stateSuffix, indexSuffix} {
		r := newRepair(t, lost, drawKey(t))
		r.suspects = append(r.suspects, 1, 2, 3, 4) // sound ones are kept
		equal(t, "messages sent without the "+lost, r.finish(t, r.fs).bodies(), 6)
	}
}

func TestPowerCutAnywhereInARepair(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, lost := range []string{manifestName, stateSuffix} {
		r := newRepair(t, lost, drawKey(t))
		during, _ := cutEverywhere(r.fs, func() { mustTransfer(t, r.export, under(r.key, r.fs), r.suspects...) })
		for _, disk := range during {
			r.finish(t, disk)
		}
	}
}

func TestFailureAnywhereInARepair(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, lost := range []string{manifestName, stateSuffix} {
		key := drawKey(t)
		failEverywhere(t, func(t *testing.T, cause error, arm func(*faultfs.FS) func()) {
			r := newRepair(t, lost, key)
			heal := arm(r.fs)
			_, _, err := transfer(r.export, small(r.fs), new(tap), r.suspects...)
			if heal(); err != nil {
				wantError(t, err, cause)
				wantPeersFault(t, err)
			}
			if vfs.Full(err) && slices.Contains(filesOf(t, r.fs, ""), testDir+"/"+incomingName) {
				t.Fatal("the incoming directory stayed on a full disk")
			}
			r.finish(t, r.fs)
		})
	}
}

func TestReceiveOnAFullDiskLeavesNothing(t *testing.T) {
	r := newReplicas(t)
	for room := int64(0); ; room += 100 {
		fs := r.behind.PowerCut()
		before := filesOf(t, fs, "")
		fs.SetCapacity(fs.Used() + room)
		_, _, err := transfer(r.export, small(fs), new(tap))
		if err == nil {
			return
		}
		wantError(t, err, syscall.ENOSPC)
		equal(t, "files", filesOf(t, fs, ""), before)
	}
}

func TestReceiveDoesNotTrustPagesWhoseSyncFailed(t *testing.T) {
	r, fs := newReplicas(t), faultfs.New(3)
	s := mustCreate(t, small(fs))
	appendNumbered(s, leaderMessages)
	fs.FailNextSync(syscall.EIO)
	wantError(t, s.BeginCheckpoint(Position{Index: 1}).Write(nil), syscall.EIO)
	check(t, errors.Join(s.Close(), fs.RemoveAll(filesOf(t, fs, manifestName)[0])))
	equal(t, "messages sent", mustTransfer(t, r.export, small(fs)).bodies(), 0)
	wantDurable(t, fs)
}
