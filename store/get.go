package store

import (
	"errors"

	"github.com/flotillamq/flotilla/proto"
)

// A record of directBytes is worth a system call of its own, to save a copy.
const directBytes = 32 << 10

var errWrongRecord = errors.New("is not the one that belongs there")

// Get returns a live message, which is the caller's to keep, or ErrNotFound. A
// failure to read it, such as vfs.ErrDamaged, does not stop the store.
func (s *Store) Get(seq uint64) (proto.Stored, error) {
	at, err := s.tryLocate(seq)
	if err != nil {
		return proto.Stored{}, err
	}
	ref, ok := at.ref()
	if !ok {
		return proto.Stored{}, ErrNotFound
	}
	c, err := s.crypterOf(at.segment)
	if err != nil {
		return proto.Stored{}, err
	}
	offset := int64(at.table.rows[at.row].offset)
	data, borrowed, err := s.readRecord(at.segment, offset, at.table.length(at.row))
	if err != nil {
		return proto.Stored{}, s.keeper.blame(at.segment.segmentInfo, err)
	}
	stored := proto.Stored{Seq: seq, Time: ref.Time}
	if err := decodeRecord(c, &stored.Message, data, borrowed, ref); err != nil {
		return proto.Stored{}, s.keeper.blame(at.segment.segmentInfo, recordError(at.segment.path, int(offset), err))
	}
	return stored, nil
}

func (s *Store) crypterOf(seg *segment) (crypter, error) {
	if seg.Key == 0 {
		return crypter{}, nil
	}
	o, err := s.loadOutline(seg)
	if err != nil {
		return crypter{}, err
	}
	return o.crypter, nil
}

func decodeRecord(c crypter, m *proto.Message, data []byte, borrowed bool, want Ref) error {
	var r record
	if err := r.parse(data); err != nil {
		return err
	}
	if err := r.decode(c, m, borrowed); err != nil {
		return err
	}
	if r.seq != want.Seq || r.time != want.Time || string(r.subject) != want.Subject {
		return errWrongRecord
	}
	m.Subject = want.Subject
	return nil
}

// readRecord returns bytes of a segment. Borrowed ones last until the next call
// on the store.
func (s *Store) readRecord(seg *segment, offset int64, length int) (data []byte, borrowed bool, err error) {
	written := s.written(seg)
	if offset >= written {
		return (*s.buffer)[offset-written:][:length], true, nil
	}
	if length < directBytes {
		// If this fails, the fault may lie beyond the record.
		if w := s.windowOver(seg, offset, length); w != nil {
			return w.data[offset-w.offset:][:length], true, nil
		}
	}
	data = make([]byte, length)
	return data, false, s.readSegment(seg, data, offset)
}

func (s *Store) readSegment(seg *segment, b []byte, offset int64) error {
	file, err := s.openFile(seg, false)
	if err != nil {
		return err
	}
	defer file.release()
	return readAt(file, seg.path, b, offset)
}
