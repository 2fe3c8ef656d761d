package wal

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// count counts the operations on the disk from now on: of one kind, or of all for "".
func count(disk *faultfs.FS, kind faultfs.OpKind) *atomic.Int64 {
	var n atomic.Int64
	disk.SetHook(func(op faultfs.Op) error {
		if kind == "" || op.Kind == kind {
			n.Add(1)
		}
		return nil
	})
	return &n
}

func defaults(disk vfs.FS) Options { return Options{FS: disk, Dir: testDir, Create: true} }

func TestOneWriteAndOneSyncCommitEveryLog(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := defaults(disk)
		options.CacheBytes = 1
		w := open(t, options)
		for n := range 50 {
			create(t, w, fmt.Sprint(n))
		}
		rest()
		release := disk.StallSyncs()
		defer release()
		vote := background(func() error { return find(t, w, "0").SetVote(Vote{Term: 1}) })

		operations, start := count(disk, ""), time.Now()
		for _, l := range w.Logs() {
			must(t, l.Append(entries(1, 3, 100)...))
			wantEntries(t, l, entries(1, 3, 100)...)
			if l.Durable() != 0 {
				t.Fatal("an entry is durable before its sync")
			}
		}
		release()
		must(t, <-vote)
		for _, l := range w.Logs() {
			must(t, l.WaitDurable(3))
		}
		if operations.Load() != 2 || time.Since(start) != 0 {
			t.Fatalf("the commit took %d operations and timers of %v, want 2 and none", operations.Load(), time.Since(start))
		}
	})
}

func TestIdleWALConfirmsItsLastBatchAndThenDoesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		rest()
		create(t, w, "a")
		operations := count(disk, "")
		rest()
		rest()
		must(t, w.Close())
		if operations.Load() != 4 {
			t.Fatalf("%d operations followed the last batch, want a write and a sync of an empty one, and of a slot", operations.Load())
		}
	})
}

func TestAppendBlocksWhileTheQueueIsFull(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		const size = 1 << 20
		l := create(t, open(t, defaults(disk)), "a")
		rest()
		// Only batches stall, so that want of a segment is not what blocks.
		stall := make(chan struct{})
		path := filePath(testDir, 1, suffixSegment)
		disk.SetHook(func(op faultfs.Op) error {
			if op.Path == path {
				<-stall
			}
			return nil
		})
		done := background(func() error { return l.Append(entries(1, 20, size)...) })
		_, last := l.Bounds()
		compaction := l.Compact(2)
		blocked := len(done) == 0
		close(stall)
		if !blocked || last != maxQueuedBytes/size {
			t.Fatalf("%d entries were queued, want %d", last, maxQueuedBytes/size)
		}
		must(t, compaction)
		must(t, <-done)
		must(t, l.WaitDurable(20))
	})
}

func TestStallMakesTheWALUnhealthyUntilItEnds(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a")
		rest()
		release := disk.StallSyncs()
		defer release()
		must(t, l.Append(entry(1, 1)))
		time.Sleep(stallLimit - time.Millisecond)
		early := w.Healthy()
		time.Sleep(2 * time.Millisecond)
		late := w.Healthy()
		release()
		must(t, l.WaitDurable(1))
		if !early || late || !w.Healthy() {
			t.Fatalf("Healthy was %v, %v and %v; want true, false and true", early, late, w.Healthy())
		}
	})
}

func TestFailureIsPermanentAndNeverRetried(t *testing.T) {
	for _, kind := range []faultfs.OpKind{faultfs.OpWrite, faultfs.OpSync} {
		t.Run(string(kind), func(t *testing.T) {
			simulate(t, func(t *testing.T, disk *faultfs.FS) {
				w := open(t, small(disk))
				l := create(t, w, "a", entry(1, 1))
				rest()
				failure := make(chan error)
				disk.SetHook(func(op faultfs.Op) error {
					if op.Kind == kind {
						return <-failure
					}
					return nil
				})
				must(t, l.Append(entry(2, 1)))
				waiter := background(func() error { return l.WaitDurable(2) })
				voter := background(func() error { return l.SetVote(Vote{Term: 1}) })
				operations := count(disk, "")
				failure <- syscall.EIO
				rest()

				_, createErr := w.Create(nil)
				for _, err := range []error{<-waiter, <-voter, l.Append(entry(3, 1)), l.Remove(), createErr, w.Err()} {
					wantError(t, err, syscall.EIO)
				}
				if w.Healthy() || l.Durable() != 1 {
					t.Fatalf("Healthy = %v and Durable = %d, want false and 1", w.Healthy(), l.Durable())
				}
				wantError(t, w.Close(), syscall.EIO)
				if operations.Load() != 0 {
					t.Fatalf("%d operations followed the failure", operations.Load())
				}
				wantEntries(t, find(t, recovered(t, disk), "a"), entry(1, 1))
			})
		})
	}
}

