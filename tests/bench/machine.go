package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
)

const unknown = "unknown"

func describeMachine(dir string) string {
	memory := unknown
	if kilobytes, err := strconv.ParseFloat(procValue("meminfo", `MemTotal:\s*(\d+)`), 64); err == nil {
		memory = fmt.Sprintf("%.0f GB", kilobytes/(1<<20))
	}
	return fmt.Sprintf("- Machine: %d cores (%s), %s of memory, %s/%s %s, data on %s. Load average at the start: %s.\n",
		runtime.NumCPU(), procValue("cpuinfo", `model name\s*: (.*)`), memory,
		runtime.GOOS, runtime.GOARCH, procValue("sys/kernel/osrelease", `(.+)`), fileSystem(dir), procValue("loadavg", `(\S+)`))
}

// procValue returns the first group of pattern in a file under /proc.
func procValue(file, pattern string) string {
	text, _ := os.ReadFile("/proc/" + file) // a missing file matches nothing
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return unknown
}

// fileSystem returns the type of the innermost mount that holds dir.
func fileSystem(dir string) string {
	mounts, _ := os.ReadFile("/proc/mounts") // a missing file lists nothing
	kind, longest := unknown, 0
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		point := strings.TrimSuffix(fields[1], "/") + "/"
		if strings.HasPrefix(dir+"/", point) && len(point) >= longest {
			kind, longest = fields[2], len(point)
		}
	}
	return kind
}

// describePrograms also builds or finds each of them.
func describePrograms(t harness.T, systems []harness.System) string {
	programs := []string{runtime.Version(), "nats.go v" + nats.Version}
	if slices.Contains(systems, harness.Flotilla) {
		harness.Binary(t)
	}
	if slices.ContainsFunc(systems, func(s harness.System) bool { return s != harness.Flotilla }) {
		version, err := exec.Command(harness.Tool(t, "nats-server"), "--version").Output()
		if err != nil {
			t.Fatalf("ask nats-server for its version: %v", err)
		}
		programs = append(programs, strings.Replace(strings.TrimSpace(string(version)), ":", "", 1))
	}
	return "- Software: " + strings.Join(programs, ", ") + ".\n"
}

// usage is what a process has consumed.
type usage struct {
	cpu      time.Duration // user and system, of all threads
	resident int64         // bytes
}

// clockTick is the unit of times in /proc, which Linux fixes for user space.
const clockTick = 10 * time.Millisecond

func processUsage(pid int) (usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return usage{}, err
	}
	// Fields are numbered as in proc(5). The second is a name that may hold spaces.
	const first, userTime, systemTime, residentPages = 3, 14, 15, 24
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= residentPages-first {
		return usage{}, fmt.Errorf("process status %q is too short", stat)
	}
	user, userErr := strconv.ParseInt(fields[userTime-first], 10, 64)
	system, systemErr := strconv.ParseInt(fields[systemTime-first], 10, 64)
	pages, pagesErr := strconv.ParseInt(fields[residentPages-first], 10, 64)
	u := usage{cpu: time.Duration(user+system) * clockTick, resident: pages * int64(os.Getpagesize())}
	return u, errors.Join(userErr, systemErr, pagesErr)
}

// The kinds of memory in a process's status.
const (
	nowResident  = "VmRSS"
	peakResident = "VmHWM"
)

// memory returns the bytes of one kind that a node's process has.
func (t *trial) memory(n *harness.Node, kind string) float64 {
	kilobytes, err := strconv.ParseFloat(procValue(fmt.Sprintf("%d/status", n.PID()), kind+`:\s*(\d+)`), 64)
	t.must(err, "read the memory of "+n.Name+", which needs Linux's /proc")
	return kilobytes * (1 << 10)
}
