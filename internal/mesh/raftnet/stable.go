package raftnet

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// The keys that the library uses.
const (
	keyTerm      = "CurrentTerm"
	keyVoteTerm  = "LastVoteTerm"
	keyCandidate = "LastVoteCand"
)

// Vote is all that a member must remember about elections.
type Vote struct {
	Term      uint64
	VoteTerm  uint64
	Candidate string
}

// StableStore is a raft.StableStore that saves a vote in one write. The library
// stores the vote's term and then its candidate; a crash between the two would
// turn an old vote into a new one, for a node whose log nobody checked.
type StableStore struct {
	save func(Vote) error
	term atomic.Uint64 // readable while a save is stalled

	mu       sync.Mutex
	saved    Vote
	voteTerm uint64 // waits for its candidate
}

// NewStableStore continues from a saved vote. save must be atomic and durable.
func NewStableStore(saved Vote, save func(Vote) error) *StableStore {
	s := &StableStore{save: save, saved: saved}
	s.term.Store(saved.Term)
	return s
}

// Term returns the current term. It never blocks.
func (s *StableStore) Term() uint64 { return s.term.Load() }

// SetTerm saves the current term. Only the library may call it while an instance runs.
func (s *StableStore) SetTerm(term uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store(Vote{Term: term, VoteTerm: s.saved.VoteTerm, Candidate: s.saved.Candidate})
}

// SetUint64 implements raft.StableStore.
func (s *StableStore) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case keyTerm:
		return s.SetTerm(value)
	case keyVoteTerm:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.voteTerm = value
		return nil
	}
	return unknownKey(key)
}

// Set implements raft.StableStore.
func (s *StableStore) Set(key, value []byte) error {
	if string(key) != keyCandidate {
		return unknownKey(key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store(Vote{Term: s.saved.Term, VoteTerm: s.voteTerm, Candidate: string(value)})
}

func (s *StableStore) store(v Vote) error {
	if v == s.saved {
		return nil
	}
	if err := s.save(v); err != nil {
		return err
	}
	s.saved = v
	s.term.Store(v.Term)
	return nil
}

// GetUint64 implements raft.StableStore.
func (s *StableStore) GetUint64(key []byte) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch string(key) {
	case keyTerm:
		return s.saved.Term, nil
	case keyVoteTerm:
		return s.saved.VoteTerm, nil
	}
	return 0, unknownKey(key)
}

// Get implements raft.StableStore.
func (s *StableStore) Get(key []byte) ([]byte, error) {
	if string(key) != keyCandidate {
		return nil, unknownKey(key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saved.Candidate == "" {
		return nil, nil
	}
	return []byte(s.saved.Candidate), nil
}

func unknownKey(key []byte) error { return fmt.Errorf("unknown stable store key %q", key) }
