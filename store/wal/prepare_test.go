package wal

import (
	"cmp"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// halfAllocating is a disk whose allocations fail half way.
type halfAllocating struct{ vfs.FS }

func (d halfAllocating) Create(path string) (vfs.File, error) {
	file, err := d.FS.Create(path)
	return halfAllocatingFile{file}, err
}

type halfAllocatingFile struct{ vfs.File }

func (f halfAllocatingFile) Allocate(size int64) error {
	return cmp.Or(f.File.Allocate(size/2), error(syscall.EOPNOTSUPP))
}

func TestOnlyLargeBatchesGetAllocatedFiles(t *testing.T) {
	for name, c := range map[string]struct {
		entryBytes int
		fails      bool
	}{
		"small batches":    {entryBytes: bulkyBytes / 4},
		"large batches":    {entryBytes: bulkyBytes},
		"allocation fails": {entryBytes: bulkyBytes, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, fs *faultfs.FS) {
				disk, allocations := vfs.FS(fs), count(fs, faultfs.OpAllocate)
				if c.fails {
					disk = halfAllocating{fs}
				}
				w := open(t, small(disk))
				l := create(t, w, "a")
				all := entries(1, uint64(4*testSegment/c.entryBytes), c.entryBytes)
				appendEach(t, l, all...)
				wantEntries(t, find(t, recovered(t, fs), "a"), all...)
				if calls := allocations.Load(); (calls > 0) != (c.entryBytes >= bulkyBytes) {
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
