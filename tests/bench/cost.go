package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/lab"
)

// costed lists a rate, and what a message costs at that rate.
func costed(rate metric) []metric {
	return []metric{rate, {cpuSection, rate.label, lab.Microseconds}, {writtenSection, rate.label, lab.Bytes}}
}

// footprintOf lists what a cluster has come to at the end of some work.
func footprintOf(work string) []metric {
	return []metric{{memorySection, work, lab.Megabytes}, {diskSection, work, lab.Megabytes}, {diskEachSection, work, lab.Bytes}}
}

func throughput(rate metric) []metric { return append(costed(rate), footprintOf(rate.label)...) }

// cost is some work, and what the servers together spent on it.
type cost struct {
	messages  int
	took, cpu time.Duration
	written   int64
}

// costOf takes the time from the work's own result.
func (t *trial) costOf(work func() load.Result) cost {
	cpu, written := t.Cluster.Usage().CPU, t.written()
	result := work()
	return cost{result.Messages, result.Elapsed, t.Cluster.Usage().CPU - cpu, t.written() - written}
}

func (c *cost) add(other cost) {
	*c = cost{c.messages + other.messages, c.took + other.took, c.cpu + other.cpu, c.written + other.written}
}

func (c cost) rate() float64 { return float64(c.messages) / c.took.Seconds() }

// figures are those that costed lists.
func (c cost) figures() []float64 {
	return []float64{c.rate(), c.cpu.Seconds() / float64(c.messages), float64(c.written) / float64(c.messages)}
}

// footprint returns the figures that footprintOf lists, after so many messages were published in all.
func (t *trial) footprint(published int) []float64 {
	onDisk := float64(t.onDisk())
	return []float64{float64(t.Cluster.Usage().PeakResident), onDisk, onDisk / float64(published)}
}

var writeBytes = regexp.MustCompile(`(?m)^write_bytes: (\d+)`)

// written returns what the servers have sent towards the disk. Linux counts a page when it
// is made dirty, so a server that never syncs is charged too.
func (t *trial) written() (total int64) {
	for _, n := range t.Cluster.Live() {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", n.PID()))
		t.Must(err, "read what "+n.Name+" wrote, which needs Linux's /proc")
		match := writeBytes.FindSubmatch(text)
		if match == nil {
			t.Fatalf("the I/O counters of %s have no write_bytes: %q", n.Name, text)
		}
		written, err := strconv.ParseInt(string(match[1]), 10, 64)
		t.Must(err, "read what "+n.Name+" wrote")
		total += written
	}
	return total
}

// onDisk counts the blocks of the data directories, so space that is only reserved counts too.
func (t *trial) onDisk() (total int64) {
	const blockSize = 512 // the unit of stat(2)
	for _, n := range t.Cluster.Nodes {
		t.Must(filepath.WalkDir(n.DataDir, func(path string, _ fs.DirEntry, err error) error {
			var stat syscall.Stat_t
			if err == nil {
				err = syscall.Lstat(path, &stat)
			}
			if errors.Is(err, fs.ErrNotExist) { // the server is still at work
				return nil
			}
			total += stat.Blocks * blockSize
			return err
		}), "measure the files of "+n.Name)
	}
	return total
}
