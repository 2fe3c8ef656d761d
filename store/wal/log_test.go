package wal

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func TestEveryChangeSurvivesAPowerCut(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a", entries(1, 2, 10)...)
		check := func(want ...Entry) {
			t.Helper()
			wantEntries(t, l, want...)
			wantEntries(t, find(t, recovered(t, disk), "a"), want...)
		}
		check(entries(1, 2, 10)...)
		appendEach(t, l, entries(3, 9, 10)...)
		check(entries(1, 9, 10)...)
		must(t, l.TruncateFrom(7))
		check(entries(1, 6, 10)...)

		must(t, l.Compact(4))
		vote := Vote{Term: 5, VoteTerm: 4, Candidate: "node-2"}
		must(t, l.SetVote(vote))
		check(entries(4, 6, 10)...)
		if got := find(t, recovered(t, disk), "a").Vote(); got != vote || l.Vote() != vote {
			t.Fatalf("the vote is %v, and %v after recovery; want %v", l.Vote(), got, vote)
		}

		must(t, l.Reset(entry(2, 0)))
		check(entry(2, 0))
		must(t, l.TruncateFrom(1))
		check()
		appendEach(t, l, entry(100, 5))
		check(entry(100, 5))

		must(t, l.Remove())
		if len(w.Logs())+len(recovered(t, disk).Logs()) != 0 {
			t.Fatal("the removed log still exists")
		}
	})
}

func TestCompactKeepsTheLastEntry(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		must(t, create(t, w, "empty").Compact(5))
		l := create(t, w, "a", entries(3, 6, 1)...)
		must(t, l.Compact(2))
		wantEntries(t, l, entries(3, 6, 1)...)
		must(t, l.Compact(math.MaxUint64))
		wantEntries(t, l, entry(6, 1))
		for _, index := range []uint64{0, 5, 7} {
			_, err := l.Entry(index)
			wantError(t, err, ErrNoEntry)
			if _, ok := l.Term(index); ok {
				t.Fatalf("entry %d has a term", index)
			}
		}
	})
}

func TestBadChangesAreRefused(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a", entry(5, 1))
		huge := make([]byte, maxDataBytes+1)
		_, gapErr := w.Create(nil, entry(1, 1), entry(3, 1))
		_, labelErr := w.Create(huge)
		for name, err := range map[string]error{
			"gap":             l.Append(entry(7, 1)),
			"overlap":         l.Append(entry(5, 1)),
			"inner gap":       l.Append(entry(6, 1), entry(8, 1)),
			"index zero":      l.Reset(Entry{}),
			"huge entry":      l.Append(Entry{Index: 6, Data: huge}),
			"huge candidate":  l.SetVote(Vote{Candidate: string(huge[:maxCandidateBytes+1])}),
			"gap in creation": gapErr,
			"huge label":      labelErr,
		} {
			if err == nil {
				t.Errorf("%s was accepted", name)
			}
		}
		appendEach(t, l, entry(6, 1))
		wantEntries(t, find(t, recovered(t, disk), "a"), entries(5, 6, 1)...)
	})
}

func TestCallsAfterRemoveAndClose(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		removed, closed := create(t, w, "a", entry(1, 1)), create(t, w, "b", entry(1, 1))
		check := func(l *Log, want error) {
			_, readErr := l.Entry(1)
			for _, err := range []error{
				readErr, l.Append(), l.Append(entry(2, 1)), l.TruncateFrom(1), l.Reset(entry(1, 1)),
				l.Compact(1), l.SetVote(Vote{}), l.Remove(),
			} {
				wantError(t, err, want)
			}
		}
		must(t, removed.Remove())
		check(removed, ErrRemoved)
		wantError(t, removed.WaitDurable(1), ErrRemoved)

		must(t, closed.Append(entry(2, 1)))
		must(t, w.Close())
		must(t, w.Close())
		check(closed, ErrClosed)
		must(t, closed.WaitDurable(2))
		wantEntries(t, find(t, recovered(t, disk), "b"), entries(1, 2, 1)...)
		if w.Healthy() || w.Err() != nil {
			t.Fatalf("after Close, Healthy = %v and Err = %v", w.Healthy(), w.Err())
		}
	})
}

