package state

import (
	"slices"
	"sort"

	"github.com/flotillamq/flotilla/proto"
)

// journalSize is how many changes are remembered at least. It is no part of the
// semantics: whoever falls further behind reads the whole map.
const journalSize = 1024

// journal names the streams that changed last, so that following the map costs
// as much as the changes, and not as much as the map.
type journal struct {
	changes []change // oldest first
	after   uint64   // it has every change beyond this index
}

type change struct {
	index  uint64
	stream proto.StreamID
}

func (j *journal) add(index uint64, stream proto.StreamID) {
	if len(j.changes) == 2*journalSize {
		j.after = j.changes[journalSize-1].index
		j.changes = slices.Delete(j.changes, 0, journalSize)
	}
	j.changes = append(j.changes, change{index, stream})
}

// ChangedSince returns, in order, the streams that were created, changed or deleted
// after an index. It reports false if it no longer knows them all.
func (s *State) ChangedSince(index uint64) (streams []proto.StreamID, known bool) {
	if index < s.journal.after {
		return nil, false
	}
	changes := s.journal.changes
	for _, c := range changes[sort.Search(len(changes), func(i int) bool { return changes[i].index > index }):] {
		streams = append(streams, c.stream)
	}
	slices.Sort(streams)
	return slices.Compact(streams), true
}
