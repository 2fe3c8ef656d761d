package wal

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func unpaced(int) error { return nil }

// victims is a WAL whose first and second segments each hold entries of two logs.
type victims struct {
	wal         *WAL
	hit, spared *Log
	all         []Entry // of each log

	mu       sync.Mutex
	reported []uint64
}

func newVictims(t *testing.T, disk *faultfs.FS) *victims {
	v := &victims{all: entries(1, 6, 5000)}
	options := small(disk)
	options.OnDamaged = func(l *Log, index uint64, err error) {
		if l != v.hit || !errors.Is(err, vfs.ErrDamaged) {
			t.Errorf("log %q was reported with %v", l.Label(), err)
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.reported = append(v.reported, index)
	}
	v.wal = open(t, options)
	v.hit, v.spared = create(t, v.wal, "hit"), create(t, v.wal, "spared")
	must(t, v.spared.SetVote(Vote{Term: 7}))
	for _, e := range v.all {
		appendEach(t, v.hit, e)
		appendEach(t, v.spared, e)
	}
	rest()
	return v
}

// wantOnlyLost checks a WAL for every entry but some of the log that was hit.
func (v *victims) wantOnlyLost(t *testing.T, w *WAL, lost ...uint64) {
	t.Helper()
	spared := find(t, w, "spared")
	if wantEntries(t, spared, v.all...); spared.Vote().Term != 7 {
		t.Fatal("the vote was lost")
	}
	for _, want := range v.all {
		got, err := find(t, w, "hit").Entry(want.Index)
		if slices.Contains(lost, want.Index) {
			wantError(t, err, vfs.ErrDamaged)
		} else if must(t, err); !sameEntry(got, want) {
			t.Fatalf("entry %d is not what was appended", want.Index)
		}
	}
}

// wantHealed checks that the WAL has rid itself of the file, at the cost of those entries.
func (v *victims) wantHealed(t *testing.T, disk *faultfs.FS, path string, lost ...uint64) {
	t.Helper()
	rest()
	if slices.Contains(segmentPaths(t, disk), path) || !v.wal.Healthy() {
		t.Fatalf("the segments are %v, and the failure is %v", segmentPaths(t, disk), v.wal.Err())
	}
	must(t, v.wal.Scrub(unpaced))
	v.wantOnlyLost(t, v.wal, lost...)
	v.wantOnlyLost(t, recovered(t, disk), lost...)
	if !slices.Equal(v.reported, lost) {
		t.Fatalf("entries %v were reported, want %v", v.reported, lost)
	}
}

func TestDamagedEntryHarmsOnlyItself(t *testing.T) {
	finders := map[string]func(*victims, uint64) error{
		"read":  func(v *victims, index uint64) error { _, err := v.hit.Entry(index); return err },
		"scrub": func(v *victims, _ uint64) error { return v.wal.Scrub(unpaced) },
	}
	faults := map[string]func(*faultfs.FS, string, int64) error{
		"flip":       func(disk *faultfs.FS, path string, offset int64) error { return disk.FlipBit(path, offset, 0) },
		"bad sector": (*faultfs.FS).BreakSector,
	}
	for finder, meet := range finders {
		for fault, spoil := range faults {
			for segment, index := range map[string]uint64{"sealed": 1, "current": 6} {
				t.Run(finder+" of a "+fault+" in a "+segment+" segment", func(t *testing.T) {
					simulate(t, func(t *testing.T, disk *faultfs.FS) {
						v := newVictims(t, disk)
						path, offset := where(v.hit, index)
						must(t, spoil(disk, path, offset+1000))
						wantError(t, meet(v, index), vfs.ErrDamaged, path)
						v.wantHealed(t, disk, path, index)
					})
				})
			}
		}
	}
}

func TestCleanerGoesOnPastAnUnreadableEntry(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		v := newVictims(t, disk)
		path, offset := where(v.hit, 2)
		must(t, disk.BreakSector(path, offset+1000))
		v.wal.SetFrugal(true)
		pour(t, create(t, v.wal, "busy"), 4*testSegment, 0)
		v.wantHealed(t, disk, path, 2)
	})
}

