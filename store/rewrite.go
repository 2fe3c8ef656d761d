package store

import (
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Erasures aside, one checkpoint starts no further rewrite once it reads this
// many segments, or writes this many segments' worth of bytes.
const (
	maxRewriteSources  = 32
	maxRewriteSegments = 4
)

// A rewrite copies the live records of neighbouring segments into a new one.
type rewrite struct {
	id       uint64
	sources  []*segment // for the store; Write must not look inside
	index    int        // of the first source, among the checkpoint's segments
	required bool       // it destroys an erased record

	// Set by Write, if it made the segment.
	result segmentInfo
	table  *table
}

// smallBytes is the size below which a segment is not worth a file of its own.
func (s *Store) smallBytes() int64 { return s.segmentBytes / 8 }

// weighWaste notes what rewriting a segment would free, if it is worth doing:
// at least half, so that copying never costs more than the appends did. The
// active one must also be worth cutting short.
func (s *Store) weighWaste(seg *segment) {
	waste := seg.Length - vfs.HeaderSize - seg.LiveBytes
	if waste < seg.LiveBytes || seg == s.active && waste < s.smallBytes() {
		waste = 0
	}
	s.sparseBytes += waste - seg.waste
	seg.waste = waste
}

func (seg *segment) needsRewrite() bool { return seg.erased || seg.waste > 0 }

// planRewrites chooses a checkpoint's rewrites, and takes over the erasures.
func (s *Store) planRewrites() []*rewrite {
	var plan []*rewrite
	sources, bytes := 0, int64(0)
	for i := 0; i < len(s.segments); {
		run, liveBytes := s.mergeable(s.segments[i:])
		required := slices.ContainsFunc(run, func(seg *segment) bool { return seg.erased })
		affordable := sources < maxRewriteSources && bytes < maxRewriteSegments*s.segmentBytes
		if required || affordable && slices.ContainsFunc(run, (*segment).needsRewrite) {
			plan = append(plan, &rewrite{id: s.newID(), sources: slices.Clone(run), index: i, required: required})
			sources, bytes = sources+len(run), bytes+liveBytes
			for _, seg := range run {
				seg.erased = false
			}
		}
		i += max(len(run), 1)
	}
	return plan
}

// mergeable returns the leading segments that could become one. Small ones go
// along with their neighbours, so that stragglers do not cost a file each.
func (s *Store) mergeable(segments []*segment) (run []*segment, liveBytes int64) {
	n, live := 0, 0
	for _, seg := range segments[:min(len(segments), maxRewriteSources)] {
		wanted := seg != s.active && (seg.needsRewrite() || seg.Length < s.smallBytes())
		fits := n == 0 || liveBytes+seg.LiveBytes <= s.segmentBytes && live+seg.Live <= maxRecords
		if !wanted || !fits {
			break
		}
		n, live, liveBytes = n+1, live+seg.Live, liveBytes+seg.LiveBytes
	}
	return segments[:n], liveBytes
}

// runRewrites makes the new segments, and puts them in the checkpoint.
func (c *Checkpoint) runRewrites(dir directory) error {
	// From the back, so that replacing sources moves none that is still to do.
	for _, r := range slices.Backward(c.rewrites) {
		end := r.index + len(r.sources)
		sources := c.manifest.Segments[r.index:end]
		if err := c.runRewrite(dir, r, sources); err != nil {
			if r.required || !isHarmless(err) {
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
	info := segmentInfo{ID: r.id, content: emptyContent}
	for _, source := range sources {
		info.Live, info.LiveBytes = info.Live+source.Live, info.LiveBytes+source.LiveBytes
	}
	data := segmentFormat.AppendHeader(make([]byte, 0, vfs.HeaderSize+info.LiveBytes), vfs.Salt{})
	t := newTable(info.Live)
	for _, source := range sources {
		var err error
		if data, err = c.copyLive(dir, source, data, t); err != nil {
			return harmlessIfUnopened(err)
		}
	}
	for i, row := range t.rows {
		info.add(row.seq, row.time, data[row.offset:][:t.length(i)])
	}
	if err := dir.write(dir.file(r.id, segmentSuffix), data, true); err != nil {
		return err
	}
	dir.writeIndex(info, t)
	t.subjectIDs = nil
	r.result, r.table = info, t
	return nil
}

// copyLive appends a segment's live records to data, and lists them in a table.
// They keep their checksums, so a damaged one stays damaged and harms no other.
func (c *Checkpoint) copyLive(dir directory, source segmentInfo, data []byte, into *table) ([]byte, error) {
	path := dir.file(source.ID, segmentSuffix)
	t, _, err := dir.readTable(source)
	if err != nil {
		return nil, err
	}
	if err := markDead(t, source, c.manifest.Totals.FirstSeq, c.state.removed); err != nil {
		return nil, vfs.Damaged(path, "%v", err)
	}
	err = dir.use(path, func(file vfs.File) error {
		for i := 0; i < len(t.rows); i++ {
			offset, length := int64(t.rows[i].offset), 0
			for ; i < len(t.rows) && !t.rows[i].dead; i++ {
				into.add(t.ref(i), t.length(i))
				length += t.length(i)
			}
			if length == 0 {
				continue
			}
			data = append(data, make([]byte, length)...)
			if err := readAt(file, path, data[len(data)-length:], offset); err != nil {
				return err
			}
		}
		return nil
	})
	return data, err
}

// adopt puts a rewritten segment in place of its sources. It holds what was live
// when the checkpoint began, and some or all of that may have gone since.
func (s *Store) adopt(r *rewrite) {
	if r.table == nil {
		return
	}
	seg := s.newSegment(r.result, r.result.Length)
	died := s.markDiedSince(r)
	seg.Live, seg.LiveBytes = 0, 0
	for _, source := range r.sources {
		seg.erased = seg.erased || source.erased
		if source.Live > 0 { // or else it has been retired
			seg.Live, seg.LiveBytes = seg.Live+source.Live, seg.LiveBytes+source.LiveBytes
			s.unlist(source)
			s.letGo(source)
		}
	}
	if seg.Live == 0 {
		s.discard(seg)
		return
	}
	s.removed.AddMany(died)
	s.segments = slices.Insert(s.segments, s.segmentFrom(seg.FirstSeq), seg)
	s.weighWaste(seg)
	s.cache.tables.put(&seg.table, r.table, r.table.cost())
}

// markDiedSince marks and returns the rewritten records that are dead by now.
func (s *Store) markDiedSince(r *rewrite) (died []uint64) {
	sources := r.sources
	for i := range r.table.rows {
		row := &r.table.rows[i]
		for sources[0].LastSeq < row.seq {
			sources = sources[1:]
		}
		if sources[0].Live == 0 || row.seq < s.totals.FirstSeq || s.removed.Contains(row.seq) {
			row.dead = true
			died = append(died, row.seq)
		}
	}
	return died
}
