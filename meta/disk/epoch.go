package disk

import (
	"github.com/hashicorp/raft"
)

// Epoch returns the life of the group that the log, the vote and the snapshot belong to.
func (s *Store) Epoch() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.snapshot.Epoch
}

// JoinEpoch drops the log, the vote and the snapshot, as one step, for a newer epoch.
// No Raft instance may be running.
func (s *Store) JoinEpoch(epoch uint64) error { return s.enter(snapshot{Epoch: epoch}) }

// FoundEpoch is JoinEpoch, but leaves a snapshot at index, with a configuration and a state.
func (s *Store) FoundEpoch(epoch, index uint64, config raft.Configuration, state []byte) error {
	return s.enter(snapshot{
		Epoch: epoch, Index: index, Term: s.Vote().Term, ConfigIndex: index, Config: raft.EncodeConfiguration(config), State: state,
	})
}

// enter takes effect with the snapshot file. load then brings the database into line,
// now or after a crash.
func (s *Store) enter(snap snapshot) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.reload("enter a new epoch", func() error { return snap.write(s.options) })
}

// clearDatabase empties a database of an older epoch than the snapshot. The vote
// carries the epoch, so it goes last.
func (s *Store) clearDatabase() error {
	first, last := s.bounds()
	s.entries, s.committed, s.vote = nil, s.snapshot.Index, Vote{Term: max(s.snapshot.Term, 1)}
	if err := s.db.truncate(first, last, position{}); err != nil {
		return err
	}
	if err := s.db.put(keyCommitted, s.committed); err != nil {
		return err
	}
	return s.db.put(keyVote, storedVote{s.vote, s.snapshot.Epoch})
}
