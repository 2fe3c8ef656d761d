package faultfs_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

const cuts = 300

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, file vfs.File, data string, offset int64) {
	t.Helper()
	_, err := file.WriteAt([]byte(data), offset)
	must(t, err)
}

func createDurably(t *testing.T, disk *faultfs.FS, path, data string) vfs.File {
	t.Helper()
	file, err := disk.Create(path)
	must(t, err)
	write(t, file, data, 0)
	must(t, file.Sync())
	must(t, disk.SyncDir("/"))
	return file
}

func read(t *testing.T, disk *faultfs.FS, path string) string {
	t.Helper()
	b, err := vfs.ReadFile(disk, path)
	must(t, err)
	return string(b)
}

// wantOutcomes checks the set of things that describe sees over many power cuts.
func wantOutcomes(t *testing.T, disk *faultfs.FS, describe func(*faultfs.FS) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for range cuts {
		seen[describe(disk.PowerCut())] = true
	}
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Fatalf("outcomes = %q, want %q", got, want)
	}
}

func TestPowerCutTearsAndReordersWholeSectors(t *testing.T) {
	disk := faultfs.New(1)
	file := createDurably(t, disk, "f", strings.Repeat("o", 1536))
	write(t, file, strings.Repeat("n", 1024), 512)
	sectors := strings.NewReplacer(strings.Repeat("o", 512), "O", strings.Repeat("n", 512), "N")
	wantOutcomes(t, disk, func(image *faultfs.FS) string { return sectors.Replace(read(t, image, "f")) },
		"OOO", "ONO", "OON", "ONN")
}

func TestPowerCutMayLoseGrowth(t *testing.T) {
	disk := faultfs.New(2)
	write(t, createDurably(t, disk, "f", "old"), "new", 3)
	wantOutcomes(t, disk, func(image *faultfs.FS) string { return read(t, image, "f") },
		"old", "old\x00\x00\x00", "oldnew")
}

func TestPowerCutKeepsRenamesAtomic(t *testing.T) {
	disk := faultfs.New(3)
	createDurably(t, disk, "a", "x")
	must(t, disk.Rename("a", "b"))
	must(t, disk.Rename("b", "c"))
	list := func(image *faultfs.FS) string {
		names, err := image.List("/")
		must(t, err)
		return strings.Join(names, ",")
	}
	wantOutcomes(t, disk, list, "a", "b", "c")
	must(t, disk.SyncDir("/"))
	wantOutcomes(t, disk, list, "c")
	must(t, disk.RemoveAll("c"))
	wantOutcomes(t, disk, list, "c", "")
}

func TestSyncingAFileDoesNotSaveItsName(t *testing.T) {
	disk := faultfs.New(4)
	must(t, disk.MkdirAll("d/e"))
	file, err := disk.Create("d/e/f")
	must(t, err)
	must(t, file.Sync())
	must(t, disk.SyncDir("d"))
	wantOutcomes(t, disk, func(image *faultfs.FS) string {
		names, err := image.List("d/e")
		must(t, err)
		return strings.Join(names, ",")
	}, "", "f")
}

func TestImagesAreRepeatableAndIndependent(t *testing.T) {
	build := func() (*faultfs.FS, vfs.File) {
		disk := faultfs.New(5)
		file := createDurably(t, disk, "f", strings.Repeat("o", 20_000))
		write(t, file, strings.Repeat("n", 20_000), 10_000)
		return disk, file
	}
	disk, file := build()
	twin, _ := build()
	images := make([]*faultfs.FS, 20)
	for i := range images {
		images[i] = disk.PowerCut()
	}
	write(t, file, strings.Repeat("x", 30_000), 0)
	for i, image := range images {
		if read(t, image, "f") != read(t, twin.PowerCut(), "f") {
			t.Fatalf("image %d differs from its twin", i)
		}
	}
}

func TestRetriedSyncSucceedsWithoutTheData(t *testing.T) {
	disk := faultfs.New(6)
	file := createDurably(t, disk, "f", "old")
	write(t, file, "new", 0)
	disk.FailNextSync(syscall.EIO)
	if err := file.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Sync = %v, want EIO", err)
	}
	must(t, file.Sync())
	if got := read(t, disk, "f"); got != "new" {
		t.Fatalf("before the cut, read %q", got)
	}
	wantOutcomes(t, disk, func(image *faultfs.FS) string { return read(t, image, "f") }, "old")
}

func TestCapacity(t *testing.T) {
	disk := faultfs.New(7)
	disk.SetCapacity(10)
	file := createDurably(t, disk, "f", "12345678")
	if n, err := file.WriteAt([]byte("abcd"), 8); n != 2 || !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("WriteAt = %d, %v; want 2, ENOSPC", n, err)
	}
	write(t, file, "overwrite", 0)
	must(t, disk.RemoveAll("f"))
	if used := disk.Used(); used != 10 {
		t.Fatalf("an open file holds %d bytes, want 10", used)
	}
	must(t, file.Close())
	if free, err := disk.FreeBytes("/"); free != 10 || err != nil {
		t.Fatalf("FreeBytes = %d, %v; want 10", free, err)
	}
}

func TestFlipBitIsDurableAndSparesEarlierImages(t *testing.T) {
	disk := faultfs.New(8)
	createDurably(t, disk, "f", "abc")
	earlier := disk.PowerCut()
	must(t, disk.FlipBit("f", 1, 5))
	got := []string{read(t, earlier, "f"), read(t, disk, "f"), read(t, disk.PowerCut(), "f")}
	if want := []string{"abc", "aBc", "aBc"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if disk.FlipBit("f", 3, 0) == nil {
		t.Fatal("flipped a bit past the end")
	}
}

func TestStallSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := faultfs.New(9)
		file := createDurably(t, disk, "f", "x")
		release := disk.StallSyncs()
		done := make(chan error, 1)
		go func() { done <- file.Sync() }()
		synctest.Wait()
		if len(done) != 0 || disk.Stalled() != 1 {
			t.Fatal("the sync is not stalled")
		}
		release()
		must(t, <-done)
	})
}

func TestHookSeesAndFailsOperations(t *testing.T) {
	disk := faultfs.New(10)
	var seen bytes.Buffer
	disk.SetHook(func(op faultfs.Op) error {
		seen.WriteString(string(op.Kind) + " " + op.Path + ";")
		if op.Kind == faultfs.OpRemove {
			return syscall.EIO
		}
		return nil
	})
	createDurably(t, disk, "f", "x")
	if err := disk.RemoveAll("f"); !errors.Is(err, syscall.EIO) || read(t, disk, "f") != "x" {
		t.Fatalf("RemoveAll = %v, want EIO and no effect", err)
	}
	if got, want := seen.String(), "create f;write f;sync f;syncdir /;remove f;"; got != want {
		t.Fatalf("the hook saw %q, want %q", got, want)
	}
}
