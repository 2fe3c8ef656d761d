package wal

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func labelled(want string) func([]byte) bool {
	return func(label []byte) bool { return string(label) == want }
}

func wantSalvaged(t *testing.T, disk *faultfs.FS, checkpoint uint64, want ...Entry) {
	t.Helper()
	disk.SetHook(func(op faultfs.Op) error {
		t.Errorf("salvage changed the disk: %v", op)
		return nil
	})
	defer disk.SetHook(nil)
	got, err := Salvage(disk, testKeys, testDir, labelled("a"), checkpoint)
	if must(t, err); !slices.EqualFunc(got, want, sameEntry) {
		t.Fatalf("salvaged %d entries, which are not the %d wanted", len(got), len(want))
	}
}

// loseBatchOf damages the batch that holds an entry, or one so many blocks before it.
func loseBatchOf(t *testing.T, disk *faultfs.FS, l *Log, index uint64, blocksBefore int64) {
	t.Helper()
	path, offset := where(l, index)
	must(t, disk.FlipBit(path, offset/blockSize*blockSize-blocksBefore*blockSize, 0))
}

func inTerm(term uint64, all []Entry) []Entry {
	for i := range all {
		all[i].Term = term
	}
	return all
}

func TestSalvageSkipsOtherLogsDamage(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		all := entries(1, 12, 5000)
		a, b := create(t, w, "a"), create(t, w, "b")
		for _, e := range all {
			appendEach(t, a, e)
			appendEach(t, b, e)
		}
		must(t, w.Close())
		loseBatchOf(t, disk, b, 2, 0)
		path, offset := where(b, 8)
		must(t, disk.BreakSector(path, offset))
		must(t, disk.FlipBit(segmentPaths(t, disk)[1], 20, 0))
		must(t, disk.RemoveAll(w.witness.path))
		path, offset = where(b, 12)
		editFile(t, disk, path, func(file vfs.File) error { return file.Truncate(offset) })
		wantSalvaged(t, disk, 0, all...)
	})
}

func TestSalvageStopsAtAGapThatNoCheckpointCovers(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		l, all := create(t, open(t, small(disk)), "a"), entries(1, 8, 10)
		appendEach(t, l, all...)
		must(t, l.Compact(2))
		rest()
		loseBatchOf(t, disk, l, 5, 0)
		wantSalvaged(t, disk, 0, all[1:4]...)
		wantSalvaged(t, disk, 4, all[1:4]...)
		wantSalvaged(t, disk, 5, all[5:]...)
	})
}

func TestSalvageTakesTheNewestLogThatExists(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		wantSalvaged(t, disk, 0)
		w := open(t, small(disk))
		create(t, w, "a", entry(1, 1))
		create(t, w, "a", entry(2, 2))
		create(t, w, "b", entry(3, 3))
		must(t, create(t, w, "a", entry(4, 4)).Remove())
		must(t, w.Close())
		wantSalvaged(t, disk, 0, entry(2, 2))
	})
}

// Entries 3 and 4 are truncated, and then others take their places.
func TestSalvageNeverMixesTwoHistories(t *testing.T) {
	old, replaced := inTerm(1, entries(1, 4, 10)), inTerm(2, entries(3, 5, 20))
	for name, test := range map[string]struct {
		truncation, replacement bool // whether each is lost
		want                    []Entry
	}{
		"nothing lost":     {false, false, slices.Concat(old[:2], replaced)},
		"truncation lost":  {true, false, slices.Concat(old[:2], replaced)},
		"replacement lost": {false, true, old[:2]},
		"both lost":        {true, true, old},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, disk *faultfs.FS) {
				w := open(t, small(disk))
				l := create(t, w, "a", old...)
				must(t, l.TruncateFrom(3))
				must(t, l.Append(replaced[:2]...))
				must(t, l.WaitDurable(4))
				appendEach(t, l, replaced[2])
				must(t, w.Close())
				if test.truncation {
					loseBatchOf(t, disk, l, 3, 1)
				}
				if test.replacement {
					loseBatchOf(t, disk, l, 3, 0)
				}
				wantSalvaged(t, disk, 0, test.want...)
			})
		})
	}
}

func TestSalvageDropsTheTailOfALostTruncation(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		old, replaced := inTerm(1, entries(1, 4, 10)), inTerm(2, entries(3, 3, 20))
		w := open(t, small(disk))
		l := create(t, w, "a", old...)
		must(t, l.TruncateFrom(3))
		appendEach(t, l, replaced...)
		must(t, w.Close())
		loseBatchOf(t, disk, l, 3, 1)
		wantSalvaged(t, disk, 0, slices.Concat(old[:2], replaced)...)
	})
}
