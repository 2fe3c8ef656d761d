package monitor

import (
	"context"
	"math"
	"syscall"
	"time"
)

const pulsePeriod = time.Second

// Clock returns the time in Unix nanoseconds, up to a second late. It is cheap
// enough to read for every message.
func (m *Monitor) Clock() int64 { return m.clock.Load() }

// cpuPercent is the use of one core in the last second.
func (m *Monitor) cpuPercent() float64 { return float64(m.cpuPermille.Load()) / 10 }

// pulse keeps the clock and the use of the CPU until ctx ends.
func (m *Monitor) pulse(ctx context.Context) {
	ticker := time.NewTicker(pulsePeriod)
	defer ticker.Stop()
	then, used := time.Now(), cpuTime()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		now, total := time.Now(), cpuTime()
		m.clock.Store(now.UnixNano())
		m.cpuPermille.Store(int64(math.Round(1000 * (total - used).Seconds() / now.Sub(then).Seconds())))
		then, used = now, total
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
