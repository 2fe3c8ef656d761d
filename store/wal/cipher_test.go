package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

var firstKey, secondKey = []byte("first"), []byte("second")

// holding returns the files that contain any of the needles.
func holding(t *testing.T, disk vfs.FS, needles ...[]byte) (paths []string) {
	t.Helper()
	names, err := disk.List(testDir)
	must(t, err)
	for _, name := range names {
		b, err := vfs.ReadFile(disk, filepath.Join(testDir, name))
		must(t, err)
		if slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(b, needle) }) {
			paths = append(paths, name)
		}
	}
	return paths
}

// storedStart returns the first bytes of an entry's data as they are on disk.
func storedStart(t *testing.T, disk vfs.FS, l *Log, index uint64) []byte {
	t.Helper()
	path, offset := where(l, index)
	b, err := vfs.ReadFile(disk, path)
	must(t, err)
	return b[offset:][:32]
}

func TestRekeyLeavesNoOldByteOnAnIdleWAL(t *testing.T) {
	for name, change := range map[string]struct{ from, to [][]byte }{
		"turned on":  {nil, [][]byte{firstKey}},
		"rotated":    {[][]byte{firstKey}, [][]byte{secondKey}},
		"turned off": {[][]byte{firstKey}, nil},
	} {
		for _, frugal := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				simulateWith(t, change.from, func(t *testing.T, disk *faultfs.FS) {
					w := open(t, small(disk))
					l, all := create(t, w, "a"), entries(1, 60, 6000)
					must(t, l.SetVote(Vote{Term: 7}))
					var old [][]byte
					for _, e := range all {
						appendEach(t, l, e)
						old = append(old, storedStart(t, disk, l, e.Index))
					}
					must(t, l.Compact(45))
					rest()
					if !slices.ContainsFunc(holding(t, disk, old...), func(name string) bool { return filepath.Ext(name) == suffixFree }) {
						t.Fatal("the test needs old entries in a free file")
					}

					w.SetFrugal(frugal)
					testKeys.Rotate(change.to...)
					w.Rekey()
					rest()
					if keys := slices.Compact(w.Keys()); !slices.Equal(keys, []seal.KeyID{testKeys.Current()}) {
						t.Fatalf("the keys are %v, want %v", keys, testKeys.Current())
					}
					if left := holding(t, disk.PowerCut(), old...); len(left) > 0 {
						t.Fatalf("old bytes are left in %v", left)
					}
					useKeys(t, change.to...)
					after := find(t, recovered(t, disk), "a")
					if wantEntries(t, after, all[44:]...); after.Vote().Term != 7 {
						t.Fatal("the vote was lost")
					}
				})
			})
		}
	}
}

func TestEncryptedFilesShowNeitherDataNorItsChecksum(t *testing.T) {
	simulateWith(t, [][]byte{firstKey}, func(t *testing.T, disk *faultfs.FS) {
		all := []Entry{entry(1, 100), entry(2, 2*directBytes)}
		appendEach(t, create(t, open(t, small(disk)), "a"), all...)
		for _, e := range all {
			sum := binary.LittleEndian.AppendUint32(nil, vfs.Checksum(0, e.Data))
			if left := holding(t, disk, e.Data[:32], e.Data[len(e.Data)/2:][:32], append(sum, e.Kind)); len(left) > 0 {
				t.Fatalf("entry %d shows in %v", e.Index, left)
			}
		}
	})
}

func TestMissingKeyIsNotDamage(t *testing.T) {
	simulateWith(t, [][]byte{firstKey}, func(t *testing.T, disk *faultfs.FS) {
		paths, _ := threeSegments(t, disk)
		for _, keys := range [][][]byte{nil, {secondKey}} {
			useKeys(t, keys...)
			wantRefusal(t, disk.PowerCut(), seal.ErrKey, paths[0], seal.IDOf(firstKey).String())
			_, opening := Open(small(disk.PowerCut()))
			_, salvaging := Salvage(disk, testKeys, testDir, labelled("a"), 0)
			if errors.Is(opening, vfs.ErrDamaged) || !errors.Is(salvaging, seal.ErrKey) {
				t.Fatalf("Open gave %v, and Salvage %v", opening, salvaging)
			}
		}
	})
}

func TestPlainEntryInAnEncryptedSegmentIsRefused(t *testing.T) {
	useKeys(t, firstKey)
	forged := record{kind: kindEntry, log: 1, index: 2}
	disk, path := withBatch(t, func(*batchHeader) {}, forged.appendHead(nil))
	wantRefusal(t, disk, vfs.ErrDamaged, path, "key")

	forged.key = testKeys.Current()
	disk, path = withBatch(t, func(*batchHeader) {}, append(forged.appendHead(nil), zeros[:sealedExtra]...))
	wantRefusal(t, disk, vfs.ErrDamaged, path, "authentication")
}
