package raftnet_test

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
)

// The member once voted for b. Whichever write the crash follows, a vote that
// was meant for c must not become b's, whose log is too short to deserve it.
func TestACrashWhileVotingNeverHandsTheVoteToAnother(t *testing.T) {
	for writesBeforeCrash := 1; writesBeforeCrash <= 2; writesBeforeCrash++ {
		n := newNodes(t, "a", "b", "c")
		disk := raftnet.Vote{Term: 2, VoteTerm: 2, Candidate: "b.1"}
		logs, writes := raft.NewInmemStore(), 0
		must(t, logs.StoreLog(&raft.Log{Index: 1, Term: 2, Type: raft.LogNoop}))
		stop := startRaft(t, n.transport("a.1", nil), logs, raftnet.NewStableStore(disk, func(v raftnet.Vote) error {
			if writes++; writes > writesBeforeCrash {
				return errors.New("the power is off")
			}
			disk = v
			return nil
		}))
		granted := askForVote(t, n.transport("c.1", nil), raft.RequestVoteRequest{Term: 3, LastLogIndex: 1, LastLogTerm: 2})
		stop()
		if want := writesBeforeCrash == 2; granted != want {
			t.Fatalf("with %d writes, c's vote was granted: %v; want %v", writesBeforeCrash, granted, want)
		}

		startRaft(t, n.transport("a.1", nil), logs, raftnet.NewStableStore(disk, func(raftnet.Vote) error { return nil }))
		if askForVote(t, n.transport("b.1", nil), raft.RequestVoteRequest{Term: 3}) {
			t.Fatalf("after a crash at write %d, the stale candidate got the vote; the disk held %+v", writesBeforeCrash, disk)
		}
	}
}

func askForVote(t *testing.T, from *raftnet.Transport, request raft.RequestVoteRequest) bool {
	t.Helper()
	var response raft.RequestVoteResponse
	must(t, from.RequestVote("a.1", "a.1", &request, &response))
	return response.Granted
}

func TestAnUnchangedTermCostsNoWrite(t *testing.T) {
	stable := raftnet.NewStableStore(raftnet.Vote{Term: 4}, func(raftnet.Vote) error { return errors.New("written") })
	must(t, stable.SetTerm(4))
	if err := stable.SetTerm(5); err == nil || stable.Term() != 4 {
		t.Errorf("a failed write gave error %v and term %d; want an error, and term 4", err, stable.Term())
	}
}
