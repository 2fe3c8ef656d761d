package store

import (
	"sort"
	"strings"
	"unsafe"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// A page ends at so many rows, or once its subjects have so many bytes. That
// bounds both the cost of a cache miss and what an active stream pins.
const (
	pageRows         = 256
	pageSubjectBytes = 16 << 10
)

// A row describes one record.
type row struct {
	seq     uint64
	time    int64
	offset  uint32
	size    uint32
	subject uint8 // an index into the table's subjects
	flags   uint8 // the record's
	dead    bool  // a copy of what the store knows, set when the table is cached
}

// A table lists a page's records. It can always be made again from the disk.
type table struct {
	rows     []row
	end      uint32 // the offset past the last record
	subjects []string

	subjectIDs   map[string]uint8 // only while rows are being added
	subjectBytes int64
}

func newTable(start uint32, rows int) *table {
	return &table{rows: make([]row, 0, rows), end: start}
}

func (t *table) full() bool { return len(t.rows) >= pageRows || t.subjectBytes >= pageSubjectBytes }

// successor returns the table for the rows that follow those of a full one.
func (t *table) successor() *table {
	next := newTable(t.end, len(t.rows))
	next.subjects = make([]string, 0, len(t.subjects))
	clear(t.subjectIDs)
	next.subjectIDs, t.subjectIDs = t.subjectIDs, nil
	return next
}

// add lists the next record, in a table that is not full.
func (t *table) add(ref Ref, flags uint8, length int) {
	t.rows = append(t.rows, row{
		seq: ref.Seq, time: ref.Time, offset: t.end, size: ref.Size,
		subject: t.subjectID(ref.Subject), flags: flags,
	})
	t.end += uint32(length)
}

func (t *table) subjectID(name string) uint8 {
	if n := len(t.rows); n > 0 && t.subjects[t.rows[n-1].subject] == name {
		return t.rows[n-1].subject
	}
	if t.subjectIDs == nil {
		t.subjectIDs = make(map[string]uint8, len(t.subjects))
		for id, known := range t.subjects {
			t.subjectIDs[known] = uint8(id)
		}
	}
	id, ok := t.subjectIDs[name]
	if !ok {
		id = uint8(len(t.subjects))
		t.addSubject(strings.Clone(name))
		t.subjectIDs[t.subjects[id]] = id
	}
	return id
}

func (t *table) addSubject(name string) {
	t.subjects = append(t.subjects, name)
	t.subjectBytes += int64(len(name))
}

// cost estimates the memory of a table that takes no more rows.
func (t *table) cost() int64 {
	const fixed, perSubject = 256, 24
	return fixed + int64(cap(t.rows))*int64(unsafe.Sizeof(row{})) + t.subjectBytes + int64(cap(t.subjects))*perSubject
}

// search returns the index of the first row at or after seq.
func (t *table) search(seq uint64) int {
	first := t.rows[0].seq
	if seq <= first {
		return 0
	}
	// Most pages have no gaps.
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
	return Ref{Seq: r.seq, Time: r.time, Subject: t.subjects[r.subject], Size: r.size, HasHeader: r.flags&flagHasHeader != 0}
}

func (t *table) bounds() bounds {
	last := &t.rows[len(t.rows)-1]
	return bounds{last.seq, last.time, t.end}
}

// markDead marks the rows that are before firstSeq or removed, and counts the rest.
func (t *table) markDead(firstSeq uint64, removed *roaring64.Bitmap) (live int) {
	for i := range t.rows {
		r := &t.rows[i]
		if r.dead = r.seq < firstSeq || removed.Contains(r.seq); !r.dead {
			live++
		}
	}
	return live
}

// A listing is the tables of a run of pages.
type listing []*table

// newListing returns a listing for records that start at an offset.
func newListing(start uint32) listing { return listing{newTable(start, 0)} }

func (l *listing) add(ref Ref, flags uint8, length int) {
	if l.last().full() {
		*l = append(*l, l.last().successor())
	}
	l.last().add(ref, flags, length)
}

func (l listing) last() *table { return l[len(l)-1] }

// describes reports whether the listing has the shape of a segment.
func (l listing) describes(c segmentInfo) bool {
	rows := 0
	for _, t := range l {
		rows += len(t.rows)
	}
	return rows == c.Records && l.last().bounds() == c.bounds() &&
		l[0].rows[0].seq == c.FirstSeq && l[0].rows[0].time == c.FirstTime
}
