package store

import (
	"errors"

	"github.com/flotillamq/flotilla/store/vfs"
)

var errOutOfOrder = errors.New("is out of order")

// scan lists a whole segment from its bytes, as scanRecords does.
func (f segmentFile) scan(data []byte) (listing, error) {
	if err := f.checkHeader(f.path, data); err != nil {
		return nil, err
	}
	tables, err := f.scanRecords(f.path, data[vfs.HeaderSize:], vfs.HeaderSize)
	if err == nil && !tables.describes(f.segmentInfo) {
		return nil, vfs.Damaged(f.path, "it does not hold the records that the manifest lists")
	}
	return tables, err
}

// scanRecords lists the records that were read from an offset. It ignores the
// payloads, and mends in data any head that has one bad bit.
func (c crypter) scanRecords(path string, data []byte, start uint32) (_ listing, err error) {
	tables := newListing(start)
	var r record
	var previous Ref
	var subject []byte
	for offset := 0; offset < len(data); offset += r.length {
		if err := r.parse(data[offset:]); err != nil && !r.mend(data[offset:]) {
			return nil, recordError(path, int(start)+offset, err)
		}
		if r.seq <= previous.Seq || r.time < previous.Time {
			return nil, recordError(path, int(start)+offset, errOutOfOrder)
		}
		if subject, err = c.appendSubject(subject[:0], &r); err != nil {
			return nil, recordError(path, int(start)+offset, err)
		}
		name := previous.Subject
		if name != string(subject) {
			name = string(subject)
		}
		previous = Ref{Seq: r.seq, Time: r.time, Subject: name, Size: r.size}
		tables.add(previous, r.flags, r.length)
	}
	tables.last().subjectIDs = nil
	return tables, nil
}

// verify checks every byte of a segment against its checksums, its cipher and its
// content hash. If there is a visit, it is lent each record and its plain form on the way.
func (f segmentFile) verify(data []byte, visit func(r *record, plain []byte)) error {
	if err := f.checkHeader(f.path, data); err != nil {
		return err
	}
	got, v := emptyContent, verifier{crypter: f.crypter}
	for offset := vfs.HeaderSize; offset < len(data); offset += v.length {
		plain, err := v.next(data[offset:])
		if err != nil {
			return recordError(f.path, offset, err)
		}
		if got.add(v.seq, v.time, plain); visit != nil {
			visit(&v.record, plain)
		}
	}
	if got != f.content {
		return vfs.Damaged(f.path, "it does not match its content hash")
	}
	return nil
}

// convert verifies a segment, and returns its bytes as another file of the same
// content has them. Between plain files it reuses data, and otherwise buf.
func (f segmentFile) convert(data []byte, to segmentFile, buf *[]byte) ([]byte, error) {
	if f.Key == 0 && to.Key == 0 {
		err := f.verify(data, nil)
		copy(data, to.appendHeader(nil))
		return data, err
	}
	*buf = to.appendHeader(resize(*buf, int(to.fileLength()))[:0])
	err := f.verify(data, func(_ *record, plain []byte) { *buf = to.appendStored(*buf, plain) })
	return *buf, err
}
