package gauge

import (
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

// liveHeap is what the last collection had to keep.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
