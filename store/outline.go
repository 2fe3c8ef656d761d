package store

import (
	"sort"
	"unsafe"

	"github.com/flotillamq/flotilla/store/vfs"
)

// bounds say where a run of records ends.
type bounds struct {
	lastSeq  uint64
	lastTime int64
	end      uint32 // the offset past the last record
}

// follows reports whether more records could lead from previous to b.
func (b bounds) follows(previous bounds) bool {
	return b.lastSeq > previous.lastSeq && b.lastTime >= previous.lastTime && b.end > previous.end
}

// A page is a run of records whose table is loaded and evicted as one.
type page struct {
	bounds
	frame frame
	table slot[table]
}

// An outline lists a segment's pages. The active segment's is pinned, with the
// table of its last page, so appends and reads near the end never wait for an
// index. Any other is never modified.
type outline struct {
	crypter // here, so that the cache bounds the ciphers too
	pages   []*page
}

func (o *outline) cost() int64 {
	const fixed, perPointer, perCipher = 128, 8, 1 << 10
	cost := fixed + int64(len(o.pages))*(perPointer+int64(unsafe.Sizeof(page{})))
	if o.cipher != nil {
		cost += perCipher
	}
	return cost
}

// search returns the first page that reaches seq, or else the last.
func (o *outline) search(seq uint64) int {
	return sort.Search(len(o.pages)-1, func(i int) bool { return o.pages[i].lastSeq >= seq })
}

// start returns the offset of a page's first record.
func (o *outline) start(i int) uint32 { return o.boundsBefore(i).end }

func (o *outline) boundsBefore(i int) bounds {
	if i == 0 {
		return bounds{end: vfs.HeaderSize}
	}
	return o.pages[i-1].bounds
}

func (o *outline) frameBefore(i int) frame {
	if i == 0 {
		return noFrame
	}
	return o.pages[i-1].frame
}

// tableAt returns the table of the first page of a segment that reaches seq, or
// else of its last. The cache may drop it at any time, after which removals no
// longer show in it: do not keep it across one.
func (s *Store) tableAt(seg *segment, seq uint64) (*table, error) {
	o, err := s.loadOutline(seg)
	if err != nil {
		return nil, err
	}
	return s.loadTable(seg, o, o.search(seq))
}

// table is tableAt, but stops the store and returns nil if that fails.
func (s *Store) table(seg *segment, seq uint64) *table {
	t, err := s.tableAt(seg, seq)
	s.fail(err)
	return t
}

func (s *Store) loadOutline(seg *segment) (*outline, error) {
	if o := seg.outline.get(); o != nil {
		return o, nil
	}
	file, err := s.dir.segmentFile(seg.segmentInfo)
	if err != nil {
		return nil, err
	}
	o, _ := s.dir.readIndex(file)
	if o == nil {
		tables, err := s.dir.scan(file)
		if err != nil {
			return nil, s.keeper.blame(seg.segmentInfo, err)
		}
		s.cache.files.drop(&seg.indexFile)
		o = s.dir.writeIndex(file, tables)
	}
	if seg != s.active {
		s.cache.outlines.put(&seg.outline, o, o.cost())
		return o, nil
	}
	last := len(o.pages) - 1
	t, err := s.readTable(seg, o, last)
	if err != nil {
		return nil, err
	}
	o.pages[last].table.pin(t)
	seg.outline.pin(o)
	return o, nil
}

func (s *Store) loadTable(seg *segment, o *outline, i int) (*table, error) {
	home := &o.pages[i].table
	if t := home.get(); t != nil {
		return t, nil
	}
	t, err := s.readTable(seg, o, i)
	if err == nil {
		s.cache.tables.put(home, t, t.cost())
	}
	return t, err
}

// readTable gets a page's table from the index, or else from its records.
func (s *Store) readTable(seg *segment, o *outline, i int) (t *table, err error) {
	if t = s.readIndexed(seg, o, i); t == nil {
		if t, err = s.scanPage(seg, o.crypter, o.start(i), o.pages[i].bounds); err != nil {
			return nil, s.keeper.blame(seg.segmentInfo, err)
		}
	}
	if seg.Live < seg.Records {
		t.markDead(s.totals.FirstSeq, s.removed)
	}
	return t, nil
}

func (s *Store) readIndexed(seg *segment, o *outline, i int) *table {
	file, err := s.openIndex(seg, false)
	if err != nil {
		return nil
	}
	defer file.release()
	f := o.pages[i].frame
	framed := make([]byte, f.length)
	if n, _ := file.ReadAt(framed, int64(f.at)); n < len(framed) {
		return nil
	}
	return o.decodeTable(i, framed)
}

func (s *Store) scanPage(seg *segment, c crypter, start uint32, want bounds) (*table, error) {
	if int64(want.end) > s.written(seg) {
		if s.Flush(); s.err != nil {
			return nil, s.err
		}
	}
	data := make([]byte, want.end-start)
	if err := s.readSegment(seg, data, int64(start)); err != nil {
		return nil, err
	}
	tables, err := c.scanRecords(seg.path, data, start)
	if err != nil {
		return nil, err
	}
	if len(tables) != 1 || tables[0].bounds() != want {
		return nil, vfs.Damaged(seg.path, "it does not hold the records that its index lists")
	}
	return tables[0], nil
}

// list adds a record to the active segment's outline, which must be loaded.
func (s *Store) list(ref Ref, flags uint8, length int) {
	o := s.active.outline.get()
	p := o.pages[len(o.pages)-1]
	t := p.table.get()
	if t.full() {
		s.saveLastPage(o, false)
		next := t.successor()
		s.cache.tables.put(&p.table, t, t.cost())
		p, t = new(page), next
		p.table.pin(t)
		o.pages = append(o.pages, p)
	}
	t.add(ref, flags, length)
	p.bounds = bounds{ref.Seq, ref.Time, t.end}
}

// saveLastPage writes the active segment's last page to its index, and perhaps
// the frame that ends it. If that fails, the page is read from its records.
func (s *Store) saveLastPage(o *outline, end bool) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	i := len(o.pages) - 1
	b, p, before := *buffer, o.pages[i], o.frameBefore(i)
	offset := int64(before.end())
	if i == 0 {
		b, offset = indexFormat.EncodeHeader(b, vfs.Header(s.active.protection)), 0
	}
	b, p.frame = before.appendFrame(b, o.crypter, p.table.get().appendTo)
	if end {
		b = p.frame.appendEnd(b, o.crypter, s.active.Hash)
	}
	if file, err := s.openIndex(s.active, i == 0); err == nil {
		_, _ = file.WriteAt(b, offset)
		file.release()
	}
	*buffer = b[:0]
}

// saveIndex brings the active segment's index up to date, so that the next Open
// need not scan the segment, nor depend on every head in it.
func (s *Store) saveIndex() {
	if seg := s.active; seg != nil && seg.synced < seg.Length {
		s.saveLastPage(seg.outline.get(), true)
	}
}

// unpin hands what was pinned of the active segment over to the cache.
func (s *Store) unpin(seg *segment) {
	if o := seg.outline.get(); o != nil {
		last := o.pages[len(o.pages)-1]
		t := last.table.get()
		t.subjectIDs = nil
		s.cache.tables.put(&last.table, t, t.cost())
		s.cache.outlines.put(&seg.outline, o, o.cost())
	}
}
