package wal

import (
	"cmp"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// allocatingDisk makes files that can take space without writing it. With a failure, they get half way.
type allocatingDisk struct {
	*faultfs.FS
	failure error
	calls   atomic.Int64
}

func (d *allocatingDisk) Create(path string) (vfs.File, error) {
	file, err := d.FS.Create(path)
	return allocatingFile{file, d}, err
}

type allocatingFile struct {
	vfs.File
	disk *allocatingDisk
}

func (f allocatingFile) Allocate(size int64) error {
	if f.disk.calls.Add(1); f.disk.failure != nil {
		size /= 2
	}
	return cmp.Or(f.Truncate(size), f.disk.failure)
}

func TestOnlyLargeBatchesGetAllocatedFiles(t *testing.T) {
	for name, c := range map[string]struct {
		entryBytes int
		failure    error
	}{
		"small batches":    {entryBytes: bulkyBytes / 4},
		"large batches":    {entryBytes: bulkyBytes},
		"allocation fails": {entryBytes: bulkyBytes, failure: syscall.EOPNOTSUPP},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, fs *faultfs.FS) {
				disk := &allocatingDisk{FS: fs, failure: c.failure}
				w := open(t, small(disk))
				l := create(t, w, "a")
				all := entries(1, uint64(4*testSegment/c.entryBytes), c.entryBytes)
				appendEach(t, l, all...)
				wantEntries(t, find(t, recovered(t, fs), "a"), all...)
				if calls := disk.calls.Load(); (calls > 0) != (c.entryBytes >= bulkyBytes) {
					t.Errorf("%d files were allocated", calls)
				}
				rest()
				must(t, w.Scrub(func(int) error { return nil }))

				// The files own their space, however they came by it: so a full disk refuses, and fails no batch.
				fs.SetCapacity(0)
				for {
					next := entry(uint64(len(all)+1), c.entryBytes)
					if err := l.Append(next); err != nil {
						wantError(t, err, ErrNoSpace)
						break
					}
					must(t, l.WaitDurable(next.Index))
					all = append(all, next)
				}
				must(t, l.SetVote(Vote{Term: 1}))
				fs.SetCapacity(1 << 30)
				wantEntries(t, find(t, recovered(t, fs), "a"), all...)
			})
		})
	}
}
