package wal

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// pour writes so many bytes through a log that keeps one entry, and pauses after each.
func pour(t *testing.T, l *Log, bytes int, pause time.Duration) {
	t.Helper()
	const size = 8000
	_, last := l.Bounds()
	for i := range uint64(bytes / size) {
		must(t, churn(l, entry(last+i+1, size), 1))
		time.Sleep(pause)
		synctest.Wait()
	}
}

// segmentBytes is the size of all files but the witness's.
func segmentBytes(disk *faultfs.FS) int64 { return disk.Used() - witnessSlots*blockSize }

func TestSegmentsGrowFromSmall(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		l := create(t, open(t, defaults(disk)), "a")
		for index, want := range []int64{3 << 20, 7 << 20} {
			appendEach(t, l, entry(uint64(index+1), 600<<10))
			rest()
			if segmentBytes(disk) != want {
				t.Fatalf("the WAL takes %d bytes, want %d", segmentBytes(disk), want)
			}
		}
	})
}

func TestDeadSegmentsAreRecycledWellWithinTheBudget(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		must(t, create(t, w, "idle", entry(1, 10)).SetVote(Vote{Term: 7}))
		busy := create(t, w, "busy")
		pour(t, busy, 4*testSegment, 0)
		created := count(disk, faultfs.OpCreate)
		pour(t, busy, 20*testSegment, 0)
		if created.Load() != 0 || segmentBytes(disk) > 4*testSegment {
			t.Fatalf("the WAL made %d new files, and takes %d bytes", created.Load(), segmentBytes(disk))
		}
		idle := find(t, recovered(t, disk), "idle")
		wantEntries(t, idle, entry(1, 10))
		if idle.Vote().Term != 7 {
			t.Fatal("the vote was lost")
		}
	})
}

func TestSurplusFilesAreRemoved(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := small(disk)
		options.BudgetBytes = 2 * testSegment
		w := open(t, options)
		l := create(t, w, "a", entry(1, 5*testSegment))
		appendEach(t, l, entries(2, 100, 8000)...)
		must(t, l.Remove())
		rest()
		// The cleaner may have ordered a large spare for the first entry. It goes once it has been used.
		l = create(t, w, "b")
		pour(t, l, 8*testSegment, 0)
		must(t, l.Remove())
		rest()
		if segmentBytes(disk) > 4*testSegment {
			t.Fatalf("an empty WAL takes %d bytes", segmentBytes(disk))
		}
	})
}

func TestFirstUnpinnedSparesWhatIsNotOld(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := small(disk)
		options.BudgetBytes, options.OnPinned = 4*testSegment, func(*Log) {}
		w := open(t, options)
		slow, busy := create(t, w, "slow", entries(1, 4, 4000)...), create(t, w, "busy")
		want := func(index uint64, when string) {
			t.Helper()
			if got := slow.FirstUnpinned(); got != index {
				t.Fatalf("%s, the first unpinned entry is %d, want %d", when, got, index)
			}
		}
		pour(t, busy, 2*testSegment, 0)
		appendEach(t, slow, entries(5, 7, 100)...)
		want(1, "within the budget")
		pour(t, busy, 2*testSegment, 0)
		want(5, "over the budget")
		must(t, slow.Compact(3))
		want(5, "after too small a compaction")
		rest()
		want(3, "once the old entries are copied")
	})
}

func TestPinnedLogIsAskedToCompactAndThenCopied(t *testing.T) {
	for _, obliges := range []bool{true, false} {
		t.Run(fmt.Sprint("owner compacts: ", obliges), func(t *testing.T) {
			simulate(t, func(t *testing.T, disk *faultfs.FS) {
				pinned := make(chan *Log, 100)
				options := small(disk)
				options.BudgetBytes, options.OnPinned = 4*testSegment, func(l *Log) { pinned <- l }
				w := open(t, options)
				want := entries(1, 4, 4000)
				slow, busy := create(t, w, "slow", want...), create(t, w, "busy")
				home, _ := where(slow, 1)
				pour(t, busy, 2*testSegment, 0)
				if len(pinned) != 0 {
					t.Fatal("OnPinned was called within the budget")
				}
				pour(t, busy, 2*testSegment, 0)
				if now, _ := where(slow, 1); len(pinned) != 1 || <-pinned != slow || now != home {
					t.Fatal("the slow log was not the only one warned, or was copied at once")
				}
				if obliges {
					must(t, slow.Compact(4))
					want = want[3:]
				}
				rest()
				if segmentPaths(t, disk)[0] == home {
					t.Fatal("the oldest segment is still held")
				}
				wantEntries(t, slow, want...)
				wantEntries(t, find(t, recovered(t, disk), "slow"), want...)
			})
		})
	}
}

