package mesh

import (
	"maps"
	"sync"
	"sync/atomic"
)

// snapshotMap is read for every message and seldom changed, so readers take no
// lock and writers copy it. The zero value is empty.
type snapshotMap[K comparable, V any] struct {
	mu      sync.Mutex
	current atomic.Pointer[map[K]V]
}

// load returns contents that never change.
func (s *snapshotMap[K, V]) load() map[K]V {
	if current := s.current.Load(); current != nil {
		return *current
	}
	return nil
}

func (s *snapshotMap[K, V]) set(key K, value V) {
	s.edit(func(next map[K]V) { next[key] = value })
}

func (s *snapshotMap[K, V]) remove(key K) {
	s.edit(func(next map[K]V) { delete(next, key) })
}

func (s *snapshotMap[K, V]) edit(change func(map[K]V)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := make(map[K]V)
	maps.Copy(next, s.load())
	change(next)
	s.current.Store(&next)
}
