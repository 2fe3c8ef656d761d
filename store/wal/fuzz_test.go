package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// The targets give their input good checksums, so that it reaches the decoders.

// exercise salvages and opens a WAL. One that opens must work, and open again.
func exercise(t *testing.T, disk *faultfs.FS) {
	if _, err := Salvage(disk, testKeys, testDir, labelled("a"), 0); !errors.Is(err, proto.ErrNewerFormat) {
		must(t, err)
	}
	w, err := Open(small(disk))
	if errors.Is(err, vfs.ErrDamaged) || errors.Is(err, proto.ErrNewerFormat) {
		return
	}
	must(t, err)
	defer w.Close()
	for _, l := range w.Logs() {
		first, last := l.Bounds()
		_, _ = l.Entry(first)
		_, _ = l.Entry(last)
		must(t, l.Compact(last))
	}
	appendEach(t, create(t, w, "later"), entry(1, 10))
	must(t, w.Close())
	wantEntries(t, find(t, recovered(t, disk), "later"), entry(1, 10))
}

func FuzzBatch(f *testing.F) {
	var records []byte
	for _, r := range []record{
		{kind: kindCreate, log: 2, data: []byte("b")},
		voteRecord(2, Vote{5, 4, "c"}),
		{kind: kindEntry, log: 1, index: 2, term: 1, sum: vfs.Checksum(0, []byte("d")), data: []byte("d")},
		{kind: kindCompact, log: 1, index: 2},
		{kind: kindTruncate, log: 1, index: 3},
		{kind: kindReset, log: 2},
		{kind: kindRemove, log: 2},
	} {
		records = append(r.appendHead(records), r.data...)
		f.Add(bytes.Clone(records), uint64(1), uint32(0), uint32(0))
	}
	f.Add([]byte(nil), uint64(2), uint32(flagSeal), uint32(0))
	f.Add([]byte(nil), uint64(1), uint32(0), uint32(testSegment))
	f.Fuzz(func(t *testing.T, records []byte, oldest uint64, flags, excess uint32) {
		disk, _ := withBatch(t, func(h *batchHeader) {
			h.oldest, h.flags, h.length = oldest, flags, h.length+int64(excess)
		}, records)
		exercise(t, disk)
	})
}

func FuzzSegmentHeader(f *testing.F) {
	f.Add(uint64(2), uint64(testSegment), uint32(testSegment))
	f.Add(uint64(2), uint64(segmentHeaderSize), uint32(segmentHeaderSize))
	f.Add(uint64(2), uint64(blockSize+1), uint32(blockSize+1))
	f.Fuzz(func(t *testing.T, generation, claimed uint64, size uint32) {
		disk, _ := withBatch(t, func(*batchHeader) {}, nil)
		s, le := newSegment(testDir, 2), binary.LittleEndian
		s.setSalt(vfs.Salt(append(le.AppendUint64(nil, generation), "8 random"...)))
		header := le.AppendUint64(segmentFormat.AppendHeader(nil, s.salt), claimed)
		header = le.AppendUint32(header, vfs.Checksum(s.seed, header[vfs.HeaderSize:]))
		file, err := disk.Create(s.path)
		must(t, err)
		_, err = file.WriteAt(header, 0)
		must(t, errors.Join(err, file.Truncate(int64(size%(2*testSegment))), file.Sync(), file.Close()))
		exercise(t, disk)
	})
}

func FuzzWitness(f *testing.F) {
	f.Add(binary.LittleEndian.AppendUint64(nil, 2), binary.LittleEndian.AppendUint64(nil, 1))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		disk, _ := withBatch(t, func(*batchHeader) {}, nil)
		for slot, payload := range [][]byte{first, second} {
			patch(t, disk, testDir+"/"+witnessFile, int64(slot)*blockSize, witnessFormat.Seal(payload))
		}
		exercise(t, disk)
	})
}
