package store

import (
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/flotillamq/flotilla/store/vfs"
)

// content identifies a segment's bytes, on any replica.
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
	LiveBytes int64 `cbor:"10,keyasint"`
}

type segment struct {
	segmentInfo
	path   string
	synced int64 // the length that is durable
	waste  int64 // its share of the store's sparseBytes
	erased bool  // it holds a record that the next checkpoint must destroy

	table slot[table]
	file  slot[sharedFile]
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

// table returns a segment's table, or stops the store and returns nil. The
// cache may drop it at any time, after which removals no longer show in it: do
// not keep it across one.
func (s *Store) table(seg *segment) *table {
	t, err := s.loadTable(seg)
	if err != nil {
		s.fail(err)
	}
	return t
}

func (s *Store) loadTable(seg *segment) (*table, error) {
	if t := seg.table.get(); t != nil {
		return t, nil
	}
	if seg == s.active {
		if s.Flush(); s.err != nil {
			return nil, s.err
		}
	}
	t, indexed, err := s.dir.readTable(seg.segmentInfo)
	if err != nil {
		return nil, err
	}
	if !indexed && seg != s.active {
		s.dir.writeIndex(seg.segmentInfo, t)
	}
	if err := markDead(t, seg.segmentInfo, s.totals.FirstSeq, s.removed); err != nil {
		return nil, vfs.Damaged(seg.path, "%v", err)
	}
	s.cache.tables.put(&seg.table, t, t.cost())
	return t, nil
}

// markDead marks the rows that are before firstSeq or removed.
func markDead(t *table, info segmentInfo, firstSeq uint64, removed *roaring64.Bitmap) error {
	if info.Live == info.Records {
		return nil
	}
	live := 0
	for i := range t.rows {
		r := &t.rows[i]
		if r.dead = r.seq < firstSeq || removed.Contains(r.seq); !r.dead {
			live++
		}
	}
	if live != info.Live {
		return fmt.Errorf("it has %d live records, and should have %d", live, info.Live)
	}
	return nil
}

// openFile returns a segment's file, for the caller to release.
func (s *Store) openFile(seg *segment, create bool) (*sharedFile, error) {
	if shared := seg.file.get(); shared != nil && shared.acquire() {
		return shared, nil
	}
	open := s.dir.fs.Open
	if create {
		open = s.dir.fs.Create
	}
	file, err := open(seg.path)
	if err != nil {
		return nil, missingIsDamage(seg.path, err)
	}
	shared := &sharedFile{File: file}
	shared.users.Store(2) // the cache and the caller
	s.cache.files.put(&seg.file, shared, 1)
	return shared, nil
}

func (s *Store) uncache(seg *segment) {
	s.cache.tables.drop(&seg.table)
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
