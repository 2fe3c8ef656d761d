package gauge

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const collectionPause = 5 * time.Second

// LimitMemory has the collector keep the process within a budget, and returns it.
// Zero gives three quarters of the container's memory, or else of the machine's.
// A lower GOMEMLIMIT stands.
func LimitMemory(budget uint64) uint64 {
	inForce := uint64(debug.SetMemoryLimit(-1))
	if budget == 0 {
		budget = inForce
		if total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)(); err == nil {
			budget = total / 4 * 3
		}
	}
	budget = min(budget, inForce)
	debug.SetMemoryLimit(int64(budget))
	return budget
}

// readHeap returns what the last collection had to keep, and all that was ever allocated.
func readHeap() (live, allocated uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}

const (
	usualGCPercent = 100
	// leastHeap is the runtime's, at the usual percentage.
	leastHeap   = 4 << 20
	maxHeadroom = 128 << 20
	// memoryPeriods is how many periods of allocation the headroom is to last.
	memoryPeriods = 8
	// A node is busy once it allocates busyBytes in that time, and until it falls to quietBytes.
	busyBytes, quietBytes = 8 << 20, 1 << 20
)

// pacer gives the collector room while a node is busy. Messages pass through a small live heap so fast
// that, by the usual percentage, it would run dozens of times a second. A quiet node gets none.
type pacer struct {
	allocated uint64
	recent    uint64 // a moving sum over about memoryPeriods
	percent   int
	busy      bool
	released  uint64 // allocated, when memory was last given back
}

func (p *pacer) adjust(live, allocated, budget uint64) {
	if percent, changed := p.next(live, allocated, budget); changed && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
	if p.cameToRest(live) {
		debug.FreeOSMemory()
	}
}

// cameToRest reports the end of a busy spell, whose garbage and grown stacks the runtime would
// keep for minutes. Spells count only once they have allocated as much as a collection must scan.
func (p *pacer) cameToRest(live uint64) bool {
	p.busy = p.busy || p.recent >= busyBytes
	if !p.busy || p.recent > quietBytes {
		return false
	}
	if p.busy = false; p.allocated-p.released < live {
		return false
	}
	p.released = p.allocated
	return true
}

// next changes the percentage only in large steps, since setting it stops the world.
func (p *pacer) next(live, allocated, budget uint64) (percent int, changed bool) {
	p.recent, p.allocated = p.recent-p.recent/memoryPeriods+allocated-p.allocated, allocated
	headroom := min(p.recent, maxHeadroom, budget/16)
	wanted, was := max(int(100*headroom/max(live, leastHeap)), usualGCPercent), max(p.percent, usualGCPercent)
	if wanted >= 2*was || 3*wanted <= 2*was || wanted == usualGCPercent {
		p.percent = wanted
	}
	return p.percent, p.percent != was && p.percent != 0
}
