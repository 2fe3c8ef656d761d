package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const (
	sectorSize = 512
	pageSize   = 4096
)

type page [pageSize]byte

var zeroPage page

// contents is a file as readers see it, and as the disk holds it. Only dirty
// pages are changed in place, so the others can be shared between the two views
// and between power-cut images. A page that is nil or absent is all zeros, as is
// whatever lies past the size.
type contents struct {
	pages, syncedPages []*page
	size, syncedSize   int64
	dirty              map[int]bool
}

func pageAt(pages []*page, i int) *page {
	if i >= len(pages) || pages[i] == nil {
		return &zeroPage
	}
	return pages[i]
}

func pageCount(size int64) int { return int((size + pageSize - 1) / pageSize) }

func withLength(pages []*page, n int) []*page {
	if n <= len(pages) {
		clear(pages[n:])
		return pages[:n]
	}
	return append(pages, make([]*page, n-len(pages))...)
}

func (c *contents) markDirty(i int) {
	if c.dirty == nil {
		c.dirty = map[int]bool{}
	}
	c.dirty[i] = true
}

func (c *contents) writable(i int) *page {
	if !c.dirty[i] || c.pages[i] == nil {
		private := *pageAt(c.pages, i)
		c.pages[i] = &private
		c.markDirty(i)
	}
	return c.pages[i]
}

// read fills b, which must lie within the size.
func (c *contents) read(b []byte, offset int64) {
	for len(b) > 0 {
		n := copy(b, pageAt(c.pages, int(offset/pageSize))[offset%pageSize:])
		b, offset = b[n:], offset+int64(n)
	}
}

// write stores b, which must lie within the size.
func (c *contents) write(b []byte, offset int64) {
	for len(b) > 0 {
		i, start := int(offset/pageSize), int(offset%pageSize)
		n := min(len(b), pageSize-start)
		// Zeros over a hole take no memory, which keeps pre-written files cheap.
		if c.pages[i] != nil || string(b[:n]) != string(zeroPage[:n]) {
			copy(c.writable(i)[start:], b[:n])
		}
		b, offset = b[n:], offset+int64(n)
	}
}

func (c *contents) resize(size int64) {
	count := pageCount(size)
	for i := count; i < len(c.pages); i++ {
		c.markDirty(i)
	}
	c.pages = withLength(c.pages, count)
	if size < c.size && size%pageSize != 0 {
		clear(c.writable(count - 1)[size%pageSize:])
	}
	c.size = size
}

func (c *contents) sync() {
	c.syncedPages, c.syncedSize = withLength(c.syncedPages, len(c.pages)), c.size
	for i := range c.dirty {
		if i < len(c.pages) {
			c.syncedPages[i] = c.pages[i]
		}
	}
	c.dirty = nil
}

// flipBit changes both views, and leaves the pages that they share untouched.
func (c *contents) flipBit(offset int64, bit uint) {
	i := int(offset / pageSize)
	for _, pages := range [][]*page{c.pages, c.syncedPages} {
		if i < len(pages) {
			flipped := *pageAt(pages, i)
			flipped[offset%pageSize] ^= 1 << bit
			pages[i] = &flipped
		}
	}
}

// afterPowerCut returns what the disk might hold if the power failed now.
func (c *contents) afterPowerCut(random *rand.Rand) contents {
	survives := chooseSurvivors(random, len(c.dirty)*pageSize/sectorSize)
	image := contents{pages: slices.Clone(c.syncedPages), size: c.syncedSize}
	if c.size > image.size {
		image.resize(c.size)
	}
	for _, i := range slices.Sorted(maps.Keys(c.dirty)) {
		for start := 0; start < pageSize && i < len(image.pages); start += sectorSize {
			if survives() {
				copy(image.writable(i)[start:start+sectorSize], pageAt(c.pages, i)[start:])
			}
		}
	}
	low, high := min(c.size, c.syncedSize), max(c.size, c.syncedSize)
	between := max(low, (low+random.Int64N(high-low+1))/sectorSize*sectorSize)
	image.resize([]int64{c.size, c.size, c.syncedSize, between}[random.IntN(4)])
	image.syncedPages, image.syncedSize, image.dirty = slices.Clone(image.pages), image.size, nil
	return image
}

// chooseSurvivors returns a function that says, for each of count unsynced
// things in turn, whether it reached the disk. Tossing a coin for each would
// almost never give the near misses that recovery finds hardest.
func chooseSurvivors(random *rand.Rand, count int) func() bool {
	seen, chosen := -1, random.IntN(max(count, 1))
	rules := []func() bool{
		func() bool { return false },
		func() bool { return true },
		func() bool { return seen < chosen },
		func() bool { return seen > chosen },
		func() bool { return seen != chosen },
		func() bool { return random.IntN(2) == 0 },
	}
	rule := rules[random.IntN(len(rules))]
	return func() bool {
		seen++
		return rule()
	}
}
