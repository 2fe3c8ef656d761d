package raftnet_test

import (
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
)

func TestOnlyTheNamedMemberIsReached(t *testing.T) {
	n := newNodes(t, "a", "b")
	startRaft(t, n.transport("a.1", nil), raft.NewInmemStore(), raft.NewInmemStore())
	for name, c := range map[string]struct {
		adjust func(*raftnet.Options)
		to     raft.ServerAddress
	}{
		"another cluster":     {func(o *raftnet.Options) { o.Cluster = "theirs" }, "a.1"},
		"another stream":      {func(o *raftnet.Options) { o.Group.Stream = 8 }, "a.1"},
		"another epoch":       {func(o *raftnet.Options) { o.Group.Epoch = 2 }, "a.1"},
		"another incarnation": {nil, "a.2"},
	} {
		err := n.transport("b.1", c.adjust).RequestVote("", c.to, &raft.RequestVoteRequest{Term: 9}, new(raft.RequestVoteResponse))
		if err == nil || !strings.Contains(err.Error(), "is not running here") {
			t.Errorf("%s: got %v; want a refusal", name, err)
		}
	}
	// Had any of those got through, term 1 would be too old.
	if !askForVote(t, n.transport("b.1", nil), raft.RequestVoteRequest{Term: 1}) {
		t.Error("the right address was refused")
	}
}

func TestHeartbeatsTakeTheirTurnWithAppends(t *testing.T) {
	n := newNodes(t, "a", "b")
	follower := n.transport("a.1", nil)
	follower.SetHeartbeatHandler(func(raft.RPC) { t.Error("a heartbeat took the fast path") })
	done := startAppend(n.transport("b.1", nil), "a.1", &raft.AppendEntriesRequest{Term: 3})
	if got := acceptAppend(t, follower); got.Term != 3 || string(got.ID) != "b.1" || len(got.Entries) != 0 {
		t.Errorf("the follower got %+v", got)
	}
	must(t, receive(t, done))
}

func TestAnAppendIsCappedInBytesAndCommitsOnlyWhatItCarries(t *testing.T) {
	n := newNodes(t, "a", "b")
	request := &raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 10, PrevLogTerm: 2, LeaderCommitIndex: 14}
	for index := uint64(11); index <= 14; index++ {
		data := []byte(strings.Repeat(string(rune('a'+index)), 3<<19))
		request.Entries = append(request.Entries, &raft.Log{Index: index, Term: 3, Data: data})
	}
	follower := n.transport("a.1", nil)
	done := startAppend(n.transport("b.1", nil), "a.1", request)
	got := acceptAppend(t, follower)
	must(t, receive(t, done))
	if len(got.Entries) != 2 || got.LeaderCommitIndex != 12 {
		t.Errorf("got %d entries and commit %d; want 2 and 12", len(got.Entries), got.LeaderCommitIndex)
	}
	if !reflect.DeepEqual(request.Entries, got.Entries) {
		t.Error("the leader would count entries that the follower never got")
	}
}

func TestAnAppendWaitsForANodeThatIsDown(t *testing.T) {
	n := newNodes(t, "a", "b")
	leader := n.transport("b.1", nil)
	n.Cut("a", "b")
	done := startAppend(leader, "a.1", &raft.AppendEntriesRequest{Term: 3})
	n.Heal("a", "b")
	n.AwaitLinks()
	acceptAppend(t, n.transport("a.1", nil)) // the member comes up after its node does
	must(t, receive(t, done))

	n.Cut("a", "b")
	done = startAppend(leader, "a.1", &raft.AppendEntriesRequest{Term: 3})
	must(t, leader.Close())
	if err := receive(t, done); !errors.Is(err, raft.ErrTransportShutdown) {
		t.Errorf("a parked append ended with %v", err)
	}
}

func TestADeposedLeaderSendsNothing(t *testing.T) {
	n := newNodes(t, "a", "b")
	var term atomic.Uint64
	term.Store(3)
	leader := n.transport("b.1", func(o *raftnet.Options) { o.Term = term.Load })
	n.transport("a.1", func(o *raftnet.Options) {
		o.Intercept = func(raft.RPC, func(raft.RPC) (any, error)) (any, error) {
			if !term.CompareAndSwap(3, 4) {
				t.Error("the append was sent again after its term")
			}
			return nil, errors.New("not now")
		}
	})
	if err := receive(t, startAppend(leader, "a.1", &raft.AppendEntriesRequest{Term: 3})); err == nil {
		t.Error("the append succeeded")
	}
}

func TestAStuckGroupHoldsUpNoOther(t *testing.T) {
	n := newNodes(t, "a", "b")
	n.transport("a.1", nil) // nobody reads its consumer
	stuck, refusals := n.transport("b.1", nil), make(chan error, 100)
	for range cap(refusals) {
		go func() { refusals <- stuck.TimeoutNow("", "a.1", nil, nil) }()
	}
	if err := receive(t, refusals); err == nil || !strings.Contains(err.Error(), "too many RPCs") {
		t.Fatalf("got %v; want a refusal", err)
	}
	other := func(o *raftnet.Options) { o.Group.Stream = 8 }
	follower := n.transport("a.1", other)
	done := startAppend(n.transport("b.1", other), "a.1", &raft.AppendEntriesRequest{Term: 1})
	acceptAppend(t, follower)
	must(t, receive(t, done))
}
