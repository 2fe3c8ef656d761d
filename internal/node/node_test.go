package node

import (
	"context"
	"io/fs"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/telemetry/logtest"
	"github.com/flotillamq/flotilla/store/vfs"
)

type fillableDisk struct {
	vfs.Disk
	full atomic.Bool
}

func (d *fillableDisk) Create(path string) (vfs.File, error) {
	if d.full.Load() {
		return nil, &fs.PathError{Op: "create", Path: path, Err: syscall.ENOSPC}
	}
	return d.Disk.Create(path)
}

func TestAStartOnAFullDiskWaitsForRoom(t *testing.T) {
	var log logtest.Buffer
	disk, ended := new(fillableDisk), make(chan error, 1)
	disk.full.Store(true)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	c := &config.Config{Name: "a", DataDir: t.TempDir(), Expect: 1}
	go func() { ended <- Machine{FS: disk, Now: time.Now}.Run(ctx, c, zerolog.New(&log)) }()
	await := func(text string) {
		for !strings.Contains(log.String(), text) {
			select {
			case err := <-ended:
				t.Fatalf("the node ended with %v before it logged %q:\n%s", err, text, log.String())
			case <-time.After(time.Millisecond):
			}
		}
	}
	await("until there is room")
	disk.full.Store(false)
	await("the meta group has a leader")
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
