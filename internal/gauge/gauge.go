// Package gauge watches a node's disk and memory, and says when either is unfit
// for more work.
//
// Invariants:
//   - Reading a gauge never blocks, however the disk behaves.
//   - A failed sync makes the disk unhealthy until the process ends: the kernel may
//     have dropped what it could not write, and would not say so again.
//   - A shortage ends only with a margin, so that it does not flicker.
//
// It is not for import outside Flotilla, and may change in any release.
package gauge

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/beat"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	// period is that of the mesh's pings, which carry the readings.
	period = 100 * time.Millisecond
	// A disk within closeBytes of its floor is looked at so often that it is not filled between two looks.
	closeBytes  = 1 << 30
	closePeriod = period / 2
)

// Config says what to watch.
type Config struct {
	FS  vfs.FS
	Dir string
	// MinFreeBytes is the floor of free space, and MaxMemory the process's budget.
	MinFreeBytes, MaxMemory uint64
	Logger                  zerolog.Logger
}

// Gauge is safe for concurrent use.
type Gauge struct {
	config Config
	disk   *watchedFS

	freeBytes                  atomic.Uint64
	shortOfDisk, shortOfMemory atomic.Bool
	stalled                    atomic.Bool

	collected time.Time    // when readMemory last forced a collection
	pacer     pacer        // belongs to readMemory
	reserve   reserveState // belongs to readFreeSpace

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start takes the first readings, and goes on until Close.
func Start(config Config) *Gauge {
	g := &Gauge{config: config, disk: watch(config.FS, config.Logger)}
	ctx, cancel := context.WithCancel(context.Background())
	g.cancel = cancel
	// Each has a goroutine of its own, because a hung disk blocks the first.
	g.readFreeSpace()
	g.running.Go(func() { g.watchFreeSpace(ctx) })
	for _, read := range []func(){g.readStalls, g.readMemory} {
		read()
		g.running.Go(func() { beat.Every(ctx, period, read) })
	}
	return g
}

// Close stops the readings.
func (g *Gauge) Close() error {
	g.cancel()
	g.running.Wait()
	return nil
}

// FS is the file system to use, so that its stalls and failures are seen.
func (g *Gauge) FS() vfs.FS { return g.disk }

// Healthy reports whether the disk answers, and has never failed a sync.
func (g *Gauge) Healthy() bool { return !g.stalled.Load() && !g.disk.failed.Load() }

// FreeBytes is the space left on the disk.
func (g *Gauge) FreeBytes() uint64 { return g.freeBytes.Load() }

// Shortage is what the node lacks to take publishes.
func (g *Gauge) Shortage() (s proto.Shortage) {
	if g.shortOfDisk.Load() {
		s |= proto.ShortOfDisk
	}
	if g.shortOfMemory.Load() {
		s |= proto.ShortOfMemory
	}
	return s
}

func (g *Gauge) watchFreeSpace(ctx context.Context) {
	for wake.Sleep(ctx, beat.Until(g.freeSpacePeriod())) {
		g.readFreeSpace()
	}
}

func (g *Gauge) freeSpacePeriod() time.Duration {
	if g.FreeBytes() < g.config.MinFreeBytes+closeBytes {
		return closePeriod
	}
	return period
}

func (g *Gauge) readFreeSpace() {
	free, _ := g.disk.FreeBytes(g.config.Dir) // a disk that cannot say is as good as full
	floor := g.config.MinFreeBytes
	if g.shortOfDisk.Load() {
		floor += floor / 16
	}
	g.freeBytes.Store(free)
	g.set(&g.shortOfDisk, free < floor, "short of disk space", func() string {
		return fmt.Sprintf("%d MiB are free, and min_free_bytes is %d MiB", free>>20, g.config.MinFreeBytes>>20)
	})
	g.tendReserve()
}

func (g *Gauge) readStalls() {
	g.set(&g.stalled, g.disk.tick() >= stallTicks, "waiting for its disk", func() string {
		return fmt.Sprintf("an operation may take %v", stallTicks*period)
	})
}

// readMemory leaves the collector a third of the budget to work in.
func (g *Gauge) readMemory() {
	ceiling := g.config.MaxMemory / 3 * 2
	if g.shortOfMemory.Load() {
		ceiling -= ceiling / 16
		// A node that refuses work allocates little, and would not see that memory is free again.
		if time.Since(g.collected) > collectionPause {
			runtime.GC()
			g.collected = time.Now()
		}
	}
	live, allocated := readHeap()
	g.pacer.adjust(live, allocated, g.config.MaxMemory)
	g.set(&g.shortOfMemory, live > ceiling, "short of memory", func() string {
		return fmt.Sprintf("%d MiB are in use, and max_memory is %d MiB", live>>20, g.config.MaxMemory>>20)
	})
}

// set logs each change of a condition.
func (g *Gauge) set(flag *atomic.Bool, now bool, condition string, detail func() string) {
	switch was := flag.Swap(now); {
	case now && !was:
		g.config.Logger.Warn().Str("detail", detail()).Msg("this node is " + condition)
	case was && !now:
		g.config.Logger.Info().Str("detail", detail()).Msg("this node is no longer " + condition)
	}
}
