package state

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// seqSet is a set of sequences. The zero seqSet is empty.
type seqSet struct{ roaring64.Bitmap }

func (s *seqSet) count() uint64 { return s.GetCardinality() }

// countFrom counts the members at or after seq.
func (s *seqSet) countFrom(seq uint64) uint64 {
	if seq == 0 {
		return s.count()
	}
	return s.count() - s.Rank(seq-1)
}

// gapFrom returns the first sequence at or after seq that is no member. It takes
// a run of a million in a few dozen steps.
func (s *seqSet) gapFrom(seq uint64) uint64 {
	if !s.Contains(seq) {
		return seq
	}
	rank := s.Rank(seq)
	unbroken := func(to uint64) bool { return s.Rank(to)-rank == to-seq }
	last, step := seq, uint64(1)
	for ; unbroken(last + step); step *= 2 {
		last += step
	}
	for step /= 2; step > 0; step /= 2 {
		if unbroken(last + step) {
			last += step
		}
	}
	return last + 1
}

func (s *seqSet) all() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for members := s.Iterator(); members.HasNext() && yield(members.Next()); {
			continue
		}
	}
}

// snapshot returns a copy, which is nil for an empty set so that it is not saved.
func (s *seqSet) snapshot() *seqSet {
	if s.IsEmpty() {
		return nil
	}
	return &seqSet{*s.Clone()}
}

// value undoes snapshot.
func (s *seqSet) value() seqSet {
	if s == nil {
		return seqSet{}
	}
	return *s
}

// MarshalBinary writes two uvarints for each run: the gap before it, and its length.
// The library's own format depends on how a set came about, and replicas must agree.
func (s *seqSet) MarshalBinary() (b []byte, _ error) {
	var written, start, end uint64
	flush := func() {
		if end > start {
			b = binary.AppendUvarint(binary.AppendUvarint(b, start-written), end-start)
			written = end
		}
	}
	for seq := range s.all() {
		if seq != end {
			flush()
			start = seq
		}
		end = seq + 1
	}
	flush()
	return b, nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (s *seqSet) UnmarshalBinary(b []byte) error {
	const maxMembers = 1 << 34 // more than a disk holds messages
	var end, members uint64
	for len(b) > 0 {
		gap, length, rest, ok := twoUvarints(b)
		if members += min(length, maxMembers); !ok || members >= maxMembers || gap > math.MaxInt64 || end+gap > math.MaxInt64 {
			return errors.New("a set of sequences is malformed")
		}
		s.AddRange(end+gap, end+gap+length)
		end, b = end+gap+length, rest
	}
	return nil
}

func twoUvarints(b []byte) (first, second uint64, rest []byte, ok bool) {
	first, n := binary.Uvarint(b)
	if n <= 0 {
		return 0, 0, nil, false
	}
	second, more := binary.Uvarint(b[n:])
	return first, second, b[n+max(more, 0):], more > 0
}