func TestGraceIsCutShortUnderLoad(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := small(disk)
		options.BudgetBytes, options.OnPinned = 4*testSegment, func(*Log) {}
		w := open(t, options)
		create(t, w, "deaf", entries(1, 4, 4000)...)
		pour(t, create(t, w, "busy"), 40*testSegment, 0)
		if segmentBytes(disk) > 2*options.BudgetBytes {
			t.Fatalf("the WAL takes %d bytes, on a budget of %d", segmentBytes(disk), options.BudgetBytes)
		}
	})
}

func TestLiveDataBeyondTheBudgetIsNotCopiedOverAndOver(t *testing.T) {
	for _, size := range []int{100, 3000, testSegment / 2, testSegment} {
		t.Run(fmt.Sprint("entries of ", size), func(t *testing.T) {
			simulate(t, func(t *testing.T, disk *faultfs.FS) {
				options := small(disk)
				options.BudgetBytes = 2 * testSegment
				w := open(t, options)
				want := entries(1, uint64(10*testSegment/size), size)
				big, busy := create(t, w, "big"), create(t, w, "busy")
				must(t, big.Append(want...))
				queued := func() ticket {
					rest()
					w.mu.Lock()
					defer w.mu.Unlock()
					return w.cache.evicted + ticket(len(w.cache.items))
				}
				if copies := int(queued()) - len(want); copies != 0 {
					t.Fatalf("%d entries were copied, with no garbage to free", copies)
				}

				const garbage = 60 * testSegment
				pour(t, busy, garbage, time.Second)
				_, poured := busy.Bounds()
				if copied := (int(queued()) - len(want) - int(poured)) * size; copied == 0 || copied > 2*garbage {
					t.Fatalf("%d bytes were copied to free %d", copied, garbage)
				}
				if segmentBytes(disk) > 5*big.BytesAfter(0) {
					t.Fatalf("the WAL takes %d bytes to hold %d", segmentBytes(disk), big.BytesAfter(0))
				}
				wantEntries(t, find(t, recovered(t, disk), "big"), want...)
			})
		})
	}
}

func TestDamagedEntryStaysDamagedWhenCopied(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := small(disk)
		options.CacheBytes = 2 * testSegment // so that it holds the copy
		w := open(t, options)
		create(t, w, "a", entries(1, 2, 10)...)
		must(t, w.Close())
		w = open(t, options)
		home, offset := where(find(t, w, "a"), 1)
		must(t, disk.FlipBit(home, offset, 0))
		pour(t, create(t, w, "busy"), testSegment, 0)
		if segmentPaths(t, disk)[0] == home {
			t.Fatal("the damaged segment is still held")
		}
		for _, w := range []*WAL{w, recovered(t, disk)} {
			_, err := find(t, w, "a").Entry(1)
			wantError(t, err, vfs.ErrDamaged)
			_, err = find(t, w, "a").Entry(2)
			must(t, err)
		}
	})
}

func TestCopyUndoesNoChangeMadeDuringIt(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		changed, removed := create(t, w, "changed", entries(1, 3, 4000)...), create(t, w, "removed", entry(1, 10))
		pour(t, create(t, w, "busy"), testSegment, 0)
		cp, logs := copier{wal: w, victim: 1}, w.Logs()
		for _, l := range logs {
			for _, index := range l.entriesIn(cp.victim) {
				must(t, cp.read(l, index))
			}
		}
		must(t, changed.Compact(2))
		must(t, changed.TruncateFrom(3))
		must(t, changed.Append(entry(3, 5)))
		must(t, removed.Remove())
		must(t, cp.flush(logs))

		w = recovered(t, disk)
		wantEntries(t, find(t, w, "changed"), entry(2, 4000), entry(3, 5))
		if len(w.Logs()) != 2 {
			t.Fatal("the removed log came back")
		}
	})
}

func TestLargeSegmentIsCopiedInChunks(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := defaults(disk)
		options.SegmentBytes, options.BudgetBytes, options.CacheBytes = 2<<20, 1, 1
		w := open(t, options)
		want := append([]Entry{entry(1, 1<<20)}, entries(2, 6, 100_000)...)
		kept, dropped := create(t, w, "kept", want...), create(t, w, "dropped")
		home, _ := where(kept, 1)
		appendEach(t, dropped, entries(1, 5, 1<<20)...)
		must(t, dropped.Remove())
		rest()
		if segmentPaths(t, disk)[0] <= home {
			t.Fatal("the old segment is still held")
		}
		wantEntries(t, find(t, recovered(t, disk), "kept"), want...)
	})
}

