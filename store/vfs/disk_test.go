package vfs_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
)

func wantContents(t *testing.T, disk vfs.FS, path string, want []byte) {
	t.Helper()
	if got, err := vfs.ReadFile(disk, path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the file's %d bytes are not the %d that were written: %v", len(got), len(want), err)
	}
}

func TestLongWritesAtOddOffsets(t *testing.T) {
	const piece = 64 << 10
	onBoth(t, func(t *testing.T, disk vfs.FS, dir string) {
		path, random := filepath.Join(dir, "f"), rand.NewChaCha8([32]byte{})
		file, err := disk.Create(path)
		must(t, err)
		defer func() { must(t, file.Close()) }()
		var want []byte
		for _, offset := range []int{0, 1, piece - 1, piece, 5*piece + 7} {
			for _, length := range []int{1, 2, piece - 1, piece, piece + 1, 3*piece + 11} {
				want = append(want, make([]byte, max(offset+length-len(want), 0))...)
				data := want[offset:][:length]
				_, _ = random.Read(data)
				if n, err := file.WriteAt(data, int64(offset)); n != length || err != nil {
					t.Fatalf("writing %d bytes at %d gave %d, %v", length, offset, n, err)
				}
				wantContents(t, disk, path, want)
			}
		}
		if n, err := file.WriteAt(want, -1); n != 0 || err == nil {
			t.Errorf("a negative offset gave %d, %v", n, err)
		}
	})
}

func TestAnAllocatedFileReadsAsZerosAroundItsWrites(t *testing.T) {
	const size, at = 2 << 20, 4097
	onBoth(t, func(t *testing.T, disk vfs.FS, dir string) {
		path := filepath.Join(dir, "f")
		file, err := disk.Create(path)
		must(t, err)
		defer func() { must(t, file.Close()) }()
		if err = file.Allocate(size); errors.Is(err, errors.ErrUnsupported) {
			t.Skip("this file system cannot allocate")
		}
		must(t, err)
		want := make([]byte, size)
		data := want[at:][:copy(want[at:], bytes.Repeat([]byte("data"), size/8))]
		_, err = file.WriteAt(data, at)
		must(t, err)
		must(t, file.Allocate(at)) // which is less than it has
		must(t, file.Drain(at, size-at))
		must(t, file.Sync())
		file.Evict(0, size)
		wantContents(t, disk, path, want)
	})
}