func TestScrubHealsDamageThatHitsNoEntry(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *faultfs.FS, []string) string{
		"header": func(t *testing.T, disk *faultfs.FS, paths []string) string {
			must(t, disk.FlipBit(paths[0], 20, 0))
			return paths[0]
		},
		"label": func(t *testing.T, disk *faultfs.FS, paths []string) string {
			must(t, disk.FlipBit(paths[0], 2*blockSize+batchHeaderSize+frameSize, 0))
			return paths[0]
		},
		"deleted file": func(t *testing.T, disk *faultfs.FS, paths []string) string {
			must(t, disk.RemoveAll(paths[1]))
			return paths[1]
		},
		"short file that is not yet in use": func(t *testing.T, disk *faultfs.FS, paths []string) string {
			ready := paths[len(paths)-1]
			editFile(t, disk, ready, func(file vfs.File) error { return file.Truncate(blockSize) })
			return ready
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, disk *faultfs.FS) {
				v := newVictims(t, disk)
				path := spoil(t, disk, segmentPaths(t, disk))
				wantError(t, v.wal.Scrub(unpaced), vfs.ErrDamaged, path)
				v.wantHealed(t, disk, path)
			})
		})
	}
}

// Until the segment has gone the WAL is refused, and from then on it is whole.
func TestPowerCutAnywhereInHealing(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		v := newVictims(t, disk)
		path, offset := where(v.hit, 6)
		must(t, disk.FlipBit(path, offset, 0))
		images := make(chan *faultfs.FS, 1000)
		disk.SetHook(func(faultfs.Op) error { images <- disk.PowerCut(); return nil })
		wantError(t, v.wal.Scrub(unpaced), vfs.ErrDamaged)
		rest()
		for len(images) > 0 {
			if image := <-images; slices.Contains(segmentPaths(t, image), path) {
				wantRefusal(t, image, vfs.ErrDamaged, path)
			} else {
				v.wantOnlyLost(t, recovered(t, image), 6)
			}
		}
	})
}

func TestScrubTakesNoRecycledSegmentForDamage(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "busy")
		pour(t, l, testSegment/2, 0)
		must(t, w.Scrub(func(int) error {
			pour(t, l, 3*testSegment, 0)
			return nil
		}))
		errPause := errors.New("pause")
		wantError(t, w.Scrub(func(int) error { return errPause }), errPause)
	})
}

func TestFrugalWALKeepsLittle(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		pinned := make(chan *Log, 100)
		options := small(disk)
		options.OnPinned = func(l *Log) { pinned <- l }
		w := open(t, options)
		l := create(t, w, "a")
		appendEach(t, l, entries(1, 58, 8000)...)
		rest()
		w.SetFrugal(true)
		synctest.Wait()
		if len(pinned) != 1 {
			t.Fatal("the owner was not asked to compact")
		}
		must(t, l.Compact(l.FirstUnpinned()))
		rest()
		if segmentBytes(disk) > 2*testSegment {
			t.Fatalf("a frugal WAL takes %d bytes", segmentBytes(disk))
		}
	})
}

func TestFrugalWALMakesASegmentOnlyWhenItNeedsOne(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		options := small(disk)
		options.Frugal = true
		l := create(t, open(t, options), "a")
		if rest(); segmentBytes(disk) != testSegment {
			t.Fatalf("a new WAL takes %d bytes", segmentBytes(disk))
		}
		appendEach(t, l, entries(1, 20, 8000)...)
	})
}

func TestNewLogLargerThanAnyEntry(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		// Zeros cost the disk no memory.
		all, data := entries(1, 3, 0), make([]byte, maxDataBytes/3+1)
		for i := range all {
			all[i].Data = data
		}
		wantEntries(t, create(t, open(t, small(disk)), "a", all...), all...)
	})
}
