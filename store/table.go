package store

import (
	"errors"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"github.com/flotillamq/flotilla/store/vfs"
)

// A row describes one record.
type row struct {
	seq       uint64
	time      int64
	offset    uint32
	size      uint32
	subject   uint32 // an index into the table's subjects
	hasHeader bool
	dead      bool // a copy of what the store knows, set when the table is cached
}

// A table lists a segment's records. It can always be made again from the disk.
type table struct {
	rows     []row
	end      uint32 // the offset past the last record
	subjects []string

	subjectIDs   map[string]uint32 // only while rows are being added
	subjectBytes int64
}

func newTable(rows int) *table {
	return &table{rows: make([]row, 0, rows), end: vfs.HeaderSize}
}

// add lists the next record. It reports whether the table's cost has changed.
func (t *table) add(ref Ref, length int) (grew bool) {
	rows, subjects := cap(t.rows), len(t.subjects)
	if len(t.rows) == rows {
		t.rows = slices.Grow(t.rows, max(rows, 8))
	}
	t.rows = append(t.rows, row{
		seq: ref.Seq, time: ref.Time, offset: t.end, size: ref.Size,
		subject: t.subjectID(ref.Subject), hasHeader: ref.HasHeader,
	})
	t.end += uint32(length)
	return cap(t.rows) != rows || len(t.subjects) != subjects
}

func (t *table) subjectID(name string) uint32 {
	if n := len(t.rows); n > 0 && t.subjects[t.rows[n-1].subject] == name {
		return t.rows[n-1].subject
	}
	if t.subjectIDs == nil {
		t.subjectIDs = make(map[string]uint32, len(t.subjects))
		for id, known := range t.subjects {
			t.subjectIDs[known] = uint32(id)
		}
	}
	id, ok := t.subjectIDs[name]
	if !ok {
		id = uint32(len(t.subjects))
		t.addSubject(strings.Clone(name))
		t.subjectIDs[t.subjects[id]] = id
	}
	return id
}

func (t *table) addSubject(name string) {
	t.subjects = append(t.subjects, name)
	t.subjectBytes += int64(len(name))
}

// cost estimates the table's memory.
func (t *table) cost() int64 {
	const fixed, perSubject, perID = 256, 24, 40
	return fixed + int64(cap(t.rows))*int64(unsafe.Sizeof(row{})) +
		t.subjectBytes + int64(len(t.subjects))*perSubject + int64(len(t.subjectIDs))*perID
}

// search returns the index of the first row at or after seq.
func (t *table) search(seq uint64) int {
	first := t.rows[0].seq
	if seq <= first {
		return 0
	}
	// Most segments have no gaps.
	if i := seq - first; i < uint64(len(t.rows)) && t.rows[i].seq == seq {
		return int(i)
	}
	return sort.Search(len(t.rows), func(i int) bool { return t.rows[i].seq >= seq })
}

// length returns the size on disk of a row's record.
func (t *table) length(i int) int {
	if i+1 < len(t.rows) {
		return int(t.rows[i+1].offset - t.rows[i].offset)
	}
	return int(t.end - t.rows[i].offset)
}

func (t *table) ref(i int) Ref {
	r := &t.rows[i]
	return Ref{Seq: r.seq, Time: r.time, Subject: t.subjects[r.subject], Size: r.size, HasHeader: r.hasHeader}
}

// describes reports whether the table has the outline of the given content.
func (t *table) describes(c content) bool {
	if len(t.rows) != c.Records || int64(t.end) != c.Length {
		return false
	}
	first, last := t.rows[0], t.rows[len(t.rows)-1]
	return first.seq == c.FirstSeq && first.time == c.FirstTime && last.seq == c.LastSeq && last.time == c.LastTime
}

var errOutOfOrder = errors.New("is out of order")

// scanSegment makes a table from a segment's bytes. It ignores the payloads.
func scanSegment(path string, data []byte, want content) (*table, error) {
	if _, err := segmentFormat.ParseHeader(path, data); err != nil {
		return nil, err
	}
	t := newTable(want.Records)
	var r record
	var previous Ref
	for offset := vfs.HeaderSize; offset < len(data); offset += r.length {
		if err := r.parse(data[offset:]); err != nil {
			return nil, recordError(path, offset, err)
		}
		if r.seq <= previous.Seq || r.time < previous.Time {
			return nil, recordError(path, offset, errOutOfOrder)
		}
		name := previous.Subject
		if name != string(r.subject) {
			name = string(r.subject)
		}
		previous = Ref{Seq: r.seq, Time: r.time, Subject: name, Size: r.size, HasHeader: r.hasHeader}
		t.add(previous, r.length)
	}
	if !t.describes(want) {
		return nil, vfs.Damaged(path, "it does not hold the records that the manifest lists")
	}
	t.subjectIDs = nil
	return t, nil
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
		err := r.parse(data[offset:])
		if err == nil {
			err = r.checkPayload()
		}
		if err != nil {
			return recordError(path, offset, err)
		}
		got.add(r.seq, r.time, data[offset:offset+r.length])
	}
	if got != want {
		return vfs.Damaged(path, "it does not match its content hash")
	}
	return nil
}