// fillUp appends until the WAL refuses, and returns what it took.
func fillUp(t *testing.T, l *Log) (taken []Entry) {
	t.Helper()
	for i := uint64(1); ; i++ {
		e := entry(i, 30_000)
		if err := l.Append(e); err != nil {
			wantError(t, err, ErrNoSpace)
			wantError(t, err, syscall.ENOSPC)
			return taken
		}
		must(t, l.WaitDurable(i))
		taken = append(taken, e)
	}
}

func TestFullDiskRefusesEntriesButNotVotesOrDeletions(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, defaults(disk))
		l, doomed := create(t, w, "a"), create(t, w, "doomed")
		rest()
		disk.SetCapacity(0)
		taken := fillUp(t, l)
		_, err := w.Create([]byte("new"), entry(1, 30_000))
		wantError(t, err, ErrNoSpace)

		must(t, l.SetVote(Vote{Term: 3}))
		must(t, l.TruncateFrom(uint64(len(taken))))
		must(t, l.Compact(2))
		must(t, doomed.Remove())
		rest()
		if w.Healthy() || w.Err() != nil {
			t.Fatalf("Healthy = %v and Err = %v, want false and nil", w.Healthy(), w.Err())
		}
		again := find(t, recovered(t, disk), "a")
		wantEntries(t, again, taken[1:len(taken)-1]...)
		must(t, again.SetVote(Vote{Term: 4}))

		disk.SetCapacity(1 << 30)
		rest()
		if !w.Healthy() {
			t.Fatal("the WAL did not notice the new space")
		}
		appendEach(t, l, taken[len(taken)-1])
	})
}

func TestFullDiskIsEscapedByCompacting(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		var warned atomic.Bool
		options := defaults(disk)
		options.OnPinned = func(*Log) { warned.Store(true) }
		w := open(t, options)
		l := create(t, w, "a")
		rest()
		disk.SetCapacity(0)
		taken := fillUp(t, l)
		rest()
		if !warned.Load() {
			t.Fatal("the owner was not asked to compact")
		}
		must(t, l.Compact(uint64(len(taken))))
		rest()
		if !w.Healthy() {
			t.Fatal("the dead segment was not recycled")
		}
		// These need several times the space that the WAL has.
		for term := range uint64(2500) {
			must(t, l.SetVote(Vote{Term: term}))
			synctest.Wait()
		}
		wantEntries(t, find(t, recovered(t, disk), "a"), taken[len(taken)-1])
	})
}

func TestNewWALOnAFullDiskSaysSo(t *testing.T) {
	disk := faultfs.New(1)
	disk.SetCapacity(blockSize)
	_, err := Open(small(disk))
	wantError(t, err, syscall.ENOSPC, testDir)
}

func TestExhaustedReserveRefusesVotes(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a")
		rest()
		disk.SetCapacity(0)
		fillUp(t, l)
		var err error
		for err == nil {
			err = l.SetVote(Vote{Term: l.Vote().Term + 1})
		}
		wantError(t, err, ErrNoSpace)
		must(t, w.Close())
		if got := find(t, recovered(t, disk), "a").Vote(); got != l.Vote() {
			t.Fatalf("the vote is %v after recovery, want %v", got, l.Vote())
		}
	})
}

func TestRefusedAppendLeavesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a", entry(1, 1))
		rest()
		disk.SetCapacity(disk.Used() + testSegment)
		wantError(t, l.Append(entry(2, 1), entry(3, 2*testSegment)), ErrNoSpace)
		wantEntries(t, l, entry(1, 1))
		wantEntries(t, find(t, recovered(t, disk), "a"), entry(1, 1))
		if !w.Healthy() {
			t.Fatal("one entry that is too large made the WAL unhealthy")
		}
	})
}

func TestFailingToMakeASegmentIsNotPermanent(t *testing.T) {
	for _, kind := range []faultfs.OpKind{faultfs.OpCreate, faultfs.OpWrite, faultfs.OpSync, faultfs.OpRename} {
		t.Run(string(kind), func(t *testing.T) {
			simulate(t, func(t *testing.T, disk *faultfs.FS) {
				w := open(t, small(disk))
				l := create(t, w, "a")
				rest()
				disk.SetHook(func(op faultfs.Op) error {
					if op == (faultfs.Op{Kind: kind, Path: filePath(testDir, 3, suffixNew)}) {
						return syscall.ENOSPC
					}
					return nil
				})
				taken := fillUp(t, l)
				disk.SetHook(nil)
				rest()
				appendEach(t, l, entry(uint64(len(taken)+1), 30_000))
				rest()
				if segmentBytes(disk) != int64(len(segmentPaths(t, disk)))*testSegment {
					t.Fatal("a failed try left a file behind")
				}
			})
		})
	}
}
