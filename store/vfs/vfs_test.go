package vfs_test

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onBoth holds the real disk and its double to one contract.
func onBoth(t *testing.T, test func(t *testing.T, disk vfs.FS, dir string)) {
	t.Helper()
	for name, disk := range map[string]vfs.FS{"disk": vfs.Disk{}, "faultfs": faultfs.New(1)} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			must(t, disk.MkdirAll(dir))
			test(t, disk, dir)
		})
	}
}

func writeFile(t *testing.T, disk vfs.FS, path, data string) {
	t.Helper()
	file, err := disk.Create(path)
	must(t, err)
	_, err = file.WriteAt([]byte(data), 0)
	must(t, errors.Join(err, file.Sync(), file.Close()))
}

func wantFile(t *testing.T, disk vfs.FS, path, want string) {
	t.Helper()
	if got, err := vfs.ReadFile(disk, path); string(got) != want || err != nil {
		t.Fatalf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestFileContents(t *testing.T) {
	onBoth(t, func(t *testing.T, disk vfs.FS, dir string) {
		path := filepath.Join(dir, "f")
		writeFile(t, disk, path, "a longer text")
		writeFile(t, disk, path, "abcdef")
		wantFile(t, disk, path, "abcdef")

		file, err := disk.Open(path)
		must(t, err)
		must(t, file.Truncate(2))
		_, err = file.WriteAt([]byte("z"), 4)
		must(t, err)
		wantFile(t, disk, path, "ab\x00\x00z")
		if n, err := file.ReadAt(make([]byte, 4), 3); n != 2 || !errors.Is(err, io.EOF) {
			t.Fatalf("reading past the end gave %d, %v", n, err)
		}

		must(t, disk.RemoveAll(path))
		if size, err := file.Size(); size != 5 || err != nil {
			t.Fatalf("the open, removed file has size %d, %v", size, err)
		}
		must(t, file.Close())
		if _, err := file.ReadAt(make([]byte, 1), 0); !errors.Is(err, fs.ErrClosed) || file.Sync() == nil {
			t.Fatalf("a closed file can be used: %v", err)
		}
	})
}

func TestNames(t *testing.T) {
	onBoth(t, func(t *testing.T, disk vfs.FS, dir string) {
		in := func(name string) string { return filepath.Join(dir, name) }
		must(t, disk.MkdirAll(in("tree/branch")))
		for _, name := range []string{"z", "m", "a", "tree/branch/leaf"} {
			writeFile(t, disk, in(name), name)
		}
		must(t, disk.Rename(in("m"), in("z")))
		must(t, disk.Rename(in("tree/branch"), in("moved")))
		must(t, disk.MkdirAll(in("moved")))
		wantFile(t, disk, in("z"), "m")
		wantFile(t, disk, in("moved/leaf"), "tree/branch/leaf")

		must(t, disk.RemoveAll(in("moved")))
		must(t, disk.RemoveAll(in("moved/leaf")))
		must(t, disk.SyncDir(dir))
		if names, err := disk.List(dir); !slices.Equal(names, []string{"a", "tree", "z"}) || err != nil {
			t.Fatalf("List = %q, %v", names, err)
		}
		if free, err := disk.FreeBytes(dir); free == 0 || err != nil {
			t.Fatalf("FreeBytes = %d, %v", free, err)
		}
		if disk.MkdirAll(in("a")) == nil {
			t.Fatal("a file passed for a directory")
		}
	})
}

func TestMissingPaths(t *testing.T) {
	onBoth(t, func(t *testing.T, disk vfs.FS, dir string) {
		missing := filepath.Join(dir, "missing")
		_, openErr := disk.Open(missing)
		_, createErr := disk.Create(filepath.Join(missing, "f"))
		_, listErr := disk.List(missing)
		_, freeErr := disk.FreeBytes(missing)
		for i, err := range []error{openErr, createErr, listErr, freeErr, disk.SyncDir(missing), disk.Rename(missing, missing+"2")} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("call %d gave %v, want fs.ErrNotExist", i, err)
			}
		}
	})
}
