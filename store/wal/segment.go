package wal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// A segment is a file of 4 KiB blocks. The first holds its header:
//
//	 0  the common file header, whose salt is the generation and 8 random bytes
//	48  size of the file  uint64
//	56  CRC-32C of the salt and then the size
//
// Batches follow, each on a fresh block. What lies after the last is zeros, or
// is left from the file's earlier generations.
const (
	blockSize         = 4096
	segmentHeaderSize = vfs.HeaderSize + 12

	// maxReserveBytes is room for a thousand batches of votes.
	maxReserveBytes = 4 << 20
)

var segmentFormat = vfs.Format{Magic: "FLOTWAL\n", Version: 1}

// A file's name is a generation in 16 hexadecimal digits, and one of these.
const (
	suffixSegment = ".wal"  // in use, or ready for use
	suffixNew     = ".new"  // still being filled with zeros
	suffixFree    = ".free" // released, and kept for recycling
)

func filePath(dir string, generation uint64, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf("%016x%s", generation, suffix))
}

func parseFileName(name string) (generation uint64, suffix string, ok bool) {
	suffix = filepath.Ext(name)
	generation, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 16, 64)
	return generation, suffix, err == nil && name == filePath("", generation, suffix)
}

func wholeBlocks(size int64) int64 { return (size + blockSize - 1) &^ (blockSize - 1) }

type segment struct {
	generation uint64
	path       string
	file       vfs.File
	size       int64
	salt       vfs.Salt
	seed       uint32 // of every checksum in the segment
	key        seal.KeyID
	cipher     *seal.Cipher // nil without a key
	headless   bool         // Salvage found the header damaged, and has yet to learn the key

	end     int64          // where the open batch starts, or else the next one
	filled  int64          // the blocks of batches that have records, in bytes
	batches int64          // how many those are
	live    int64          // the records that are still needed, in bytes
	readers sync.WaitGroup // joined under the lock, while the segment is in use
}

func newSegment(dir string, generation uint64) *segment {
	return &segment{generation: generation, path: filePath(dir, generation, suffixSegment), end: blockSize}
}

func (s *segment) setSalt(salt vfs.Salt) { s.salt, s.seed = salt, vfs.Checksum(0, salt[:]) }

// writeHeader gives the file a new salt, which voids every batch that it holds.
// The random half stops a message body from passing for a batch.
func (s *segment) writeHeader(keys *seal.Ring) error {
	var salt vfs.Salt
	binary.LittleEndian.PutUint64(salt[:], s.generation)
	if _, err := rand.Read(salt[8:]); err != nil {
		return err
	}
	s.setSalt(salt)
	if err := s.unlock(keys, s.key); err != nil {
		return err
	}
	b := segmentFormat.EncodeHeader(make([]byte, 0, blockSize), vfs.Header{Key: s.key, Salt: salt})
	b = binary.LittleEndian.AppendUint64(b, uint64(s.size))
	b = binary.LittleEndian.AppendUint32(b, vfs.Checksum(s.seed, b[vfs.HeaderSize:]))
	_, err := s.file.WriteAt(b[:blockSize], 0)
	return err
}

// readHeader needs no key.
func (s *segment) readHeader() error {
	b := make([]byte, segmentHeaderSize)
	if err := s.read(b, 0); err != nil {
		return err
	}
	header, err := segmentFormat.DecodeHeader(s.path, b)
	if err != nil {
		return err
	}
	s.setSalt(header.Salt)
	s.key = header.Key
	size, sum := b[vfs.HeaderSize:][:8], b[vfs.HeaderSize+8:]
	if binary.LittleEndian.Uint32(sum) != vfs.Checksum(s.seed, size) {
		return vfs.Damaged(s.path, "its header fails its checksum")
	}
	if generation := binary.LittleEndian.Uint64(s.salt[:]); generation != s.generation {
		return vfs.Damaged(s.path, "its header is that of segment %016x", generation)
	}
	if s.size, err = s.file.Size(); err != nil {
		return err
	}
	if want := binary.LittleEndian.Uint64(size); uint64(s.size) != want {
		return vfs.Damaged(s.path, "it has %d bytes, not %d", s.size, want)
	}
	if s.size < 2*blockSize || s.size%blockSize != 0 {
		return vfs.Damaged(s.path, "its size of %d bytes is impossible", s.size)
	}
	return nil
}

func (s *segment) read(b []byte, offset int64) error {
	n, err := s.file.ReadAt(b, offset)
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF):
		return vfs.Damaged(s.path, "it ends before byte %d", offset+int64(len(b)))
	}
	return vfs.ReadError(s.path, err)
}

func (s *segment) close() error {
	s.readers.Wait()
	return s.file.Close()
}

// limit is where batches must end: the last block is kept for the seal.
func (s *segment) limit() int64 { return s.size - blockSize }

// reserve is the part that entries leave alone while no segment is ready to follow.
func (s *segment) reserve() int64 { return min(s.size/4, maxReserveBytes) }

// segmentSizeFor returns the size of a segment that can hold so many bytes of
// records, besides its header, its seal and its reserve.
func segmentSizeFor(records int64) int64 {
	size := wholeBlocks(batchHeaderSize+records) + 2*blockSize
	return size + wholeBlocks(min(size/3+1, maxReserveBytes))
}

// segment returns the segment in use that has the generation.
func (w *WAL) segment(generation uint64) *segment {
	return w.segments[generation-w.segments[0].generation]
}

// current returns the segment that takes new records.
func (w *WAL) current() *segment { return w.segments[len(w.segments)-1] }

// usedBytes is the size of the segments in use.
func (w *WAL) usedBytes() (total int64) {
	for _, s := range w.segments {
		total += s.size
	}
	return total
}

// ceiling is how far the files may overshoot the budget for the sake of speed.
func (w *WAL) ceiling() int64 { return w.options.BudgetBytes + w.options.BudgetBytes/2 }
