package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Usage is what processes have consumed. Reading it needs Linux's /proc.
type Usage struct {
	CPU          time.Duration // user and system, of all threads
	Resident     int64         // bytes
	PeakResident int64
}

// Usage returns what a running process has consumed so far.
func (p *Process) Usage() Usage {
	p.t.Helper()
	cpu, cpuErr := cpuTime(p.PID())
	resident, residentErr := memory(p.PID(), "VmRSS")
	peak, peakErr := memory(p.PID(), "VmHWM")
	if err := errors.Join(cpuErr, residentErr, peakErr); err != nil {
		p.t.Fatalf("read the usage of %s, which needs Linux's /proc: %v", p.name, err)
	}
	return Usage{CPU: cpu, Resident: resident, PeakResident: peak}
}

// Usage sums that of the live nodes.
func (c *Cluster) Usage() (total Usage) {
	c.t.Helper()
	for _, n := range c.Live() {
		u := n.Usage()
		total.CPU += u.CPU
		total.Resident += u.Resident
		total.PeakResident += u.PeakResident
	}
	return total
}

// clockTick is the unit of times in /proc, which Linux fixes for user space.
const clockTick = 10 * time.Millisecond

func cpuTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// Fields are numbered as in proc(5). The second is a name that may hold spaces.
	const first, userTime, systemTime = 3, 14, 15
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= systemTime-first {
		return 0, fmt.Errorf("process status %q is too short", stat)
	}
	user, userErr := strconv.ParseInt(fields[userTime-first], 10, 64)
	system, systemErr := strconv.ParseInt(fields[systemTime-first], 10, 64)
	return time.Duration(user+system) * clockTick, errors.Join(userErr, systemErr)
}

func memory(pid int, kind string) (int64, error) {
	kilobytes, err := strconv.ParseInt(procValue(fmt.Sprintf("%d/status", pid), kind+`:\s*(\d+)`), 10, 64)
	return kilobytes << 10, err
}
