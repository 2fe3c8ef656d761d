package store

import (
	"encoding/binary"

	"github.com/flotillamq/flotilla/store/vfs"
)

// An index file holds a sealed segment's table. Its payload is all uvarints:
//
//	the segment's content hash
//	the number of subjects; for each, its length and bytes
//	for each record: its sequence and its time, each less the previous one's;
//	    its length; its size times two, plus one if it has a header; the
//	    number of its subject, from zero
//
// It only saves reading the segment, so it is never synced, and one that is
// missing, damaged or made for other content is replaced without complaint.
var indexFormat = vfs.Format{Magic: "FLOTINDX", Version: 1}

func (d directory) writeIndex(info segmentInfo, t *table) {
	const usualRowBytes = 10
	b := make([]byte, 0, len(t.rows)*usualRowBytes+len(t.subjects)+int(t.subjectBytes))
	b = binary.AppendUvarint(b, info.Hash)
	b = binary.AppendUvarint(b, uint64(len(t.subjects)))
	for _, name := range t.subjects {
		b = appendSized(b, name)
	}
	var previous row
	for i, r := range t.rows {
		sizeAndHeader := uint64(r.size) << 1
		if r.hasHeader {
			sizeAndHeader |= 1
		}
		b = binary.AppendUvarint(b, r.seq-previous.seq)
		b = binary.AppendUvarint(b, uint64(r.time-previous.time))
		b = binary.AppendUvarint(b, uint64(t.length(i)))
		b = binary.AppendUvarint(b, sizeAndHeader)
		b = binary.AppendUvarint(b, uint64(r.subject))
		previous = r
	}
	// A failure costs a scan later, and a full disk must not stop reads.
	_ = d.write(d.file(info.ID, indexSuffix), indexFormat.Seal(b), false)
}

// readIndex returns nil if the segment has no usable index.
func (d directory) readIndex(info segmentInfo) *table {
	payload, err := indexFormat.Read(d.fs, d.file(info.ID, indexSuffix))
	in := cursor{rest: payload}
	if err != nil || in.number() != info.Hash {
		return nil
	}
	t := newTable(info.Records)
	for range in.count() {
		t.addSubject(string(in.sized()))
	}
	var r row
	for range info.Records {
		r.seq += in.number()
		r.time += int64(in.number())
		r.offset = t.end
		t.end += uint32(in.number())
		sizeAndHeader := in.number()
		r.size, r.hasHeader = uint32(sizeAndHeader>>1), sizeAndHeader&1 != 0
		r.subject = uint32(in.number())
		if int(r.subject) >= len(t.subjects) || t.end <= r.offset {
			return nil
		}
		t.rows = append(t.rows, r)
	}
	if !in.done() || !t.describes(info.content) {
		return nil
	}
	return t
}

// readTable gets a segment's table from its index, or else from its records.
func (d directory) readTable(info segmentInfo) (t *table, indexed bool, err error) {
	if t := d.readIndex(info); t != nil {
		return t, true, nil
	}
	path := d.file(info.ID, segmentSuffix)
	data, err := d.readStart(path, info.Length, nil)
	if err != nil {
		return nil, false, err
	}
	t, err = scanSegment(path, data, info.content)
	return t, false, err
}
