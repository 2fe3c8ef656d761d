package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/store/vfs"
)

func TestNewEpochKeepsNothingOfTheOld(t *testing.T) {
	s := newStore(t)
	check(t, errors.Join(s.SetVote(Vote{Term: 3, VoteTerm: 3, Candidate: "b"}), s.MarkCommitted(4)))
	check(t, s.FoundEpoch(1, 50, raft.Configuration{}, (&state.Snapshot{Applied: 50}).Encode()))
	wantStore(t, s, `log 0-0 vote {3 0 } snapshot "state-50" replay`)
	check(t, errors.Join(s.StoreLogs(entries(51, 52, 4)), s.SetVote(Vote{Term: 4}), saveSnapshot(s, 51, 4)))
	s = reopen(t, s)
	wantStore(t, s, `log 51-52 vote {4 0 } snapshot "state-51" replay`)

	check(t, s.JoinEpoch(2))
	check(t, s.MarkCommitted(52)) // by a map that has yet to be replaced
	s = reopen(t, s)
	if wantStore(t, s, `log 0-0 vote {1 0 } snapshot "" replay`); s.Epoch() != 2 {
		t.Errorf("the epoch is %d", s.Epoch())
	}
	check(t, errors.Join(s.Close(), os.Remove(filepath.Join(s.options.Dir, snapshotFile))))
	if _, err := Open(s.options); !errors.Is(err, vfs.ErrDamaged) {
		t.Errorf("without the file that holds the epoch: %v", err)
	}
}

func TestCrashWhileEnteringAnEpoch(t *testing.T) {
	for done := range 4 {
		s := newStore(t)
		check(t, errors.Join(s.SetVote(Vote{Term: 3, VoteTerm: 3, Candidate: "b"}), s.MarkCommitted(4)))
		steps := []func() error{
			func() error { return (&snapshot{Epoch: 1}).write(s.options) },
			func() error { return s.db.put(keyLast, position{}) },
			func() error { return s.db.compact(1, 5) },
			func() error { return s.db.put(keyCommitted, 0) },
		}
		for _, step := range steps[:done+1] {
			check(t, step())
		}
		wantStore(t, reopen(t, reopen(t, s)), `log 0-0 vote {1 0 } snapshot "" replay`)
	}
}
