package store

const (
	// A lone read fetches minStride bytes. Each that follows on from it
	// fetches four times as many, up to maxStride.
	minStride = 4 << 10
	maxStride = 256 << 10
	// windowCount is how many readers of one stream can each have a window.
	windowCount = 8
)

// A window is a copy of part of a segment. It cannot go stale, because written
// bytes never change and a store never reuses an id.
type window struct {
	segment uint64
	offset  int64
	data    []byte
	stride  int
}

func (w *window) end() int64 { return w.offset + int64(len(w.data)) }

// readAhead is a store's windows. Readers are told apart by where they read.
type readAhead struct {
	slots [windowCount]slot[window]
	used  [windowCount]uint64 // by clock
	clock uint64
}

// choose returns the slot whose window holds a range, or else one whose reader
// has moved on to it, or else the one used longest ago. The window may be nil.
func (r *readAhead) choose(segment uint64, offset, end int64) (chosen int, w *window, follows bool) {
	for i := range r.slots {
		candidate := r.slots[i].value.Load()
		near := candidate != nil && candidate.segment == segment &&
			offset >= candidate.offset && offset < candidate.end()+directBytes
		switch {
		case near && end <= candidate.end():
			return i, candidate, true
		case near:
			chosen, w, follows = i, candidate, true
		case !follows && r.used[i] <= r.used[chosen]:
			chosen, w = i, candidate
		}
	}
	return chosen, w, follows
}

func (r *readAhead) drop(cache *Cache) {
	for i := range r.slots {
		cache.windows.drop(&r.slots[i])
	}
}

// windowOver returns a window that holds some written bytes of a segment, or
// nil if it could not be read.
func (s *Store) windowOver(seg *segment, offset int64, length int) *window {
	r, end := &s.readAhead, offset+int64(length)
	i, w, follows := r.choose(seg.ID, offset, end)
	home := &r.slots[i]
	home.touch()
	r.clock++
	r.used[i] = r.clock

	stride := minStride
	switch {
	case w == nil:
		w = new(window)
	case follows && end <= w.end():
		return w
	case follows:
		stride = min(4*w.stride, maxStride)
	}
	size := min(max(stride, length), int(s.written(seg)-offset))
	grows := size > cap(w.data)
	*w = window{segment: seg.ID, offset: offset, data: resize(w.data, size), stride: stride}
	if s.readSegment(seg, w.data, offset) != nil {
		s.cache.windows.drop(home)
		return nil
	}
	if grows {
		s.cache.windows.put(home, w, int64(size))
	}
	return w
}

// ForgetReads has the next Get of each message go to its file.
func (s *Store) ForgetReads() {
	s.Flush()
	s.readAhead.drop(s.cache)
}
