package disk

import (
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

// IsMonotonic implements raft.MonotonicLogStore. It has the library clear the
// log after installing a snapshot, instead of leaving a gap in it.
func (s *Store) IsMonotonic() bool { return true }

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	first, _ := s.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, last := s.bounds()
	return last, nil
}

// Last returns the last entry that the log or the snapshot holds, or zeros.
func (s *Store) Last() (index, term uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if end := endOf(s.entries); end.Index > s.snapshot.Index {
		return end.Index, end.Term
	}
	return s.snapshot.Index, s.snapshot.Term
}

// GetLog implements raft.LogStore. It serves the snapshot's index even when the
// log lacks it: a follower that could not match there would be sent a snapshot
// again. That stand-in is never replicated, because the entry before it is missing.
func (s *Store) GetLog(index uint64, into *raft.Log) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch e := s.entry(index); {
	case e != nil:
		*into = *e
	case index != 0 && index == s.snapshot.Index:
		*into = raft.Log{Index: index, Term: s.snapshot.Term, Type: raft.LogNoop}
	default:
		return raft.ErrLogNotFound
	}
	return nil
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	_, last := s.bounds()
	if last == 0 {
		last = s.snapshot.Index
	}
	kept := make([]*raft.Log, len(entries))
	for i, e := range entries {
		if last++; e.Index != last {
			return fmt.Errorf("entry %d does not continue the meta log, which needs %d", e.Index, last)
		}
		kept[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data}
	}
	return s.writeLocked("append to its log",
		func() error { return s.db.append(kept) },
		func() { s.entries = append(s.entries, kept...) })
}

// DeleteRange implements raft.LogStore, for a range at either end of the log.
func (s *Store) DeleteRange(from, to uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	first, last := s.bounds()
	from, to = max(from, first), min(to, last)
	switch {
	case first == 0 || from > to:
		return nil
	case from > first && to < last:
		return fmt.Errorf("removing entries %d to %d would leave a gap in the meta log", from, to)
	}
	persist := func() error { return s.db.compact(from, to) }
	if to == last {
		persist = func() error { return s.db.truncate(from, to, endOf(s.entries[:from-first])) }
	}
	return s.writeLocked("shorten its log", persist,
		func() { s.entries = slices.Delete(s.entries, int(from-first), int(to-first)+1) })
}

// Covers reports whether the snapshot or the log already reaches the committed
// entry with that index and term.
func (s *Store) Covers(index, term uint64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return index <= s.snapshot.Index || s.logHas(index, term)
}

// bounds returns zeros for an empty log. It and the next two need either lock.
func (s *Store) bounds() (first, last uint64) {
	if len(s.entries) == 0 {
		return 0, 0
	}
	return s.entries[0].Index, s.entries[len(s.entries)-1].Index
}

func (s *Store) entry(index uint64) *raft.Log {
	if first, last := s.bounds(); first != 0 && first <= index && index <= last {
		return s.entries[index-first]
	}
	return nil
}

func (s *Store) logHas(index, term uint64) bool {
	e := s.entry(index)
	return e != nil && e.Term == term
}
