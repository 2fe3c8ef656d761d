package main

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	// diskItself stands in the place of a system, in the results of the probes.
	diskItself = "disk"
	probeTime  = 200 * time.Millisecond
	// An overwriting probe goes round a file of this size.
	overwritten = 4 << 20
)

// probe is one writer that waits for each write to be durable.
type probe struct {
	metric    metric
	block     int
	overwrite bool
}

var probes = []probe{
	{metric: metric{label: "syncs of 4 KiB, overwriting", unit: lab.PerSecond}, block: 4 << 10, overwrite: true},
	{metric: metric{label: "syncs of 4 KiB, appending", unit: lab.PerSecond}, block: 4 << 10},
	{metric: metric{label: "bandwidth, appending 8 MiB for each sync", unit: lab.Bandwidth}, block: 8 << 20},
}

// probeDisk measures the disk under dir with no server running.
func probeDisk(dir string, r *results) error {
	syscall.Sync()
	for _, p := range probes {
		value, err := p.run(filepath.Join(dir, "probe"))
		if err != nil {
			return err
		}
		r.add(p.metric, diskItself, value)
	}
	return nil
}

func (p probe) run(path string) (value float64, err error) {
	// With O_DSYNC, each write is as if followed by fdatasync.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_DSYNC, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(path)) }()
	if p.overwrite {
		if _, err := file.Write(load.Payload(overwritten)); err != nil {
			return 0, err
		}
	}
	writes, began := 0, time.Now()
	for ; time.Since(began) < probeTime; writes++ {
		offset := int64(writes) * int64(p.block)
		if p.overwrite {
			offset %= overwritten
		}
		if _, err := file.WriteAt(load.Payload(p.block), offset); err != nil {
			return 0, err
		}
	}
	value = float64(writes) / time.Since(began).Seconds()
	if p.metric.unit == lab.Bandwidth {
		value *= float64(p.block)
	}
	return value, nil
}
