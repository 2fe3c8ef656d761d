package store

import (
	"encoding/binary"

	"github.com/flotillamq/flotilla/store/vfs"
)

// An index file holds a segment's tables. After its header come frames: a uint32
// length, a uint32 checksum that continues the previous frame's, and that many
// bytes of uvarints. Each page has one:
//
//	its last sequence; its last time; the offset past its last record
//	the number of subjects; for each, its length and bytes
//	the number of records; for each: its sequence and its time, each less the
//	    previous one's; its length; its size; its flags; the number of its
//	    subject, from zero
//
// The last frame is a zero and the segment's content hash. The active segment's
// is written at each checkpoint, and overwritten as the segment grows. The chain
// of checksums ties every page to that hash, so none can be a leftover.
//
// The index of an encrypted segment shares its key and salt. Each body is sealed, and
// the length and the checksum are of the result.
//
// An index only saves reading the segment, so it is never synced. One that is
// missing, damaged, newer or made for other content is replaced without complaint.
var indexFormat = vfs.Format{Magic: "FLOTINDX", Version: 1}

const frameOverhead = 8

// A frame is a place in an index file.
type frame struct {
	at, length uint32
	sum        uint32
}

// noFrame is what the first frame follows.
var noFrame = frame{at: vfs.HeaderSize}

func (f frame) end() uint32 { return f.at + f.length }

// appendFrame appends the frame that follows f, with the body that fill appends.
func (f frame) appendFrame(b []byte, c crypter, fill func([]byte) []byte) ([]byte, frame) {
	start := len(b)
	b = c.sealFrame(fill(append(b, make([]byte, frameOverhead)...)), start+frameOverhead, f)
	body := b[start+frameOverhead:]
	next := frame{at: f.end(), length: uint32(len(b) - start), sum: vfs.Checksum(f.sum, body)}
	binary.LittleEndian.PutUint32(b[start:], uint32(len(body)))
	binary.LittleEndian.PutUint32(b[start+4:], next.sum)
	return b, next
}

// parseFrame reads the frame that follows f, from the start of b.
func (f frame) parseFrame(b []byte, c crypter) (body []byte, next frame, ok bool) {
	if len(b) < frameOverhead {
		return nil, frame{}, false
	}
	length := binary.LittleEndian.Uint32(b)
	if int64(length) > int64(len(b)-frameOverhead) {
		return nil, frame{}, false
	}
	body = b[frameOverhead:][:length]
	next = frame{at: f.end(), length: frameOverhead + length, sum: vfs.Checksum(f.sum, body)}
	if next.sum != binary.LittleEndian.Uint32(b[4:]) {
		return nil, frame{}, false
	}
	body, ok = c.openFrame(body, f)
	return body, next, ok
}

// appendEnd appends the frame that ends an index, after f.
func (f frame) appendEnd(b []byte, c crypter, hash uint64) []byte {
	b, _ = f.appendFrame(b, c, func(b []byte) []byte { return binary.AppendUvarint(append(b, 0), hash) })
	return b
}

func (t *table) appendTo(b []byte) []byte {
	last := &t.rows[len(t.rows)-1]
	b = binary.AppendUvarint(b, last.seq)
	b = binary.AppendUvarint(b, uint64(last.time))
	b = binary.AppendUvarint(b, uint64(t.end))
	b = binary.AppendUvarint(b, uint64(len(t.subjects)))
	for _, name := range t.subjects {
		b = appendSized(b, name)
	}
	b = binary.AppendUvarint(b, uint64(len(t.rows)))
	var previous row
	for i, r := range t.rows {
		b = binary.AppendUvarint(b, r.seq-previous.seq)
		b = binary.AppendUvarint(b, uint64(r.time-previous.time))
		b = binary.AppendUvarint(b, uint64(t.length(i)))
		b = binary.AppendUvarint(b, uint64(r.size))
		b = binary.AppendUvarint(b, uint64(r.flags))
		b = binary.AppendUvarint(b, uint64(r.subject))
		previous = r
	}
	return b
}

