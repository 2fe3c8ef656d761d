package harness

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

const unknown = "unknown"

// DescribeMachine is a report's line about the hardware, for data in the absolute path dir.
func DescribeMachine(dir string) string {
	installed := unknown
	if kilobytes, err := strconv.ParseFloat(procValue("meminfo", `MemTotal:\s*(\d+)`), 64); err == nil {
		installed = fmt.Sprintf("%.0f GB", kilobytes/(1<<20))
	}
	return fmt.Sprintf("- Machine: %d cores (%s), %s of memory, %s/%s %s, data on %s. Load average at the start: %s.\n",
		runtime.NumCPU(), procValue("cpuinfo", `model name\s*: (.*)`), installed,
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
