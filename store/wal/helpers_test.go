package wal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

const (
	testDir     = "data/wal"
	testSegment = minSegmentBytes
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testKeys is the ring of the test that is running. No two run at once.
var testKeys *seal.Ring

func useKeys(t *testing.T, keys ...[]byte) {
	testKeys = seal.NewRing(keys...)
	t.Cleanup(func() { testKeys = nil })
}

// simulate runs a test on a faulty disk, under a fake clock, without and with encryption.
func simulate(t *testing.T, test func(*testing.T, *faultfs.FS)) {
	t.Helper()
	t.Run("plain", func(t *testing.T) { simulateWith(t, nil, test) })
	t.Run("encrypted", func(t *testing.T) { simulateWith(t, [][]byte{firstKey}, test) })
}

func simulateWith(t *testing.T, keys [][]byte, test func(*testing.T, *faultfs.FS)) {
	t.Helper()
	useKeys(t, keys...)
	synctest.Test(t, func(t *testing.T) { test(t, faultfs.New(1)) })
}

// rest lets every timer fire, and the goroutines finish what that starts.
func rest() {
	time.Sleep(time.Minute)
	synctest.Wait()
}

// small returns options under which a little data fills segments and the cache.
func small(disk vfs.FS) Options {
	return Options{FS: disk, Keys: testKeys, Dir: testDir, Create: true, SegmentBytes: testSegment, CacheBytes: 1}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error, mentions ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Fatalf("error %q does not mention %q", err, mention)
		}
	}
}

func open(t *testing.T, options Options) *WAL {
	t.Helper()
	w, err := Open(options)
	must(t, err)
	t.Cleanup(func() { _ = w.Close() }) // some tests have made it fail
	return w
}

// recovered opens what a power cut leaves of the disk.
func recovered(t *testing.T, disk *faultfs.FS) *WAL {
	t.Helper()
	options := small(disk.PowerCut())
	options.Create = false
	return open(t, options)
}

func create(t *testing.T, w *WAL, label string, first ...Entry) *Log {
	t.Helper()
	l, err := w.Create([]byte(label), first...)
	must(t, err)
	return l
}

func find(t *testing.T, w *WAL, label string) *Log {
	t.Helper()
	for _, l := range w.Logs() {
		if string(l.Label()) == label {
			return l
		}
	}
	t.Fatalf("there is no log %q", label)
	return nil
}

var noise = func() []byte {
	b := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// entry returns an entry whose contents follow from its index and size.
func entry(index uint64, size int) Entry {
	return Entry{Index: index, Term: index/3 + 1, Kind: uint8(index), Data: noise[index%4096:][:size]}
}

func entries(first, last uint64, size int) (all []Entry) {
	for i := first; i <= last; i++ {
		all = append(all, entry(i, size))
	}
	return all
}

// appendEach gives each entry a batch of its own.
func appendEach(t *testing.T, l *Log, all ...Entry) {
	t.Helper()
	for _, e := range all {
		must(t, l.Append(e))
		must(t, l.WaitDurable(e.Index))
	}
}

func sameEntry(a, b Entry) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Kind == b.Kind && bytes.Equal(a.Data, b.Data)
}

// wantEntries checks that the log holds these entries and no others.
func wantEntries(t *testing.T, l *Log, want ...Entry) {
	t.Helper()
	var wantFirst, wantLast uint64
	if len(want) > 0 {
		wantFirst, wantLast = want[0].Index, want[len(want)-1].Index
	}
	if first, last := l.Bounds(); first != wantFirst || last != wantLast {
		t.Fatalf("bounds are %d to %d, want %d to %d", first, last, wantFirst, wantLast)
	}
	for _, e := range want {
		got, err := l.Entry(e.Index)
		must(t, err)
		if term, ok := l.Term(e.Index); !sameEntry(got, e) || !ok || term != e.Term {
			t.Fatalf("entry %d is not what was appended", e.Index)
		}
	}
}

// where returns the file and the offset of an entry's data.
func where(l *Log, index uint64) (string, int64) {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	s := l.index.at(index)
	return l.wal.segment(s.generation).path, int64(s.offset)
}

func segmentPaths(t *testing.T, disk vfs.FS) (paths []string) {
	t.Helper()
	names, err := disk.List(testDir)
	must(t, err)
	for _, name := range names {
		if filepath.Ext(name) == suffixSegment {
			paths = append(paths, filepath.Join(testDir, name))
		}
	}
	return paths
}

// background runs a call that is expected to block, until it has.
func background(call func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	synctest.Wait()
	return done
}
