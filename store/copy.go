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
		if !r.whole {
			c.state.removed.RemoveRange(sources[0].FirstSeq, sources[len(sources)-1].LastSeq+1)
		}
		c.manifest.Segments = slices.Replace(c.manifest.Segments, r.index, end, r.result)
	}
	return nil
}

func (c *Checkpoint) runRewrite(dir directory, r *rewrite, sources []segmentInfo) error {
	file, err := dir.segmentFile(segmentInfo{ID: r.id, content: emptyContent, protection: dir.newProtection()})
	if err != nil {
		return err
	}
	out := copier{rewrite: r, segmentFile: file, tables: newListing(vfs.HeaderSize)}
	for _, source := range sources {
		out.Live, out.LiveBytes = out.Live+source.Live, out.LiveBytes+source.LiveBytes
	}
	planned := out.segmentInfo
	if planned.Records, planned.Length = out.Live, vfs.HeaderSize+out.LiveBytes; r.whole {
		planned.content = sources[0].content
	}
	if err := c.checkRoom(dir, r, planned.fileLength()); err != nil {
		return err
	}
	out.data = out.appendHeader(make([]byte, 0, planned.fileLength()))
	if r.whole {
		err = c.recode(dir, sources[0], &out)
	} else {
		err = c.merge(dir, sources, &out)
	}
	if err != nil {
		return harmlessIfUnopened(err)
	}
	if err := dir.write(out.path, out.data, true); err != nil {
		return err
	}
	dir.writeIndex(out.segmentFile, out.tables)
	r.result, r.tables = out.segmentInfo, out.tables
	return nil
}

// merge gives a copier the live records of its rewrite's sources.
func (c *Checkpoint) merge(dir directory, sources []segmentInfo, out *copier) error {
	r := out.rewrite
	for i, source := range sources {
		if err := c.copyLive(dir, source, out); err != nil {
			if errors.Is(err, vfs.ErrDamaged) {
				r.damaged, r.damagedSeq = r.sources[i], cmp.Or(r.damagedSeq, wholeSegment)
			}
			return c.store.keeper.blame(source, err)
		}
	}
	if r.damagedSeq != 0 {
		out.Hash = unknownHash
	}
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
	from, err := dir.segmentFile(source)
	if err != nil {
		return err
	}
	tables, err := dir.readListing(from)
	if err != nil {
		return err
	}
	path, live := from.path, 0
	for _, t := range tables {
		live += t.markDead(c.manifest.Totals.FirstSeq, c.state.removed)
	}
	if live != source.Live {
		return vfs.Damaged(path, "it has %d live records, and should have %d", live, source.Live)
	}
	return dir.use(path, func(file vfs.File) error {
		for _, t := range tables {
			if err := out.copyPage(file, from, t); err != nil {
				return err
			}
		}
		return nil
	})
}

// A copier builds a rewrite's segment.
type copier struct {
	segmentFile
	rewrite *rewrite
	data    []byte
	tables  listing
	page    []byte // scratch
}

func (c *copier) add(ref Ref, flags uint8, plain []byte) {
	c.data = c.appendStored(c.data, plain)
	c.content.add(ref.Seq, ref.Time, plain)
	c.tables.add(ref, flags, len(plain)+c.overhead())
}

// copyPage copies and verifies the live records of one page. Damage stops it,
// unless an erasure cannot wait: the record then stays damaged.
func (c *copier) copyPage(file vfs.File, from segmentFile, t *table) error {
	first := slices.IndexFunc(t.rows, func(r row) bool { return !r.dead })
	if first < 0 {
		return nil
	}
	start := t.rows[first].offset
	c.page = resize(c.page, int(t.end-start))
	if err := readAt(file, from.path, c.page, int64(start)); err != nil {
		return err
	}
	v := verifier{crypter: from.crypter}
	for i, row := range t.rows {
		if row.dead {
			continue
		}
		data := c.page[row.offset-start:][:t.length(i)]
		plain, err := v.exactly(data, row.seq)
		if err == nil {
			c.add(t.ref(i), row.flags, plain)
			continue
		}
		if c.rewrite.damagedSeq = row.seq; !c.rewrite.required {
			return recordError(from.path, int(row.offset), err)
		}
		if from.Key == 0 && c.Key == 0 {
			c.add(t.ref(i), row.flags, data)
			continue
		}
		// It cannot pass through a cipher. What stands for it has a good head, and a
		// payload that fails its checksum.
		c.add(t.ref(i), row.flags, blankRecord(t.ref(i), row.flags, len(data)-from.overhead()))
		c.data[len(c.data)-1] ^= 0xff
	}
	return nil
}
