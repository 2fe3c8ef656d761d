package store

import (
	"errors"

	"github.com/flotillamq/flotilla/store/vfs"
)

var errOutOfOrder = errors.New("is out of order")

// scanSegment lists a whole segment from its bytes, as scanRecords does.
func scanSegment(path string, data []byte, want content) (listing, error) {
	if _, err := segmentFormat.ParseHeader(path, data); err != nil {
		return nil, err
	}
	tables, err := scanRecords(path, data[vfs.HeaderSize:], vfs.HeaderSize)
	if err == nil && !tables.describes(want) {
		return nil, vfs.Damaged(path, "it does not hold the records that the manifest lists")
	}
	return tables, err
}

// scanRecords lists the records that were read from an offset. It ignores the
// payloads, and mends in data any head that has one bad bit.
func scanRecords(path string, data []byte, start uint32) (listing, error) {
	tables := newListing(start)
	var r record
	var previous Ref
	for offset := 0; offset < len(data); offset += r.length {
		if err := r.parse(data[offset:]); err != nil && !r.mend(data[offset:]) {
			return nil, recordError(path, int(start)+offset, err)
		}
		if r.seq <= previous.Seq || r.time < previous.Time {
			return nil, recordError(path, int(start)+offset, errOutOfOrder)
		}
		name := previous.Subject
		if name != string(r.subject) {
			name = string(r.subject)
		}
		previous = Ref{Seq: r.seq, Time: r.time, Subject: name, Size: r.size}
		tables.add(previous, r.flags, r.length)
	}
	tables.last().subjectIDs = nil
	return tables, nil
}

// verifySegment checks every byte of a segment against its checksums and its
// content hash.
func verifySegment(path string, data []byte, want content) error {
	if _, err := segmentFormat.ParseHeader(path, data); err != nil {
		return err
	}
	got := emptyContent
	var r record
	for offset := vfs.HeaderSize; offset < len(data); offset += r.length {
		if err := r.verify(data[offset:]); err != nil {
			return recordError(path, offset, err)
		}
		got.add(r.seq, r.time, data[offset:offset+r.length])
	}
	if got != want {
		return vfs.Damaged(path, "it does not match its content hash")
	}
	return nil
}
