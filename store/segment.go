package store

import (
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// content identifies a segment's records, on any replica. Length and Hash are
// those of the records as they are stored, but for encryption. Two builds may compress a message
// differently, which costs only the sending of a segment that the peer has.
type content struct {
	FirstSeq  uint64 `cbor:"2,keyasint"`
	LastSeq   uint64 `cbor:"3,keyasint"`
	FirstTime int64  `cbor:"4,keyasint"`
	LastTime  int64  `cbor:"5,keyasint"`
	Records   int    `cbor:"6,keyasint"`
	Length    int64  `cbor:"7,keyasint"` // with the file's header
	Hash      uint64 `cbor:"8,keyasint"`
}

var emptyContent = content{Length: vfs.HeaderSize}

// unknownHash stands in for the hash of records that were not all intact.
const unknownHash = 0

func (c *content) add(seq uint64, time int64, record []byte) {
	if c.Records == 0 {
		c.FirstSeq, c.FirstTime = seq, time
	}
	c.LastSeq, c.LastTime = seq, time
	c.Records++
	c.Length += int64(len(record))
	c.Hash = chainHash(c.Hash, record)
}

// segmentInfo is what the manifest says of a segment.
type segmentInfo struct {
	ID uint64 `cbor:"1,keyasint"`
	content
	Live      int   `cbor:"9,keyasint"`
	LiveBytes int64 `cbor:"10,keyasint"` // like Length, as if they were not encrypted
	protection
}

// fileLength is what the segment takes on disk. Offsets, in tables too, are of the file.
func (info *segmentInfo) fileLength() int64 {
	return info.Length + int64(info.Records)*int64(info.overhead())
}

func (info *segmentInfo) bounds() bounds {
	return bounds{info.LastSeq, info.LastTime, uint32(info.fileLength())}
}

// A segmentFile is all that it takes to read a segment and its index.
type segmentFile struct {
	segmentInfo
	crypter
	path string
}

// plainFile is a segment as it travels.
func plainFile(name string, c content) segmentFile {
	return segmentFile{segmentInfo: segmentInfo{content: c}, path: name}
}

func (d directory) segmentFile(info segmentInfo) (segmentFile, error) {
	path := d.file(info.ID, segmentSuffix)
	c, err := d.crypter(path, info.protection)
	return segmentFile{info, c, path}, err
}

type segment struct {
	segmentInfo
	path   string
	synced int64 // the Length that is durable
	waste  int64 // its share of the store's sparseBytes
	erased bool  // it holds a record that the next checkpoint must destroy
	flawed bool  // it was known to be damaged when the last checkpoint began
	// damagedSeq is a live record that a rewrite found it could not copy, or 0.
	damagedSeq uint64

	outline         slot[outline]
	file, indexFile slot[sharedFile]
}

// newSegment returns a segment whose file the store holds.
func (s *Store) newSegment(info segmentInfo, synced int64) *segment {
	s.keeper.hold(info.ID)
	return &segment{segmentInfo: info, path: s.dir.file(info.ID, segmentSuffix), synced: synced}
}

// segmentFrom returns the index of the first segment that reaches seq.
func (s *Store) segmentFrom(seq uint64) int {
	low, high := 0, len(s.segments)
	for low < high {
		if middle := (low + high) / 2; s.segments[middle].LastSeq < seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// segmentOf returns nil for a segment that has left the store.
func (s *Store) segmentOf(info segmentInfo) *segment {
	if i := s.segmentFrom(info.FirstSeq); i < len(s.segments) && s.segments[i].ID == info.ID {
		return s.segments[i]
	}
	return nil
}

// openFile returns a segment's file, for the caller to release.
func (s *Store) openFile(seg *segment, create bool) (*sharedFile, error) {
	return s.openShared(&seg.file, seg.ID, segmentSuffix, create)
}

// openIndex returns a segment's index file, for the caller to release.
func (s *Store) openIndex(seg *segment, create bool) (*sharedFile, error) {
	return s.openShared(&seg.indexFile, seg.ID, indexSuffix, create)
}

func (s *Store) openShared(home *slot[sharedFile], id uint64, suffix string, create bool) (*sharedFile, error) {
	if shared := home.get(); shared != nil && shared.acquire() {
		return shared, nil
	}
	open, path := s.dir.fs.Open, s.dir.file(id, suffix)
	if create {
		open = s.dir.fs.Create
	}
	file, err := open(path)
	if err != nil {
		return nil, missingIsDamage(path, err)
	}
	shared := &sharedFile{File: file}
	shared.users.Store(2) // the cache and the caller
	s.cache.files.put(home, shared, 1)
	return shared, nil
}

func (s *Store) uncache(seg *segment) {
	s.cache.outlines.drop(&seg.outline)
	s.cache.files.drop(&seg.indexFile)
	s.cache.files.drop(&seg.file)
}

// retire takes a segment with no live record out of the store.
func (s *Store) retire(seg *segment) {
	s.unlist(seg)
	s.discard(seg)
}

func (s *Store) unlist(seg *segment) {
	if i := s.segmentFrom(seg.FirstSeq); i == 0 {
		s.segments[0], s.segments = nil, s.segments[1:]
	} else {
		s.segments = slices.Delete(s.segments, i, i+1)
	}
	s.removed.RemoveRange(seg.FirstSeq, seg.LastSeq+1)
}

// discard lets go of a dead segment. If no checkpoint has named it, its file
// goes at once, and need never reach the disk.
func (s *Store) discard(seg *segment) {
	if !s.letGo(seg) {
		s.retiredBytes += seg.Length
	}
}

// letGo reports whether the store was the last to hold the segment's file.
func (s *Store) letGo(seg *segment) bool {
	if seg == s.active {
		s.active = nil
		s.releaseBuffer()
	}
	s.sparseBytes -= seg.waste
	seg.waste, seg.Live, seg.LiveBytes = 0, 0, 0
	s.uncache(seg)
	freed, err := s.keeper.release(seg.ID)
	s.fail(err)
	return freed > 0
}