func decodeBounds(in *cursor) bounds {
	return bounds{lastSeq: in.number(), lastTime: int64(in.number()), end: uint32(in.number())}
}

// decodeTable returns the table of a page from its frame, or nil.
func (o *outline) decodeTable(i int, framed []byte) *table {
	body, got, ok := o.frameBefore(i).parseFrame(framed, o.crypter)
	if !ok || got != o.pages[i].frame {
		return nil
	}
	in := cursor{rest: body}
	want, t := decodeBounds(&in), newTable(o.start(i), 0)
	subjects := in.count()
	t.subjects = make([]string, 0, subjects)
	for range subjects {
		t.addSubject(string(in.sized()))
	}
	t.rows = make([]row, in.count())
	var r row
	reached := o.boundsBefore(i)
	for j := range t.rows {
		r.seq += in.number()
		r.time += int64(in.number())
		r.offset = t.end
		t.end += uint32(in.number())
		r.size, r.flags, r.subject = uint32(in.number()), uint8(in.number()), uint8(in.number())
		next := bounds{r.seq, r.time, t.end}
		if int(r.subject) >= subjects || !next.follows(reached) {
			return nil
		}
		t.rows[j], reached = r, next
	}
	if !in.done() || len(t.rows) == 0 || len(t.rows) > pageRows || reached != want {
		return nil
	}
	return t
}

// writeIndex replaces a segment's index, and returns its outline.
func (d directory) writeIndex(seg segmentFile, tables listing) *outline {
	o, b, f := &outline{crypter: seg.crypter}, indexFormat.EncodeHeader(nil, vfs.Header(seg.protection)), noFrame
	for _, t := range tables {
		b, f = f.appendFrame(b, seg.crypter, t.appendTo)
		o.pages = append(o.pages, &page{bounds: t.bounds(), frame: f})
	}
	// A failure costs a scan later, and a full disk must not stop reads.
	_ = d.write(d.file(seg.ID, indexSuffix), f.appendEnd(b, seg.crypter, seg.Hash), false)
	return o
}

// readIndex returns a segment's index and its outline, or nil if it is unusable.
func (d directory) readIndex(seg segmentFile) (*outline, []byte) {
	path := d.file(seg.ID, indexSuffix)
	data, err := vfs.ReadFile(d.fs, path)
	if err != nil {
		return nil, nil
	}
	if h, err := indexFormat.DecodeHeader(path, data); err != nil || protectionOf(h) != seg.protection {
		return nil, nil
	}
	o, last := &outline{crypter: seg.crypter}, &page{frame: noFrame}
	for {
		body, f, ok := last.frame.parseFrame(data[last.frame.end():], seg.crypter)
		if !ok || len(body) == 0 {
			return nil, nil
		}
		if body[0] == 0 {
			in := cursor{rest: body[1:]}
			if in.number() != seg.Hash || last.bounds != seg.bounds() {
				return nil, nil
			}
			return o, data
		}
		last = &page{bounds: decodeBounds(&cursor{rest: body}), frame: f}
		if !last.follows(o.boundsBefore(len(o.pages))) || last.lastSeq < seg.FirstSeq {
			return nil, nil
		}
		o.pages = append(o.pages, last)
	}
}

// readListing gets all of a segment's tables from its index, or else its records.
func (d directory) readListing(seg segmentFile) (listing, error) {
	o, data := d.readIndex(seg)
	if o == nil {
		return d.scan(seg)
	}
	tables := make(listing, len(o.pages))
	for i, p := range o.pages {
		if tables[i] = o.decodeTable(i, data[p.frame.at:]); tables[i] == nil {
			return d.scan(seg)
		}
	}
	return tables, nil
}

func (d directory) scan(seg segmentFile) (listing, error) {
	data, err := d.readStart(seg.path, seg.fileLength(), nil)
	if err != nil {
		return nil, err
	}
	return seg.scan(data)
}
