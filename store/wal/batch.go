package wal

import (
	"encoding/binary"
	"fmt"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

// A batch is a header, records, and zeros up to the end of a block:
//
//	 0  CRC-32C of the rest of the header
//	 4  CRC-32C of the records
//	 8  salt      16 bytes, the segment's
//	24  sequence  uint64  one more than the batch before, across segments
//	32  oldest    uint64  the first generation that is needed from here on
//	40  length    uint32  of the records
//	44  flags     uint32
//
// Both checksums are seeded with the CRC-32C of the salt. That of the records is
// in the header, not after them, so that a new header can never vouch for the
// remains of a torn batch.
const batchHeaderSize = 48

// flagSeal marks a segment's last batch. The next segment is durable before a
// seal is written, which is how recovery can tell that the last one is missing.
const flagSeal = 1

// directBytes is the size from which data is written from where it lies, since
// the copy would cost more than the two extra system calls.
const directBytes = 256 << 10

var zeros [64 << 10]byte

type batchHeader struct {
	sequence, oldest uint64
	length           int64
	flags, sum       uint32
}

// span is the batch's size on disk.
func (h batchHeader) span() int64 { return wholeBlocks(batchHeaderSize + h.length) }

func (h batchHeader) sealed() bool { return h.flags&flagSeal != 0 }

func (h batchHeader) checkFlags(s *segment) error {
	if h.flags&^flagSeal != 0 {
		return fmt.Errorf("%s was %w: batch flags %#x", s.path, proto.ErrNewerFormat, h.flags)
	}
	return nil
}

func (h batchHeader) put(b []byte, s *segment) {
	le := binary.LittleEndian
	le.PutUint32(b[4:], h.sum)
	copy(b[8:], s.salt[:])
	le.PutUint64(b[24:], h.sequence)
	le.PutUint64(b[32:], h.oldest)
	le.PutUint32(b[40:], uint32(h.length))
	le.PutUint32(b[44:], h.flags)
	le.PutUint32(b, vfs.Checksum(s.seed, b[4:batchHeaderSize]))
}

// parseBatchHeader reports whether b starts with a header that was written to
// this generation of the segment.
func parseBatchHeader(b []byte, s *segment) (batchHeader, bool) {
	le := binary.LittleEndian
	if len(b) < batchHeaderSize || vfs.Salt(b[8:24]) != s.salt ||
		le.Uint32(b) != vfs.Checksum(s.seed, b[4:batchHeaderSize]) {
		return batchHeader{}, false
	}
	return batchHeader{
		sum:      le.Uint32(b[4:]),
		sequence: le.Uint64(b[24:]),
		oldest:   le.Uint64(b[32:]),
		length:   int64(le.Uint32(b[40:])),
		flags:    le.Uint32(b[44:]),
	}, true
}

// parseBatch returns the batch at the start of b, if it is whole.
func parseBatch(b []byte, s *segment) (h batchHeader, records []byte, ok bool) {
	if h, ok = parseBatchHeader(b, s); !ok || h.span() > int64(len(b)) {
		return h, nil, false
	}
	records = b[batchHeaderSize:][:h.length]
	return h, records, h.sum == vfs.Checksum(s.seed, records)
}

// batch is what one sync commits. It knows its place before it is written.
type batch struct {
	batchHeader
	segment *segment
	offset  int64
	records []record
	marks   []mark
	cancels bool // it may have turned earlier records into garbage
}

// mark says that a log is durable up to an index once its batch is synced.
type mark struct {
	log   *Log
	index uint64
}

// end is where the next record would start.
func (b *batch) end() int64 { return b.offset + batchHeaderSize + b.length }

// encoder writes batches, and keeps its buffers from one to the next.
type encoder struct {
	buffer []byte
	pieces [][]byte
}

func (e *encoder) write(b *batch) error {
	e.encode(b)
	defer e.release()
	offset := b.offset
	for _, piece := range e.pieces {
		if _, err := b.segment.file.WriteAt(piece, offset); err != nil {
			return err
		}
		offset += int64(len(piece))
	}
	return nil
}

// release lets go of the batch's data, and of a buffer that a huge Create has grown.
func (e *encoder) release() {
	clear(e.pieces)
	if cap(e.buffer) > 4*maxQueuedBytes {
		e.buffer = nil
	}
}

// encode lays the batch out in pieces: one, unless it has very large plain data.
// Each is of whole blocks, since writing part of a block makes the kernel read it first.
func (e *encoder) encode(b *batch) {
	// The pieces point into the buffer, so it must not move while it fills.
	if need := stagedBytes(b); cap(e.buffer) < need {
		e.buffer = make([]byte, max(need, 2*cap(e.buffer)))
	}
	e.pieces = e.pieces[:0]
	staged := e.buffer[:batchHeaderSize]
	for _, r := range b.records {
		if r.key != 0 {
			staged = b.segment.appendSealed(staged, r)
			continue
		}
		staged = r.appendHead(staged)
		data := r.data
		if len(data) >= directBytes {
			head := -len(staged) & (blockSize - 1)
			tail := head + (len(data)-head)&^(blockSize-1)
			staged = append(staged, data[:head]...)
			e.pieces = append(e.pieces, staged, data[head:tail])
			staged, data = staged[len(staged):], data[tail:]
		}
		staged = append(staged, data...)
	}
	e.pieces = append(e.pieces, staged)

	header := b.batchHeader
	header.sum = vfs.Checksum(b.segment.seed, e.pieces[0][batchHeaderSize:])
	for _, piece := range e.pieces[1:] {
		header.sum = vfs.Checksum(header.sum, piece)
	}
	header.put(e.pieces[0], b.segment)
	e.pieces[len(e.pieces)-1] = append(staged, zeros[:-len(staged)&(blockSize-1)]...)
}

// stagedBytes bounds how much of the batch passes through the buffer.
func stagedBytes(b *batch) int {
	size := int(b.span())
	for i := range b.records {
		if n := len(b.records[i].data); n >= directBytes && b.records[i].key == 0 {
			size -= n - 2*blockSize
		}
	}
	return size
}