// After a failed sync, the page cache shows a batch that the disk never got.
func TestRestartAfterAFailedSync(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a")
		rest()
		disk.FailNextSync(syscall.EIO)
		must(t, l.Append(entry(1, 2*blockSize)))
		wantError(t, l.WaitDurable(1), syscall.EIO)
		wantError(t, w.Close(), syscall.EIO)

		appendEach(t, find(t, open(t, small(disk)), "a"), entry(2, 1))
		wantEntries(t, find(t, recovered(t, disk), "a"), entry(1, 2*blockSize), entry(2, 1))
	})
}

func TestFailedSyncOfANewSegmentIsPermanent(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		disk.SetHook(func(op faultfs.Op) error {
			if op == (faultfs.Op{Kind: faultfs.OpSync, Path: filePath(testDir, 2, suffixNew)}) {
				return syscall.EIO
			}
			return nil
		})
		w := open(t, small(disk))
		synctest.Wait()
		wantError(t, w.Err(), syscall.EIO)
	})
}

func TestReadsComeFromTheCacheOrAreVerified(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := small(disk)
		options.CacheBytes = 1500
		l := create(t, open(t, options), "a", entries(1, 2, 1000)...)
		for index := uint64(1); index <= 2; index++ {
			path, offset := where(l, index)
			must(t, disk.FlipBit(path, offset+999, 7))
		}
		path, _ := where(l, 1)
		_, err := l.Entry(1)
		wantError(t, err, vfs.ErrDamaged, path, "entry 1")
		cached, err := l.Entry(2)
		must(t, err)
		if &cached.Data[0] != &entry(2, 1000).Data[0] {
			t.Fatal("the newest entry was copied")
		}
	})
}

func TestCommitsDoNotAllocate(t *testing.T) {
	t.Run("plain", testCommitsDoNotAllocate)
	useKeys(t, firstKey)
	t.Run("encrypted", testCommitsDoNotAllocate)
}

func testCommitsDoNotAllocate(t *testing.T) {
	w := open(t, Options{FS: vfs.Disk{}, Keys: testKeys, Dir: t.TempDir(), Create: true})
	l := create(t, w, "a")
	w.mu.Lock()
	for len(w.ready) == 0 { // or the keeper's allocations would count
		w.progress.Wait()
	}
	w.mu.Unlock()
	var index uint64
	allocations := testing.AllocsPerRun(100, func() {
		index++
		must(t, l.Append(entry(index, 1000)))
		must(t, l.WaitDurable(index))
	})
	if allocations > 0 {
		t.Fatalf("a commit allocates %v times", allocations)
	}
}

// Each operation makes an entry of each log durable, on a real disk.
func BenchmarkCommit(b *testing.B) {
	w, err := Open(Options{FS: vfs.Disk{}, Dir: b.TempDir(), Create: true})
	if err != nil {
		b.Fatal(err)
	}
	defer w.Close()
	logs := make([]*Log, 16)
	for i := range logs {
		if logs[i], err = w.Create(nil); err != nil {
			b.Fatal(err)
		}
	}
	e := entry(0, 1<<10)
	b.ReportAllocs()
	for b.Loop() {
		e.Index++
		for _, l := range logs {
			err = cmp.Or(err, l.Append(e), l.Compact(e.Index))
		}
		if err := cmp.Or(err, logs[len(logs)-1].WaitDurable(e.Index)); err != nil {
			b.Fatal(err)
		}
	}
}
