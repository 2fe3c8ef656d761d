package store

import (
	"errors"
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Damaged returns the numbers of the store's segments in which anything has met
// damage, in order, even if that stopped the store. They are Receive's suspects.
//
// A checkpoint rewrites such a segment if its live records are intact, which takes
// it off the list. Reclaimable is very large while that is worth a try.
func (s *Store) Damaged() []uint64 {
	var ids []uint64
	for _, seg := range s.damagedSegments() {
		ids = append(ids, seg.ID)
	}
	slices.Sort(ids)
	return ids
}

// damagedSegments omits those that only a checkpoint or an export still holds.
func (s *Store) damagedSegments() (found []*segment) {
	for _, info := range s.keeper.damagedSegments() {
		if seg := s.segmentOf(info); seg != nil {
			found = append(found, seg)
		}
	}
	return found
}

// hasMendable reports whether a damaged segment has no live record that is known to be bad.
func (s *Store) hasMendable() bool {
	return slices.ContainsFunc(s.damagedSegments(), func(seg *segment) bool { return seg.damagedSeq == 0 })
}

// blame returns the result of reading a segment, and notes it if it is damage.
func (k *keeper) blame(info segmentInfo, err error) error {
	if errors.Is(err, vfs.ErrDamaged) {
		k.markDamaged(info)
	}
	return err
}

func (k *keeper) markDamaged(info segmentInfo) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holds[info.ID] > 0 {
		k.damaged[info.ID] = info
	}
}

func (k *keeper) damagedSegments() (found []segmentInfo) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, info := range k.damaged {
		found = append(found, info)
	}
	return found
}
