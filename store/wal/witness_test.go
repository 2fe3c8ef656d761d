package wal

import (
	"encoding/hex"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

var witnessPath = filepath.Join(testDir, witnessFile)

// wipedFrom returns what a power cut leaves, with zeros from an entry's block to
// the end of its segment.
func wipedFrom(t *testing.T, disk *faultfs.FS, l *Log, index uint64) *faultfs.FS {
	t.Helper()
	image := disk.PowerCut()
	path, offset := where(l, index)
	offset &^= blockSize - 1
	patch(t, image, path, offset, make([]byte, firstSegmentBytes-offset))
	return image
}

func TestWipedEndIsDamage(t *testing.T) {
	for name, after := range map[string]func(*testing.T, *faultfs.FS, *Log){
		"shutdown": func(t *testing.T, _ *faultfs.FS, l *Log) { must(t, l.wal.Close()) },
		"a pause":  func(*testing.T, *faultfs.FS, *Log) { time.Sleep(confirmDelay) },
		"a pause on a full disk": func(_ *testing.T, disk *faultfs.FS, _ *Log) {
			disk.SetCapacity(0)
			time.Sleep(confirmDelay)
		},
		"steady load": func(t *testing.T, _ *faultfs.FS, l *Log) {
			for index, start := uint64(3), time.Now(); time.Since(start) < witnessInterval; index++ {
				time.Sleep(confirmDelay / 2)
				appendEach(t, l, entry(index, 10))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, disk *faultfs.FS) {
				l := create(t, open(t, defaults(disk)), "a", entry(1, 10))
				rest()
				appendEach(t, l, entry(2, 10))
				after(t, disk, l)
				synctest.Wait()
				wantRefusal(t, wipedFrom(t, disk, l, 2), vfs.ErrDamaged, filePath(testDir, 1, suffixSegment), "was synced")
			})
		})
	}
}

func TestRecoveredBatchIsWitnessedToo(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		create(t, open(t, defaults(disk)), "a", entry(1, 10))
		image := disk.PowerCut()
		l := find(t, open(t, defaults(image)), "a")
		rest()
		wantRefusal(t, wipedFrom(t, image, l, 1), vfs.ErrDamaged, "was synced")
	})
}

func TestCommitsDoNotWaitForTheWitness(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a")
		failure := make(chan error)
		disk.SetHook(func(op faultfs.Op) error {
			if op.Path == witnessPath {
				return <-failure
			}
			return nil
		})
		rest()
		appendEach(t, l, entries(1, 3, 10)...)
		if w.Healthy() {
			t.Error("the WAL is healthy while a write hangs")
		}
		failure <- syscall.EIO
		synctest.Wait()
		wantError(t, w.Close(), syscall.EIO)
	})
}

func TestSteadyLoadIsWitnessedOnceInAnInterval(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		l := create(t, open(t, defaults(disk)), "a")
		rest()
		var syncs atomic.Int64
		disk.SetHook(func(op faultfs.Op) error {
			if op == (faultfs.Op{Kind: faultfs.OpSync, Path: witnessPath}) {
				syncs.Add(1)
			}
			return nil
		})
		for _, e := range entries(1, 70, 10) {
			appendEach(t, l, e)
			time.Sleep(witnessInterval / 20)
		}
		if syncs.Load() != 3 {
			t.Fatalf("%d syncs in three and a half intervals", syncs.Load())
		}
	})
}

func TestNoCrashMakesTheWitnessLie(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		var mu sync.Mutex
		var images []*faultfs.FS
		disk.SetHook(func(faultfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, disk.PowerCut(), disk.PowerCut(), disk.PowerCut())
			return nil
		})
		for range 2 {
			w := open(t, small(disk))
			l := create(t, w, "a")
			for _, e := range entries(1, 3, 6000) {
				time.Sleep(confirmDelay)
				must(t, l.Append(e))
			}
			must(t, w.Close())
		}
		for _, image := range images {
			must(t, open(t, small(image)).Close())
		}
	})
}

func TestFaultsOfTheWitnessFile(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, defaults(disk))
		l := create(t, w, "a", entry(1, 10))
		rest()
		appendEach(t, l, entry(2, 10))
		must(t, w.Close())

		for slot := range int64(witnessSlots) {
			image := disk.PowerCut()
			patch(t, image, witnessPath, slot*blockSize, zeros[:blockSize])
			wantEntries(t, find(t, recovered(t, image), "a"), entries(1, 2, 10)...)
			wantRefusal(t, wipedFrom(t, image, l, 1), vfs.ErrDamaged, "was synced")

			newer := vfs.Format{Magic: witnessFormat.Magic, Version: witnessFormat.Version + 1}
			patch(t, image, witnessPath, slot*blockSize, newer.Seal(nil))
			wantRefusal(t, image, proto.ErrNewerFormat, witnessPath)
		}

		image := disk.PowerCut()
		patch(t, image, witnessPath, 0, zeros[:witnessSlots*blockSize])
		wantRefusal(t, image, vfs.ErrDamaged, witnessPath, "both")

		image = disk.PowerCut()
		editFile(t, image, witnessPath, func(file vfs.File) error { return file.Truncate(blockSize) })
		wantRefusal(t, image, vfs.ErrDamaged, witnessPath)

		image = disk.PowerCut()
		must(t, image.RemoveAll(witnessPath))
		wantRefusal(t, image, vfs.ErrDamaged, witnessPath, "missing")

		// The file shows that there was a WAL, so even Create is refused.
		for _, path := range segmentPaths(t, disk) {
			must(t, disk.RemoveAll(path))
		}
		_, err := Open(small(disk))
		wantError(t, err, vfs.ErrDamaged, "no segment")
	})
}

// The format is permanent. If this fails, old files can no longer be read.
func TestStoredSlot(t *testing.T) {
	const want = "464c4f54434f4e46010000000000000000000000000000000000000000000000000000000000000000000000513b8c64" +
		"0201000000000000" + "4ad376f4"
	if got := hex.EncodeToString(slotBytes(0x0102)[:sealedBytes]); got != want {
		t.Fatalf("the slot is %s, want %s", got, want)
	}
}
