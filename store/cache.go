package store

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Cache bounds what all of a node's stores keep for speed alone: outlines,
// tables, read-ahead buffers and open files. It is safe for concurrent use.
type Cache struct {
	outlines pool[outline]
	tables   pool[table]
	windows  pool[window]
	files    pool[sharedFile]
}

// NewCache returns a cache of about the given size. It keeps one file open for
// each 256 KiB of that, but at least 4 and at most 512.
func NewCache(bytes int64) *Cache {
	c := new(Cache)
	c.windows.limit = bytes / 8
	c.outlines.limit = bytes / 8
	c.outlines.evicted = func(o *outline) {
		for _, p := range o.pages {
			c.tables.drop(&p.table)
		}
	}
	c.tables.limit = bytes - c.windows.limit - c.outlines.limit
	c.files.limit = min(max(bytes>>18, 4), 512)
	c.files.evicted = (*sharedFile).release
	return c
}

// A slot is a place for one cached value. Only the store that owns the slot
// fills it or touches the value; any store may empty it, to make room.
type slot[T any] struct {
	value atomic.Pointer[T]
	used  atomic.Bool

	// Guarded by the pool's mutex.
	place *list.Element
	cost  int64
}

// get returns nil if the slot is empty.
func (s *slot[T]) get() *T {
	s.touch()
	return s.value.Load()
}

// pin fills an empty slot outside any pool, so that the value stays until the
// next put or drop.
func (s *slot[T]) pin(value *T) { s.value.Store(value) }

func (s *slot[T]) touch() {
	if !s.used.Load() { // a load is far cheaper than a store
		s.used.Store(true)
	}
}

// A pool evicts the least recently used values, as judged by the second-chance
// rule: exact order would put a node-wide lock on every hit.
type pool[T any] struct {
	limit   int64
	evicted func(*T) // optional; runs outside the mutex

	mu    sync.Mutex
	queue list.List // of *slot[T], the next to be judged first
	total int64
}

// put fills a slot, or changes its cost. It never evicts that slot, so one
// value may exceed the limit alone.
func (p *pool[T]) put(s *slot[T], value *T, cost int64) {
	var victims []*T
	p.mu.Lock()
	p.unlink(s)
	// Chances are counted because hits go on while we look.
	for chances := p.queue.Len(); p.total+cost > p.limit && p.queue.Len() > 0; chances-- {
		oldest := p.queue.Front().Value.(*slot[T])
		if oldest.used.Swap(false) && chances > 0 {
			p.queue.MoveToBack(oldest.place)
			continue
		}
		p.unlink(oldest)
		victims = append(victims, oldest.value.Swap(nil))
	}
	s.value.Store(value)
	s.place, s.cost = p.queue.PushBack(s), cost
	p.total += cost
	p.mu.Unlock()

	for _, victim := range victims {
		p.discard(victim)
	}
}

// drop empties a slot.
func (p *pool[T]) drop(s *slot[T]) {
	p.mu.Lock()
	p.unlink(s)
	value := s.value.Swap(nil)
	p.mu.Unlock()
	p.discard(value)
}

func (p *pool[T]) unlink(s *slot[T]) {
	if s.place != nil {
		p.queue.Remove(s.place)
		p.total -= s.cost
		s.place = nil
	}
}

func (p *pool[T]) discard(value *T) {
	if value != nil && p.evicted != nil {
		p.evicted(value)
	}
}

// A sharedFile stays open until both the cache and its store are done with it,
// so that an eviction neither waits for a system call nor fails one.
type sharedFile struct {
	vfs.File
	users atomic.Int32
}

// acquire reports false if the file has been closed.
func (f *sharedFile) acquire() bool {
	for {
		users := f.users.Load()
		if users == 0 {
			return false
		}
		if f.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
}

func (f *sharedFile) release() {
	if f.users.Add(-1) == 0 {
		// Nothing rests on a close: the checkpoint's sync reports lost writes.
		_ = f.Close()
	}
}
