package store

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Contents is what an exported checkpoint means, apart from its layout. It reads
// only the export's files, so it needs no lock, and lasts until the export closes.
type Contents struct {
	Totals     Totals
	OwnerState []byte

	export  *Export
	removed *roaring64.Bitmap
}

// Contents reads the checkpoint's state.
func (e *Export) Contents() (*Contents, error) {
	if e.closed.Load() {
		return nil, errExportClosed
	}
	st, err := e.keeper.dir.readState(e.manifest)
	if err != nil {
		return nil, err
	}
	return &Contents{Totals: e.manifest.Totals, OwnerState: st.owner, export: e, removed: st.removed}, nil
}

// Messages passes on the live messages in order, until visit fails. It reads one
// segment at a time, and a message that is kept keeps its segment's bytes.
func (c *Contents) Messages(visit func(proto.Stored) error) error {
	for _, info := range c.export.manifest.Segments {
		if c.export.closed.Load() {
			return errExportClosed
		}
		var visitErr error // damage that visit meets elsewhere is not this segment's
		err := c.visitSegment(info, func(m proto.Stored) error {
			visitErr = visit(m)
			return visitErr
		})
		if visitErr != nil {
			return visitErr
		}
		if err != nil {
			return c.export.keeper.blame(info, err)
		}
	}
	return nil
}

// visitSegment minds damage only to live records, as Get does.
func (c *Contents) visitSegment(info segmentInfo, visit func(proto.Stored) error) error {
	dir := c.export.keeper.dir
	file, err := dir.segmentFile(info)
	if err != nil {
		return err
	}
	path := file.path
	data, err := dir.readStart(path, info.fileLength(), nil)
	if err != nil {
		return err
	}
	if err := info.checkHeader(path, data); err != nil {
		return err
	}
	var r record
	live, from := 0, info.FirstSeq
	for offset := vfs.HeaderSize; offset < len(data); offset += r.length {
		if err := r.parse(data[offset:]); err != nil && (!r.mend(data[offset:]) || c.live(r.seq)) {
			return recordError(path, offset, err)
		}
		if r.seq < from || r.seq > info.LastSeq {
			return recordError(path, offset, errOutOfOrder)
		}
		if from = r.seq + 1; !c.live(r.seq) {
			continue
		}
		stored, err := r.stored(file.crypter)
		if err != nil {
			return recordError(path, offset, err)
		}
		if err := visit(stored); err != nil {
			return err
		}
		live++
	}
	if live != info.Live {
		return vfs.Damaged(path, "it holds %d live messages, and the manifest lists %d", live, info.Live)
	}
	return nil
}

func (c *Contents) live(seq uint64) bool { return seq >= c.Totals.FirstSeq && !c.removed.Contains(seq) }

// stored checks and decodes a parsed record's payload, without a needless copy.
func (r *record) stored(c crypter) (proto.Stored, error) {
	s := proto.Stored{Seq: r.seq, Time: r.time}
	if err := r.decode(c, &s.Message, false); err != nil {
		return s, err
	}
	s.Message.Subject = string(r.subject)
	return s, nil
}
