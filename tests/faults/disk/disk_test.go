package disk

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/tests/faults/panel"
)

// rig is a disk whose paths are relative, and whose errors fail the test.
type rig struct {
	*FS
	t *testing.T
}

func newRig(t *testing.T) *rig {
	r := &rig{&FS{root: filepath.Join(t.TempDir(), "data"), switches: new(panel.Panel)}, t}
	r.restart()
	r.must(r.MkdirAll(r.at("dir")))
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) at(name string) string { return filepath.Join(r.root, name) }

// restart is a kill: it forgets all but the files.
func (r *rig) restart() {
	var err error
	r.FS, err = Open(r.root, r.switches)
	r.must(err)
}

func (r *rig) keep(f vfs.File, err error) vfs.File {
	r.t.Helper()
	r.must(err)
	r.t.Cleanup(func() { _ = f.Close() })
	return f
}

func (r *rig) write(f vfs.File, offset int64, text string) {
	r.t.Helper()
	_, err := f.WriteAt([]byte(text), offset)
	r.must(err)
}

// put makes a file whose contents are durable, and whose name is not.
func (r *rig) put(name, text string) vfs.File {
	r.t.Helper()
	f := r.keep(r.Create(r.at(name)))
	r.write(f, 0, text)
	r.must(f.Sync())
	return f
}

func (r *rig) syncDir(name string) { r.must(r.SyncDir(r.at(name))) }

// files describes every file, as name=contents.
func (r *rig) files() string {
	var all []string
	r.must(fs.WalkDir(os.DirFS(r.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		contents, err := os.ReadFile(r.at(name))
		all = append(all, name+"="+string(contents))
		return err
	}))
	return strings.Join(all, " ")
}

func sectors(letters string) (text string) {
	for _, letter := range letters {
		text += strings.Repeat(string(letter), sectorBytes)
	}
	return text
}

// Each case starts from a durable file a that holds "old". Its outcomes are all
// that a power cut may leave, and the first is what a hard one does.
var powerCuts = map[string]struct {
	change   func(r *rig, a vfs.File)
	outcomes []string
}{
	"a synced write":    {func(r *rig, a vfs.File) { r.write(a, 0, "newer"); r.must(a.Sync()) }, []string{"a=newer"}},
	"an unsynced write": {func(r *rig, a vfs.File) { r.write(a, 0, "new") }, []string{"a=old", "a=new"}},
	"two writes to a sector": {
		func(r *rig, a vfs.File) { r.write(a, 0, "1"); r.write(a, 2, "2") },
		[]string{"a=old", "a=1ld", "a=1l2"},
	},
	"an append": {func(r *rig, a vfs.File) { r.write(a, 3, "er") }, []string{"a=old", "a=old\x00\x00", "a=older"}},
	"a write of two sectors": {
		func(r *rig, a vfs.File) {
			r.write(a, 0, sectors("xx"))
			r.must(a.Sync())
			r.write(a, 0, sectors("yy"))
		},
		[]string{"a=" + sectors("xx"), "a=" + sectors("xy"), "a=" + sectors("yx"), "a=" + sectors("yy")},
	},
	"a truncation": {func(r *rig, a vfs.File) { r.must(a.Truncate(1)) }, []string{"a=old", "a=o\x00\x00", "a=o"}},
	"a skipped sync": {
		func(r *rig, a vfs.File) { r.switches.SkipSync.Store(true); r.write(a, 0, "new"); r.must(a.Sync()) },
		[]string{"a=old", "a=new"},
	},
	"a sync through another handle, after a kill": {
		func(r *rig, a vfs.File) { r.write(a, 0, "new"); r.restart(); r.must(r.keep(r.Open(r.at("a"))).Sync()) },
		[]string{"a=new"},
	},
	"a failed sync, and a good one after a kill": {
		func(r *rig, a vfs.File) { r.failToSync(a); r.restart(); r.must(r.keep(r.Open(r.at("a"))).Sync()) },
		[]string{"a=old", "a=new"},
	},
	"a failed sync, and the page written again": {
		func(r *rig, a vfs.File) { r.failToSync(a); r.write(a, 0, "N"); r.must(a.Sync()) },
		[]string{"a=New"},
	},
	"a creation": {func(r *rig, _ vfs.File) { r.put("b", "b"); r.syncDir("dir") }, []string{"a=old", "a=old b=b"}},
	"a removal":  {func(r *rig, _ vfs.File) { r.must(r.RemoveAll(r.at("a"))) }, []string{"a=old", ""}},
	"a synced removal": {
		func(r *rig, _ vfs.File) { r.must(r.RemoveAll(r.at("a"))); r.syncDir(".") },
		[]string{""},
	},
	"a replacement": {
		func(r *rig, _ vfs.File) { r.put("b", "new"); r.must(r.Rename(r.at("b"), r.at("a"))) },
		[]string{"a=old", "a=old b=new", "a=new"},
	},
	"a removal and a new file of that name": {
		func(r *rig, _ vfs.File) { r.must(r.RemoveAll(r.at("a"))); r.put("a", "new") },
		[]string{"a=old", "", "a=new"},
	},
	"unrelated names": {
		func(r *rig, _ vfs.File) { r.put("b", ""); r.put("c", "") },
		[]string{"a=old", "a=old b=", "a=old c=", "a=old b= c="},
	},
	"a rename into a directory that is synced": {
		func(r *rig, _ vfs.File) {
			r.put("b", "b")
			r.must(r.Rename(r.at("b"), r.at("dir/b")))
			r.syncDir("dir")
		},
		[]string{"a=old dir/b=b"},
	},
	"a directory's move": {
		func(r *rig, _ vfs.File) { r.put("dir/b", "b"); r.must(r.Rename(r.at("dir"), r.at("moved"))) },
		[]string{"a=old dir/b=b", "a=old moved/b=b"},
	},
	"kills in the middle of taking notes": {
		func(r *rig, a vfs.File) {
			r.must(r.journal.save([]move{{From: r.at("dir"), To: r.at("a")}}))
			r.must(note{Kind: changed, Size: 3, End: 3, old: []byte("o")}.appendTo(a.(*file).notes))
			r.restart()
			r.write(a, 0, "new")
		},
		[]string{"a=old", "a=new"},
	},
}

