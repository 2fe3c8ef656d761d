package wal

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func wantRefusal(t *testing.T, disk *faultfs.FS, want error, mentions ...string) {
	t.Helper()
	disk.SetHook(func(op faultfs.Op) error {
		t.Errorf("a refused WAL was changed: %v", op)
		return nil
	})
	options := small(disk)
	options.Create = false
	w, err := Open(options)
	if err == nil {
		must(t, w.Close())
	}
	wantError(t, err, want, mentions...)
}

func editFile(t *testing.T, disk *faultfs.FS, path string, edit func(vfs.File) error) {
	t.Helper()
	file, err := disk.Open(path)
	must(t, err)
	must(t, edit(file))
	must(t, file.Sync())
	must(t, file.Close())
}

func patch(t *testing.T, disk *faultfs.FS, path string, offset int64, b []byte) {
	t.Helper()
	editFile(t, disk, path, func(file vfs.File) error {
		_, err := file.WriteAt(b, offset)
		return err
	})
}

func TestOpenWithoutAWAL(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		wantRefusal(t, disk.PowerCut(), vfs.ErrDamaged, testDir)
		must(t, disk.MkdirAll(testDir))
		wantRefusal(t, disk.PowerCut(), vfs.ErrDamaged, testDir)

		// A released segment shows that there was one, so even Create is refused.
		must(t, segmentFormat.Write(disk, filePath(testDir, 7, suffixFree), nil))
		_, err := Open(small(disk))
		wantError(t, err, vfs.ErrDamaged, testDir)
	})
}

func TestLastBatchIsTornUntilAnotherFollows(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		w := open(t, small(disk))
		l := create(t, w, "a", entry(1, 10))
		flipped := func(index uint64) (*faultfs.FS, string) {
			image := disk.PowerCut()
			path, offset := where(l, index)
			must(t, image.FlipBit(path, offset, 0))
			return image, path
		}
		appendEach(t, l, entry(2, 10))
		image, _ := flipped(2)
		wantEntries(t, find(t, recovered(t, image), "a"), entry(1, 10))

		rest()
		image, path := flipped(2)
		wantRefusal(t, image, vfs.ErrDamaged, path)

		appendEach(t, l, entry(3, 10))
		must(t, w.Close())
		image, path = flipped(3)
		wantRefusal(t, image, vfs.ErrDamaged, path)
	})
}

func TestRecoveredBatchIsConfirmedToo(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		path, offset := where(create(t, open(t, small(disk)), "a", entry(1, 10)), 1)
		image := disk.PowerCut()
		must(t, open(t, small(image)).Close())
		must(t, image.FlipBit(path, offset, 0))
		wantRefusal(t, image, vfs.ErrDamaged, path)
	})
}

// The next batch might happen to supply the very sector that a torn one lacks.
func TestTornBatchCannotBeRevived(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		l := create(t, open(t, small(disk)), "a")
		appendEach(t, l, entry(1, 2*blockSize))
		path, offset := where(l, 1)
		image := disk.PowerCut()
		must(t, image.FlipBit(path, offset+blockSize, 0))
		wantEntries(t, find(t, open(t, small(image)), "a"))

		must(t, image.FlipBit(path, offset+blockSize, 0))
		wantEntries(t, find(t, recovered(t, image), "a"))
	})
}

// threeSegments leaves a closed WAL of three segments in use, and one that is ready.
func threeSegments(t *testing.T, disk *faultfs.FS) (paths []string, all []Entry) {
	t.Helper()
	w := open(t, small(disk))
	all = entries(1, 15, 6000)
	appendEach(t, create(t, w, "a"), all...)
	rest()
	must(t, w.Close())
	if paths = segmentPaths(t, disk); len(paths) != 4 {
		t.Fatalf("the segments are %v, want four", paths)
	}
	return paths, all
}

func TestMissingAndShortSegments(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		paths, all := threeSegments(t, disk)
		without := func(paths ...string) *faultfs.FS {
			image := disk.PowerCut()
			for _, path := range paths {
				must(t, image.RemoveAll(path))
			}
			return image
		}
		for _, path := range paths[:3] {
			wantRefusal(t, without(path), vfs.ErrDamaged, path, "missing")
		}
		wantRefusal(t, without(paths[2:]...), vfs.ErrDamaged, paths[2], "missing")
		wantRefusal(t, without(paths[:3]...), vfs.ErrDamaged, paths[2], "missing")
		wantEntries(t, find(t, open(t, small(without(paths[3]))), "a"), all...)

		for _, path := range paths {
			for _, size := range []int64{0, 20, blockSize, testSegment - 1} {
				image := disk.PowerCut()
				editFile(t, image, path, func(file vfs.File) error { return file.Truncate(size) })
				wantRefusal(t, image, vfs.ErrDamaged, path)
			}
		}

		image := disk.PowerCut()
		must(t, image.Rename(paths[3], paths[2]))
		wantRefusal(t, image, vfs.ErrDamaged, paths[2])
	})
}

// Each flip is either reported, or falls on bytes that hold nothing.
func TestBitFlipsNeverLoseData(t *testing.T) {
	simulate(t, func(t *testing.T, disk *faultfs.FS) {
		paths, all := threeSegments(t, disk)
		for _, path := range paths {
			for block := range int64(testSegment / blockSize) {
				for _, within := range []int64{1, 5, 10, 25, 33, 41, 44, 49, 57, 1000} {
					image := disk.PowerCut()
					must(t, image.FlipBit(path, block*blockSize+within, uint(block%8)))
					w, err := Open(small(image))
					if err != nil {
						wantError(t, err, vfs.ErrDamaged, path)
						continue
					}
					wantEntries(t, find(t, w, "a"), all...)
					must(t, w.Close())
				}
			}
		}
	})
}