func TestSizesOfTails(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		l := create(t, open(t, small(disk)), "a")
		if l.BytesAfter(0) != 0 || l.IndexKeeping(100) != 0 {
			t.Fatal("an empty log has a tail")
		}
		must(t, l.Append(entry(9, 7), entry(10, 100), entry(11, 0), entry(12, 50)))
		must(t, l.Compact(10))
		const o = entryOverhead
		for index, want := range map[uint64]int64{0: 150 + 3*o, 9: 150 + 3*o, 10: 50 + 2*o, 11: 50 + o, 12: 0, math.MaxUint64: 0} {
			if got := l.BytesAfter(index); got != want {
				t.Errorf("BytesAfter(%d) = %d, want %d", index, got, want)
			}
		}
		for bytes, want := range map[int64]uint64{0: 13, 49 + o: 13, 50 + o: 12, 149 + 3*o: 11, 150 + 3*o: 10, 1 << 40: 10} {
			if got := l.IndexKeeping(bytes); got != want {
				t.Errorf("IndexKeeping(%d) = %d, want %d", bytes, got, want)
			}
		}
	})
}

// The sync of a truncated entry must not count for the one that took its index.
func TestTruncatedEntriesNeverBecomeDurable(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		l := create(t, open(t, small(disk)), "a", entry(1, 1))
		rest()
		syncs := make(chan struct{})
		defer close(syncs)
		disk.SetHook(func(op faultfs.Op) error {
			if op.Kind == faultfs.OpSync {
				<-syncs
			}
			return nil
		})
		must(t, l.Append(entries(2, 3, 1)...))
		waiter := background(func() error { return l.WaitDurable(3) })
		if len(waiter) != 0 {
			t.Fatal("WaitDurable returned before the sync")
		}
		truncation := background(func() error { return l.TruncateFrom(3) })
		must(t, <-waiter)
		must(t, l.Append(entry(3, 2)))

		syncs <- struct{}{}
		synctest.Wait()
		if l.Durable() != 2 || len(truncation) != 0 {
			t.Fatalf("after the first sync, Durable = %d and %d truncations are done; want 2 and 0", l.Durable(), len(truncation))
		}
		syncs <- struct{}{}
		must(t, <-truncation)
		if l.Durable() != 3 {
			t.Fatalf("after the second sync, Durable = %d, want 3", l.Durable())
		}
	})
}

func TestEntriesOfAnySize(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		l := create(t, open(t, small(disk)), "a")
		var want []Entry
		for i, size := range []int{
			0, blockSize - batchHeaderSize - entryOverhead, blockSize, testSegment, 1,
			directBytes - 1, directBytes, directBytes + blockSize - batchHeaderSize - entryOverhead, 2 << 20, 9,
		} {
			want = append(want, entry(uint64(i+1), size))
		}
		appendEach(t, l, want...)
		wantEntries(t, l, want...)
		wantEntries(t, find(t, recovered(t, disk), "a"), want...)
	})
}

func TestSeveralLargeEntriesInOneBatch(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		want := []Entry{entry(1, directBytes+1), entry(2, directBytes), entry(3, 3), entry(4, 1<<20)}
		create(t, open(t, small(disk)), "a", want...)
		wantEntries(t, find(t, recovered(t, disk), "a"), want...)
	})
}

func TestConcurrentLogsOnARealDisk(t *testing.T) {
	const logs, last, kept, size = 8, 60, 10, 3000
	options := Options{FS: vfs.Disk{}, Dir: t.TempDir(), Create: true, SegmentBytes: 4 * testSegment, BudgetBytes: 1, CacheBytes: 1}
	w := open(t, options)
	create(t, w, "idle", entry(1, size))
	var group errgroup.Group
	for n := range logs {
		l := create(t, w, fmt.Sprint(n))
		group.Go(func() error {
			for i := uint64(1); i <= last; i++ {
				if err := churn(l, entry(i, size), kept); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
	must(t, w.Close())

	w = open(t, options)
	wantEntries(t, find(t, w, "idle"), entry(1, size))
	for n := range logs {
		wantEntries(t, find(t, w, fmt.Sprint(n)), entries(last-kept+1, last, size)...)
	}
}

// churn appends an entry, keeps only the newest few, and reads the oldest of those.
func churn(l *Log, e Entry, kept uint64) error {
	first := max(e.Index, kept) - kept + 1
	if err := l.Append(e); err != nil {
		return err
	}
	if err := l.Compact(first); err != nil {
		return err
	}
	if _, err := l.Entry(first); err != nil {
		return err
	}
	return l.WaitDurable(e.Index)
}
