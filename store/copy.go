package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/flotillamq/flotilla/store/vfs"
)

// runRewrites makes the new segments, and puts them in the checkpoint.
func (c *Checkpoint) runRewrites(dir directory) error {
	// From the back, so that replacing sources moves none that is still to do.
	for _, r := range slices.Backward(c.rewrites) {
		end := r.index + len(r.sources)
		sources := c.manifest.Segments[r.index:end]
		if err := c.runRewrite(dir, r, sources); err != nil {
			if r.required || !isHarmless(err) && r.damaged == nil {
				return err
			}
			// On a full disk, the checkpoint is what frees the dead segments.
			if err := dir.remove(r.id); err != nil {
				return err
			}
			continue
		}
		c.state.removed.RemoveRange(sources[0].FirstSeq, sources[len(sources)-1].LastSeq+1)
		c.manifest.Segments = slices.Replace(c.manifest.Segments, r.index, end, r.result)
	}
	return nil
}

func (c *Checkpoint) runRewrite(dir directory, r *rewrite, sources []segmentInfo) error {
	out := copier{rewrite: r, info: segmentInfo{ID: r.id, content: emptyContent}, tables: newListing(vfs.HeaderSize)}
	for _, source := range sources {
		out.info.Live, out.info.LiveBytes = out.info.Live+source.Live, out.info.LiveBytes+source.LiveBytes
	}
	length := vfs.HeaderSize + out.info.LiveBytes
	if err := c.checkRoom(dir, r, length); err != nil {
		return err
	}
	out.data = appendSegmentHeader(make([]byte, 0, length))
	for i, source := range sources {
		if err := c.copyLive(dir, source, &out); err != nil {
			if errors.Is(err, vfs.ErrDamaged) {
				r.damaged, r.damagedSeq = r.sources[i], cmp.Or(r.damagedSeq, wholeSegment)
			}
			return harmlessIfUnopened(c.store.keeper.blame(source, err))
		}
	}
	if r.damagedSeq != 0 {
		out.info.Hash = unknownHash
	}
	if err := dir.write(dir.file(r.id, segmentSuffix), out.data, true); err != nil {
		return err
	}
	dir.writeIndex(out.info, out.tables)
	r.result, r.tables = out.info, out.tables
	return nil
}

// checkRoom keeps a rewrite from taking the disk's last bytes. One that can wait
// must leave a segment's worth for the appends and checkpoints that cannot.
func (c *Checkpoint) checkRoom(dir directory, r *rewrite, length int64) error {
	if !r.required {
		length += c.store.segmentBytes
	}
	free, err := dir.fs.FreeBytes(dir.path)
	if err == nil && free < uint64(length) {
		err = fmt.Errorf("a rewrite in %s needs %d bytes, and %d are free: %w", dir.path, length, free, syscall.ENOSPC)
	}
	if err != nil {
		return harmlessError{err}
	}
	return nil
}

// copyLive gives a segment's live records to a copier.
func (c *Checkpoint) copyLive(dir directory, source segmentInfo, out *copier) error {
	tables, err := dir.readListing(source)
	if err != nil {
		return err
	}
	path, live := dir.file(source.ID, segmentSuffix), 0
	for _, t := range tables {
		live += t.markDead(c.manifest.Totals.FirstSeq, c.state.removed)
	}
	if live != source.Live {
		return vfs.Damaged(path, "it has %d live records, and should have %d", live, source.Live)
	}
	return dir.use(path, func(file vfs.File) error {
		for _, t := range tables {
			if err := out.copyPage(file, path, t); err != nil {
				return err
			}
		}
		return nil
	})
}

// A copier builds a rewrite's segment.
type copier struct {
	rewrite *rewrite
	info    segmentInfo
	data    []byte
	tables  listing
	page    []byte // scratch
}

// copyPage copies and verifies the live records of one page. Damage stops it,
// unless an erasure cannot wait: the record then keeps its bad checksum.
func (c *copier) copyPage(file vfs.File, path string, t *table) error {
	first := slices.IndexFunc(t.rows, func(r row) bool { return !r.dead })
	if first < 0 {
		return nil
	}
	start := t.rows[first].offset
	c.page = resize(c.page, int(t.end-start))
	if err := readAt(file, path, c.page, int64(start)); err != nil {
		return err
	}
	for i, row := range t.rows {
		if row.dead {
			continue
		}
		data := c.page[row.offset-start:][:t.length(i)]
		if err := verifyRecord(data, row.seq); err != nil {
			if c.rewrite.damagedSeq = row.seq; !c.rewrite.required {
				return recordError(path, int(row.offset), err)
			}
		}
		c.data = append(c.data, data...)
		c.info.add(row.seq, row.time, data)
		c.tables.add(t.ref(i), row.flags, len(data))
	}
	return nil
}