// withBatch returns a disk whose WAL ends in a well-checksummed batch of raw records.
func withBatch(t *testing.T, edit func(*batchHeader), records []byte) (*faultfs.FS, string) {
	t.Helper()
	disk := faultfs.New(1)
	w := open(t, small(disk))
	create(t, w, "a", entry(1, 1))
	must(t, w.Close())
	s := w.current()
	header := batchHeader{
		sequence: w.queue.last + 1, oldest: 1, length: int64(len(records)), sum: vfs.Checksum(s.seed, records),
	}
	edit(&header)
	b := append(make([]byte, batchHeaderSize), records...)
	header.put(b, s)
	patch(t, disk, s.path, s.end, b)
	return disk, s.path
}

func TestIntactButUnusableBatches(t *testing.T) {
	frame := func(kind recordKind, flags uint16, length uint32) []byte {
		le := binary.LittleEndian
		return le.AppendUint64(le.AppendUint32(le.AppendUint16(le.AppendUint16(nil, uint16(kind)), flags), length), 1)
	}
	asIs := func(*batchHeader) {}
	for name, test := range map[string]struct {
		edit    func(*batchHeader)
		records []byte
		want    error
	}{
		"unknown kind":         {asIs, frame(kindReset+1, 0, 0), proto.ErrNewerFormat},
		"unknown record flag":  {asIs, frame(kindReset, 1, 0), proto.ErrNewerFormat},
		"unknown field":        {asIs, append(frame(kindReset, 0, 1), 0), proto.ErrNewerFormat},
		"unknown batch flag":   {func(h *batchHeader) { h.flags = 2 }, nil, proto.ErrNewerFormat},
		"skipped sequence":     {func(h *batchHeader) { h.sequence++ }, nil, vfs.ErrDamaged},
		"releases the future":  {func(h *batchHeader) { h.oldest = 52 }, nil, vfs.ErrDamaged},
		"entry zero":           {asIs, record{kind: kindEntry, log: 1}.appendHead(nil), vfs.ErrDamaged},
		"last possible log id": {asIs, record{kind: kindCreate, log: 1<<64 - 1}.appendHead(nil), vfs.ErrDamaged},
		"short frame":          {asIs, frame(kindReset, 0, 0)[:9], vfs.ErrDamaged},
		"missing fields":       {asIs, frame(kindEntry, 0, 0), vfs.ErrDamaged},
		"overlong record":      {asIs, frame(kindCreate, 0, 1), vfs.ErrDamaged},
		"gap in a log":         {asIs, record{kind: kindEntry, log: 1, index: 3}.appendHead(nil), vfs.ErrDamaged},
		"log never created":    {asIs, record{kind: kindVote, log: 2}.appendHead(nil), vfs.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			disk, path := withBatch(t, test.edit, test.records)
			wantRefusal(t, disk, test.want, filepath.Dir(path))
		})
	}
}

func TestNewerSegment(t *testing.T) {
	disk, path := withBatch(t, func(*batchHeader) {}, nil)
	newer := vfs.Format{Magic: segmentFormat.Magic, Version: segmentFormat.Version + 1}
	patch(t, disk, path, 0, newer.AppendHeader(nil, vfs.Salt{}))
	wantRefusal(t, disk, proto.ErrNewerFormat, path)
}

// The format is permanent. If this fails, old files can no longer be read.
func TestStoredBytes(t *testing.T) {
	s := &segment{}
	s.setSalt(vfs.Salt{1, 0, 0, 0, 0, 0, 0, 0, 's', 'a', 'l', 't', 's', 'a', 'l', 't'})
	b := &batch{segment: s, batchHeader: batchHeader{sequence: 2, oldest: 1, flags: flagSeal}}
	want := ""
	for _, test := range []struct {
		record record
		bytes  string
	}{
		{record{kind: kindCreate, log: 9, data: []byte("ab")}, "0100 0000 02000000 0900000000000000 6162"},
		{record{kind: kindRemove, log: 9}, "0200 0000 00000000 0900000000000000"},
		{voteRecord(9, Vote{5, 4, "c"}), "0300 0000 11000000 0900000000000000 0500000000000000 0400000000000000 63"},
		{
			record{kind: kindEntry, log: 9, index: 7, term: 5, sum: 0x01020304, entryKind: 6, data: []byte("d")},
			"0400 0000 16000000 0900000000000000 0700000000000000 0500000000000000 04030201 06 64",
		},
		{record{kind: kindTruncate, log: 9, index: 7}, "0500 0000 08000000 0900000000000000 0700000000000000"},
		{record{kind: kindCompact, log: 9, index: 7}, "0600 0000 08000000 0900000000000000 0700000000000000"},
		{record{kind: kindReset, log: 9}, "0700 0000 00000000 0900000000000000"},
	} {
		b.records, b.length, want = append(b.records, test.record), b.length+test.record.size(), want+test.bytes
	}
	want = "6b683c74 5e1998b1 0100000000000000 73616c7473616c74 0200000000000000 0100000000000000 a9000000 01000000" + want
	block, err := hex.DecodeString(strings.ReplaceAll(want, " ", ""))
	must(t, err)
	block = append(block, zeros[len(block):blockSize]...)

	var e encoder
	e.encode(b)
	if got := slices.Concat(e.pieces...); !bytes.Equal(got, block) {
		t.Fatalf("the batch is\n%x, want\n%x", bytes.TrimRight(got, "\x00"), bytes.TrimRight(block, "\x00"))
	}
}
