package store

import (
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	// maxRecords keeps the outline of a segment of tiny messages small.
	maxRecords = 1 << 15
	// maxRecordBytes leaves a message room for the fields that its size omits.
	maxRecordBytes = 2 * proto.MaxMessageBytes
	// recordSlack is usually enough for those, for encryption, and for the header of a new segment.
	recordSlack = 256
)

// Append stores a copy of m under the next sequence. It is readable at once. A
// time before the last one is raised to it.
func (s *Store) Append(m *proto.Message, time int64) (seq uint64) {
	if s.makeRoom(m); s.err != nil {
		return 0
	}
	seq, time = s.totals.LastSeq+1, max(time, s.totals.LastTime)
	ref := Ref{Seq: seq, Time: time, Subject: m.Subject, Size: uint32(m.Size()), HasHeader: len(m.Header) > 0}

	seg := s.active
	plain, flags := s.encode(seq, time, m)
	s.list(ref, flags, len(plain)+seg.overhead())
	seg.add(seq, time, plain)
	seg.Live++
	seg.LiveBytes += int64(len(plain))
	s.weighWaste(seg)
	s.countIn(ref)

	if len(*s.buffer) >= flushBytes {
		if s.Flush(); s.err != nil {
			return 0
		}
	}
	return seq
}

// encode puts a record in the buffer, and returns its plain form.
func (s *Store) encode(seq uint64, time int64, m *proto.Message) (plain []byte, flags uint8) {
	if s.active.Key == 0 {
		start := len(*s.buffer)
		*s.buffer, flags = appendRecord(*s.buffer, seq, time, m, s.compress)
		return (*s.buffer)[start:], flags
	}
	if s.scratch == nil {
		s.scratch = buffers.Get().(*[]byte)
	}
	*s.scratch, flags = appendRecord((*s.scratch)[:0], seq, time, m, s.compress)
	*s.buffer = s.active.outline.get().appendStored(*s.buffer, *s.scratch)
	return *s.scratch, flags
}

func (s *Store) countIn(ref Ref) {
	s.subjects.add(ref.Subject, ref.Seq)
	t := &s.totals
	if t.Messages == 0 {
		t.FirstSeq, t.FirstTime = ref.Seq, ref.Time
	}
	t.LastSeq, t.LastTime = ref.Seq, ref.Time
	t.Messages++
	t.Size += uint64(ref.Size)
	if ref.HasHeader {
		t.WithHeader++
	}
	t.Subjects = s.subjects.len()
}

// Skip uses up a sequence without storing anything.
func (s *Store) Skip(time int64) (seq uint64) {
	if s.err != nil {
		return 0
	}
	t := &s.totals
	t.LastSeq, t.LastTime = t.LastSeq+1, max(time, t.LastTime)
	if t.Messages == 0 {
		t.FirstSeq = t.LastSeq + 1
	}
	return t.LastSeq
}

// SkipTo uses up every sequence to last, in constant time, as Skip would.
func (s *Store) SkipTo(last uint64, time int64) {
	if s.err == nil && last > s.totals.LastSeq {
		s.totals.LastSeq = last - 1
		s.Skip(time)
	}
}

// makeRoom leaves an active segment and a buffer for m to go in.
func (s *Store) makeRoom(m *proto.Message) {
	bytes := int64(fixedHeadSize + m.Size() + len(m.ID) + len(m.OrderKey))
	if bytes > maxRecordBytes {
		s.fail(fmt.Errorf("cannot store a message of %d bytes: the limit is %d", bytes, maxRecordBytes))
	}
	if s.err != nil {
		return
	}
	weight := max(bytes, s.segmentBytes/maxRecords)
	if s.fill+weight > s.segmentBytes {
		if s.seal(); s.err != nil {
			return
		}
		s.fill = 0
	}
	s.fill += weight
	if s.active != nil && s.active.Key != s.dir.keys.Current() {
		s.seal()
	}
	if s.resume(); s.err != nil {
		return
	}

	s.reserve(int(bytes) + recordSlack)
	if s.active == nil {
		s.startSegment()
	}
}

func (s *Store) startSegment() {
	file, err := s.dir.segmentFile(segmentInfo{ID: s.newID(), content: emptyContent, protection: s.dir.newProtection()})
	if s.fail(err); err != nil {
		return
	}
	s.active = s.newSegment(file.segmentInfo, 0)
	s.segments = append(s.segments, s.active)
	*s.buffer = file.appendHeader(*s.buffer)
	first := new(page)
	first.table.pin(newTable(vfs.HeaderSize, 0))
	s.active.outline.pin(&outline{crypter: file.crypter, pages: []*page{first}})
}

// resume loads the outline of an active segment that Open found. One too damaged
// to list is ended instead, so that new messages do not share its fate.
func (s *Store) resume() {
	if s.active == nil {
		return
	}
	if _, err := s.loadOutline(s.active); errors.Is(err, vfs.ErrDamaged) {
		s.seal()
	} else {
		s.fail(err)
	}
}

// seal ends the active segment, if there is one.
func (s *Store) seal() {
	seg := s.active
	if seg == nil {
		return
	}
	if seg.Live == 0 {
		s.retire(seg)
		return
	}
	if s.Flush(); s.err != nil {
		return
	}
	s.saveIndex()
	s.unpin(seg)
	s.active = nil
	s.weighWaste(seg)
}
