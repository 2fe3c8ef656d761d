package store

import (
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	defaultSegmentBytes = 8 << 20
	maxSegmentBytes     = 32 << 20
	defaultCacheBytes   = 64 << 20
)

var (
	// ErrNotFound is Get's answer for a sequence that holds no live message.
	ErrNotFound = errors.New("no such message")
	// ErrClosed is what Err reports after Close.
	ErrClosed = errors.New("the message store is closed")
	// ErrPostponed marks a checkpoint that could not make its files, as on a full
	// disk. The previous one stands, the store goes on, and a later one may succeed.
	ErrPostponed = errors.New("the checkpoint is postponed")
)

// Options say where a store lives.
type Options struct {
	FS  vfs.FS
	Dir string
	// Owner says whose messages these are, and is the same on every replica.
	// Create and Receive record it, and Open refuses a store with another.
	Owner string
	// Keys encrypt new files with the current key, if there is one, and open the
	// others. They may be rotated at any time. Nil has none.
	Keys *seal.Ring
	// Cache is shared by the node's stores. Nil gives this one its own.
	Cache *Cache
	// SegmentBytes is about the most that a segment holds. Zero gives 8 MiB.
	SegmentBytes int64
}

func (o Options) withDefaults() (Options, error) {
	switch {
	case o.FS == nil || o.Dir == "":
		return o, errors.New("a message store needs a file system and a directory")
	case o.SegmentBytes < 0 || o.SegmentBytes > maxSegmentBytes:
		return o, fmt.Errorf("a segment size of %d bytes is outside 0 to %d", o.SegmentBytes, maxSegmentBytes)
	case o.SegmentBytes == 0:
		o.SegmentBytes = defaultSegmentBytes
	}
	if o.Cache == nil {
		o.Cache = NewCache(defaultCacheBytes)
	}
	return o, nil
}

func (o Options) directory() directory { return directory{o.FS, o.Dir, o.Keys} }

// Position is the place in the owner's log that a checkpoint stands for.
type Position struct {
	Index       uint64 `cbor:"1,keyasint,omitempty"`
	Term        uint64 `cbor:"2,keyasint,omitempty"`
	ConfigIndex uint64 `cbor:"3,keyasint,omitempty"`
	Config      []byte `cbor:"4,keyasint,omitempty"`
}

// Ref is what is known of a message without reading it.
type Ref struct {
	Seq       uint64
	Time      int64
	Subject   string
	Size      uint32 // proto.Message.Size
	HasHeader bool
}

// Totals sum up the live messages. LastSeq and LastTime are those of the last
// Append or Skip, whatever became of it. In a store that was never used both
// sequences are zero; in any other empty one, FirstSeq is LastSeq + 1.
type Totals struct {
	Messages   uint64 `cbor:"1,keyasint,omitempty"`
	Size       uint64 `cbor:"2,keyasint,omitempty"`
	WithHeader uint64 `cbor:"3,keyasint,omitempty"`
	FirstSeq   uint64 `cbor:"4,keyasint,omitempty"`
	LastSeq    uint64 `cbor:"5,keyasint,omitempty"`
	FirstTime  int64  `cbor:"6,keyasint,omitempty"`
	LastTime   int64  `cbor:"7,keyasint,omitempty"`
	Subjects   int    `cbor:"8,keyasint,omitempty"`
}

// Store is one stream's messages. It is not safe for concurrent use: its owner
// holds a lock. After a failure, which Err reports, methods return zero values.
type Store struct {
	dir          directory
	owner        string
	cache        *Cache
	keeper       *keeper
	segmentBytes int64
	compress     bool
	err          error

	totals   Totals
	subjects subjectTable
	// segments are in order of sequence, and do not overlap. Each has a live
	// record, except perhaps the active one.
	segments []*segment
	// removed holds the dead records of those segments. It may omit those
	// before FirstSeq, so removing from the front never touches it.
	removed *roaring64.Bitmap

	active  *segment // the last segment, if it takes appends
	buffer  *[]byte  // the active segment's unwritten end, or nil
	scratch *[]byte  // a record before it is encrypted; borrowed as long as buffer
	// fill is the weight appended since a segment was last sealed for being
	// full. Sealing for another reason leaves it alone, so replicas go on
	// cutting at the same messages, and have the same files to compare. For the
	// same reason, it takes no account of compression.
	fill   int64
	nextID uint64

	readAhead readAhead
	trail     trail

	checkpointing bool
	rekeying      bool   // Rekey has asked for the next checkpoint
	cramped       bool   // the last checkpoint had rewrites to do, and room for none
	sparseBytes   int64  // the sum of the segments' waste
	retiredBytes  int64  // of dead segments that a checkpoint still names
	erasures      int    // since the last finished checkpoint began
	incoming      uint64 // the index that an unfinished Receive was fetching, or 0

	incomingKeys map[seal.KeyID]int // of the files that it left
}

// Err returns the failure that stopped the store, if there was one.
func (s *Store) Err() error { return s.err }

// fail stops the store if err is not nil. The first cause is kept.
func (s *Store) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Totals takes constant time.
func (s *Store) Totals() Totals {
	if s.err != nil {
		return Totals{}
	}
	return s.totals
}

// Received reports whether the last durable checkpoint came from Receive, rather
// than from this store.
func (s *Store) Received() bool { return s.keeper.lastDurable().Received }

// Close releases the store's memory and files, and makes nothing durable. No
// Checkpoint.Write may be running. An Export that is still open may fail.
func (s *Store) Close() error {
	s.fail(ErrClosed)
	s.keeper.close()
	s.releaseBuffer()
	s.readAhead.drop(s.cache)
	for _, seg := range s.segments {
		s.uncache(seg)
	}
	return nil
}

func (s *Store) newID() uint64 {
	s.nextID++
	return s.nextID - 1
}
