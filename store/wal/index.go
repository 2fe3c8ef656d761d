package wal

import (
	"slices"
	"sort"
)

// slot is what memory knows of an entry. It has no pointers, so that the
// garbage collector need not look at millions of them.
type slot struct {
	term       uint64
	total      int64 // the cost of this entry and all before it, from some origin
	generation uint64
	ticket     ticket
	offset     uint32 // of the data
	length     uint32
	sum        uint32
	kind       uint8
	damaged    bool // its data has failed its checksum, and so would a copy in the cache
}

// cost is the size of the entry's record, unless that is encrypted.
func (s slot) cost() int64 { return entryOverhead + int64(s.length) }

// index holds the slots of one log's entries, which have no gaps.
type index struct {
	first uint64 // zero when empty
	slots []slot
}

func (x *index) empty() bool { return len(x.slots) == 0 }

// last returns zero when the index is empty.
func (x *index) last() uint64 {
	if x.empty() {
		return 0
	}
	return x.first + uint64(len(x.slots)) - 1
}

// at returns nil for an entry that is out of bounds.
func (x *index) at(i uint64) *slot {
	if i < x.first || i-x.first >= uint64(len(x.slots)) {
		return nil
	}
	return &x.slots[i-x.first]
}

// accepts reports whether entry i may be pushed next.
func (x *index) accepts(i uint64) bool { return x.empty() || i-1 == x.last() }

func (x *index) push(i uint64, s slot) {
	s.total = s.cost()
	if x.empty() {
		x.first = i
	} else {
		s.total += x.slots[len(x.slots)-1].total
	}
	x.slots = append(x.slots, s)
}

// countBefore returns how many entries come before entry i.
func (x *index) countBefore(i uint64) int {
	return int(min(max(i, x.first)-x.first, uint64(len(x.slots))))
}

// dropFrom drops entry i and those after it. Their slots are valid until the next push.
func (x *index) dropFrom(i uint64) (dropped []slot) {
	n := x.countBefore(i)
	x.slots, dropped = x.slots[:n], x.slots[n:]
	if x.empty() {
		*x = index{}
	}
	return dropped
}

// dropBefore drops the entries before entry i, which must be in bounds.
func (x *index) dropBefore(i uint64) (dropped []slot) {
	n := x.countBefore(i)
	x.first, dropped, x.slots = i, x.slots[:n], x.slots[n:]
	if n > len(x.slots) {
		x.slots = slices.Clone(x.slots) // or a log that falls idle would keep the whole array
	}
	return dropped
}

// lastOlder returns the last entry, up to entry i, that lies in a segment before
// the generation, or zero. Copying leaves generations out of order, so it scans.
func (x *index) lastOlder(generation, i uint64) uint64 {
	for n := x.countBefore(i+1) - 1; n >= 0; n-- {
		if x.slots[n].generation < generation {
			return x.first + uint64(n)
		}
	}
	return 0
}

// tailBytes returns the cost of the slots from the nth on.
func (x *index) tailBytes(n int) int64 {
	if n >= len(x.slots) {
		return 0
	}
	return x.slots[len(x.slots)-1].total - x.slots[n].total + x.slots[n].cost()
}

func (x *index) bytesAfter(i uint64) int64 {
	if i >= x.last() {
		return 0
	}
	return x.tailBytes(x.countBefore(i + 1))
}

func (x *index) keeping(bytes int64) uint64 {
	return x.first + uint64(sort.Search(len(x.slots), func(n int) bool { return x.tailBytes(n) <= bytes }))
}