func (r *rig) failToSync(f vfs.File) {
	r.write(f, 0, "new")
	r.switches.FailNextSync.Store(true)
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		r.t.Fatalf("the sync gave error %v, want EIO", err)
	}
}

func TestAPowerCutLeavesExactlyWhatADiskCould(t *testing.T) {
	const seeds = 50
	for name, c := range powerCuts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := cut(t, c.change, nil); got != c.outcomes[0] {
				t.Errorf("a hard cut left %q, want %q", got, c.outcomes[0])
			}
			seen := map[string]bool{}
			for seed := range uint64(seeds) {
				seen[cut(t, c.change, rand.New(rand.NewPCG(seed, 0)))] = true
			}
			if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, slices.Sorted(slices.Values(c.outcomes))) {
				t.Errorf("cuts left %q, want %q", got, c.outcomes)
			}
		})
	}
}

// cut returns what is left of a change after a kill and then a power cut.
func cut(t *testing.T, change func(*rig, vfs.File), random *rand.Rand) string {
	r := newRig(t)
	a := r.put("a", "old")
	r.syncDir(".")
	change(r, a)
	r.restart()
	r.must(PowerCut(r.root, random))
	left := r.files()
	if r.must(PowerCut(r.root, nil)); r.files() != left {
		t.Fatalf("a second cut turned %q into %q", left, r.files())
	}
	return left
}

func TestAFullDiskTakesOnlyWhatFits(t *testing.T) {
	r := newRig(t)
	r.switches.Capacity.Store(10)
	r.put("a", "1234")
	b := r.put("b", "12")
	if free, err := r.FreeBytes(r.root); free != 4 || err != nil {
		t.Errorf("%d bytes are free (error %v), want 4", free, err)
	}
	if n, err := b.WriteAt([]byte("345678"), 2); n != 4 || !vfs.Exhausted(err) {
		t.Errorf("a write past the capacity took %d bytes with error %v, want 4 and ENOSPC", n, err)
	}
	if err := b.Truncate(7); !vfs.Exhausted(err) {
		t.Errorf("growing a file gave error %v, want ENOSPC", err)
	}
	r.write(b, 0, "abcdef")
	r.must(r.RemoveAll(r.at("a")))
	r.write(b, 6, "ghij")
}

func TestTheJournalLetsGoOfRemovedFiles(t *testing.T) {
	r := newRig(t)
	r.write(r.put("dir/a", sectors("xxxx")), 0, sectors("yyyy"))
	r.must(r.RemoveAll(r.at("dir")))
	r.syncDir(".")
	if used := Used(journalDir(r.root)); used >= sectorBytes {
		t.Errorf("the journal holds %d bytes", used)
	}
}

func TestASyncWaitsForItsDelayAndAWriteForTheEndOfAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.switches.Disk.Delay.Store(int64(time.Second))
		began := time.Now()
		a := r.put("a", "old")
		if took := time.Since(began); took != time.Second {
			t.Errorf("a write and a slow sync took %v", took)
		}
		r.switches.Disk.Closed.Store(true)
		time.AfterFunc(time.Second, r.switches.Disk.Reset)
		if r.write(a, 0, "new"); time.Since(began) < 2*time.Second {
			t.Error("a write passed a stalled disk")
		}
	})
}
