package gauge

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

const floor = 1 << 20

func start(t *testing.T, maxMemory uint64) (*Gauge, *faultfs.FS, vfs.File) {
	disk := faultfs.New(1)
	disk.SetCapacity(4 * floor)
	g := Start(Config{FS: disk, Dir: "/", MinFreeBytes: floor, MaxMemory: maxMemory})
	t.Cleanup(func() { _ = g.Close() })
	file, err := g.FS().Create("/file")
	if err != nil {
		t.Fatal(err)
	}
	return g, disk, file
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAShortageOfDiskEndsOnlyWithAMargin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, disk, _ := start(t, math.MaxInt64)
		for _, step := range []struct {
			free  int64
			short bool
		}{{floor, false}, {floor - 1, true}, {floor + 1, true}, {floor + floor/8, false}} {
			disk.SetCapacity(disk.Used() + step.free)
			if pass(period); g.Shortage().Has(proto.ShortOfDisk) != step.short {
				t.Errorf("with %d bytes free, the shortage is %v", step.free, g.Shortage())
			}
		}
	})
}

func TestADiskNearItsFloorIsLookedAtMoreOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, disk, _ := start(t, math.MaxInt64)
		disk.SetCapacity(disk.Used() + 2*floor)
		pass(period)
		disk.SetCapacity(disk.Used() + floor - 1)
		if pass(closePeriod); !g.Shortage().Has(proto.ShortOfDisk) {
			t.Error("the shortage has not been seen")
		}
	})
}

func TestTheReserveIsGivenUpToAFullDiskAndTakenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, disk, _ := start(t, math.MaxInt64)
		disk.SetCapacity(disk.Used())
		if pass(3 * period); g.FreeBytes() != floor/reserveShare {
			t.Errorf("a full disk has %d bytes free", g.FreeBytes())
		}
		disk.SetCapacity(4 * floor)
		pass(period)
		if names, _ := disk.List("/"); !slices.Contains(names, reserveFile) || disk.Used() != floor/reserveShare {
			t.Errorf("files %v take %d bytes", names, disk.Used())
		}
	})
}

func TestAStallIsUnhealthyWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, disk, file := start(t, math.MaxInt64)
		release := make(chan struct{})
		disk.SetHook(func(faultfs.Op) error { <-release; return nil })
		go func() { _ = file.Sync() }()
		if pass(stallTicks * period / 2); !g.Healthy() {
			t.Error("a slow sync counts as a stall")
		}
		if pass(stallTicks * period); g.Healthy() {
			t.Error("a hung sync does not")
		}
		close(release)
		if pass(period); !g.Healthy() {
			t.Error("the stall outlasts the sync")
		}
	})
}

func TestAFailedSyncIsUnhealthyForGoodUnlessItLackedSpace(t *testing.T) {
	g, disk, file := start(t, math.MaxInt64)
	for _, cause := range []error{syscall.ENOSPC, syscall.EIO} {
		disk.FailNextSync(cause)
		if err := errors.Join(file.Sync(), file.Sync()); !errors.Is(err, cause) || g.Healthy() != errors.Is(cause, syscall.ENOSPC) {
			t.Errorf("after %v, healthy is %v", err, g.Healthy())
		}
	}
}

func TestAShortageOfMemoryEndsUnaided(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _, _ := start(t, 48<<20)
		held := make([]byte, 40<<20)
		runtime.GC()
		if pass(period); g.Shortage() != proto.ShortOfMemory {
			t.Errorf("the shortage is %v", g.Shortage())
		}
		runtime.KeepAlive(held)
		if pass(2 * collectionPause); g.Shortage() != 0 {
			t.Errorf("the shortage is still %v", g.Shortage())
		}
	})
}
