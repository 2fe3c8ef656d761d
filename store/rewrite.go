package store

import (
	"math"
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Erasures aside, one checkpoint starts no further rewrite once it reads this
// many segments, or writes this many segments' worth of bytes.
const (
	maxRewriteSources  = 32
	maxRewriteSegments = 4
)

// wholeSegment stands for a damaged record when none is to blame. It is never removed.
const wholeSegment = math.MaxUint64

// A rewrite copies the live records of neighbouring segments into a new one.
type rewrite struct {
	id       uint64
	sources  []*segment // for the store; Write must not look inside
	index    int        // of the first source, among the checkpoint's segments
	required bool       // it destroys an erased record
	whole    bool       // it changes only the key, and so keeps the dead records of its one source

	// Set by Write, if it made the segment.
	result segmentInfo
	tables listing
	// Set by Write, if it met damage: the source, and the live record.
	damaged    *segment
	damagedSeq uint64
}

// smallBytes is the size below which a segment is not worth a file of its own.
func (s *Store) smallBytes() int64 { return s.segmentBytes / 8 }

// weighWaste notes what rewriting a segment would free, if it is worth doing:
// at least half, so that copying never costs more than the appends did. The
// active one must also be worth cutting short, and a damaged one must wait until
// the damaged message has gone.
func (s *Store) weighWaste(seg *segment) {
	if seg.damagedSeq != 0 && s.isRemoved(seg.damagedSeq) {
		seg.damagedSeq = 0
	}
	waste := seg.Length - vfs.HeaderSize - seg.LiveBytes
	if waste < seg.LiveBytes || seg == s.active && waste < s.smallBytes() || seg.damagedSeq != 0 {
		waste = 0
	}
	s.sparseBytes += waste - seg.waste
	seg.waste = waste
}

// isRemoved reports whether a record of one of the store's segments is dead.
func (s *Store) isRemoved(seq uint64) bool { return seq < s.totals.FirstSeq || s.removed.Contains(seq) }

func (seg *segment) needsRewrite() bool {
	return seg.erased || seg.waste > 0 || seg.flawed && seg.damagedSeq == 0
}

func (s *Store) needsRecoding(seg *segment) bool {
	return s.rekeying && seg.outdated(s.dir.keys.Current())
}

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
		} else if seg := s.segments[i]; affordable && seg != s.active && s.needsRecoding(seg) {
			run = []*segment{seg}
			plan = append(plan, &rewrite{id: s.newID(), sources: run, index: i, whole: true})
			sources, bytes = sources+1, bytes+seg.Length
		} else if s.rekeying {
			run = nil // a later one of them may be outdated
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
		wanted := seg != s.active && (seg.needsRewrite() || seg.Length < s.smallBytes() && seg.damagedSeq == 0)
		fits := n == 0 || liveBytes+seg.LiveBytes <= s.segmentBytes && live+seg.Live <= maxRecords
		if !wanted || !fits {
			break
		}
		n, live, liveBytes = n+1, live+seg.Live, liveBytes+seg.LiveBytes
	}
	return segments[:n], liveBytes
}

// adopt puts a rewritten segment in place of its sources. It holds what was live
// when the checkpoint began, and some or all of that may have gone since.
func (s *Store) adopt(r *rewrite) {
	if r.tables == nil {
		s.noteDamage(r)
		return
	}
	seg := s.newSegment(r.result, r.result.Length)
	if seg.damagedSeq = r.damagedSeq; seg.damagedSeq != 0 {
		s.keeper.markDamaged(seg.segmentInfo)
	}
	died := s.diedSince(r)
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
}

// noteDamage keeps the source that stopped a rewrite out of later ones.
func (s *Store) noteDamage(r *rewrite) {
	if source := r.damaged; source != nil && source.Live > 0 {
		source.damagedSeq = r.damagedSeq
		s.weighWaste(source)
	}
}

// diedSince returns the rewritten records that are dead by now.
func (s *Store) diedSince(r *rewrite) (died []uint64) {
	sources := r.sources
	for _, t := range r.tables {
		for _, row := range t.rows {
			for sources[0].LastSeq < row.seq {
				sources = sources[1:]
			}
			if sources[0].Live == 0 || s.isRemoved(row.seq) {
				died = append(died, row.seq)
			}
		}
	}
	return died
}
