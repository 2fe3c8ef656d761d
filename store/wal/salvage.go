package wal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Salvage returns what can be trusted of one log in a damaged WAL: the entries from
// its first up to a gap, or nil. The log is the newest with a wanted label that is
// not seen to be removed. Salvage changes no file, and skips what it cannot read,
// though not for want of a key: that is seal.ErrKey.
// A gap that the owner's checkpoint covers costs the entries before it, and not
// those after.
//
// The entries were in the log together at some time. The log may have had more at
// either end, and a batch that is lost may have truncated the last of them.
func Salvage(fs vfs.FS, keys *seal.Ring, dir string, wanted func(label []byte) bool, checkpoint uint64) (entries []Entry, err error) {
	files, err := listFiles(fs, dir)
	if err != nil {
		return nil, err
	}
	sv := salvager{replay: newReplay(keys), segments: map[uint64]*segment{}}
	defer func() { err = errors.Join(err, sv.close()) }()
	for _, generation := range files[suffixSegment] {
		if err := sv.readSegment(fs, newSegment(dir, generation)); err != nil {
			return nil, err
		}
	}
	if l := sv.newest(wanted); l != nil {
		return sv.entriesOf(l, checkpoint)
	}
	return nil, nil
}

// salvager replays the sound batches, and keeps track of those that are lost.
type salvager struct {
	replay   replay
	segments map[uint64]*segment
	buffer   []byte
	sequence uint64 // of the last sound batch
	holes    []hole // in order
}

// A hole is a run of lost batches, which ends at a place in a segment.
type hole struct {
	generation uint64
	offset     int64
	lost       uint64 // in this hole and all before it
}

func (sv *salvager) readSegment(fs vfs.FS, s *segment) (err error) {
	if s.file, err = fs.Open(s.path); err != nil {
		return skipDamage(vfs.ReadError(s.path, err))
	}
	sv.segments[s.generation] = s
	if err := sv.fill(s); err != nil || len(sv.buffer) <= blockSize+batchHeaderSize {
		return err
	}
	header, err := segmentFormat.DecodeHeader(s.path, sv.buffer)
	if s.headless = errors.Is(err, vfs.ErrDamaged); s.headless {
		header.Salt = vfs.Salt(sv.buffer[blockSize+8:]) // the first batch has a copy
	} else if err != nil {
		return err
	}
	if binary.LittleEndian.Uint64(header.Salt[:]) != s.generation {
		return nil
	}
	s.setSalt(header.Salt)
	if err := s.unlock(sv.replay.keys, header.Key); err != nil {
		return err
	}
	return sv.readBatches(s)
}

// fill reads a file into the buffer, with zeros for the blocks that it has lost.
func (sv *salvager) fill(s *segment) error {
	size, err := s.file.Size()
	if err != nil {
		return err
	}
	size = wholeBlocks(size)
	sv.buffer = slices.Grow(sv.buffer[:0], int(size))[:size]
	if s.read(sv.buffer, 0) == nil {
		return nil
	}
	clear(sv.buffer)
	for offset := int64(0); offset < size; offset += blockSize {
		if err := skipDamage(s.read(sv.buffer[offset:][:blockSize], offset)); err != nil {
			return err
		}
	}
	return nil
}

func (sv *salvager) readBatches(s *segment) error {
	for s.end < int64(len(sv.buffer)) {
		header, records, ok := parseBatch(sv.buffer[s.end:], s)
		if !ok || header.sequence <= sv.sequence {
			s.end += blockSize
			continue
		}
		if err := header.checkFlags(s); err != nil {
			return err
		}
		if lost := header.sequence - sv.sequence - 1; lost > 0 {
			sv.holes = append(sv.holes, hole{s.generation, s.end, sv.lostBefore(s.generation, s.end) + lost})
		}
		if err := skipDamage(sv.replay.readRecords(s, records)); err != nil {
			return err
		}
		sv.sequence, s.end = header.sequence, s.end+header.span()
	}
	return nil
}

// lostBefore returns how many batches are lost before a place.
func (sv *salvager) lostBefore(generation uint64, offset int64) uint64 {
	n, _ := slices.BinarySearchFunc(sv.holes, hole{generation: generation, offset: offset}, func(a, b hole) int {
		return cmp.Or(cmp.Compare(a.generation, b.generation), cmp.Compare(a.offset, b.offset))
	})
	if n == 0 {
		return 0
	}
	return sv.holes[n-1].lost
}

func (sv *salvager) newest(wanted func(label []byte) bool) (found *replayedLog) {
	var foundID uint64
	for id, l := range sv.replay.logs {
		if id > foundID && l.labelPin != (pin{}) && wanted(l.label) {
			found, foundID = l, id
		}
	}
	return found
}

func (sv *salvager) entriesOf(l *replayedLog, checkpoint uint64) (entries []Entry, err error) {
	var previous slot
	for index, s := range l.slots.Scan {
		data, err := sv.segments[s.generation].readEntry(s)
		if skipDamage(err) != nil {
			return nil, err
		}
		if vfs.Checksum(0, data) != s.sum {
			if index > checkpoint {
				break
			}
			continue
		}
		if n := len(entries); n > 0 && (index != entries[n-1].Index+1 || !sv.follows(previous, s)) {
			if index-1 > checkpoint {
				break
			}
			entries = nil
		}
		entries, previous = append(entries, Entry{Index: index, Term: s.term, Kind: s.kind, Data: data}), s
	}
	return entries, nil
}

// follows reports whether an entry was appended after previous, and not after an
// unseen replacement of it. One term has one history. Across terms, a replacement
// hides only in two lost batches: a truncation is synced before the next append.
func (sv *salvager) follows(previous, s slot) bool {
	return s.term == previous.term ||
		sv.lostBefore(s.generation, int64(s.offset)) < sv.lostBefore(previous.generation, int64(previous.offset))+2
}

func (sv *salvager) close() (err error) {
	for _, s := range sv.segments {
		err = errors.Join(err, s.close())
	}
	return err
}

func skipDamage(err error) error {
	if errors.Is(err, vfs.ErrDamaged) {
		return nil
	}
	return err
}
