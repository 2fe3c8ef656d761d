package replica

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"
)

// borrowedFirstIndex is a log in memory that asks a replica for its first index.
type borrowedFirstIndex struct {
	*raft.InmemStore
	lender         logStore
	calls, returns atomic.Int32
}

func (s *borrowedFirstIndex) FirstIndex() (uint64, error) {
	s.calls.Add(1)
	first, err := s.lender.FirstIndex()
	s.returns.Add(1)
	return first, err
}

// This fails if a release of the library renames that goroutine, or has a leader ask from elsewhere.
func TestFirstIndexEndsOnlyTheLibrarysMetrics(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	log := &borrowedFirstIndex{InmemStore: raft.NewInmemStore(), lender: logStore{c.replica("a")}}
	synctest.Test(t, func(t *testing.T) {
		config, snapshots := raftConfig("a", zerolog.Nop()), raft.NewDiscardSnapshotStore()
		address, transport := raft.NewInmemTransport("a")
		alone := raft.Configuration{Servers: []raft.Server{{ID: "a", Address: address}}}
		if err := raft.BootstrapCluster(config, log, log, snapshots, transport, alone); err != nil {
			t.Fatal(err)
		}
		node, err := raft.NewRaft(config, new(raft.MockFSM), log, log, snapshots, transport)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = node.Shutdown().Error() }()
		<-node.LeaderCh()
		time.Sleep(time.Minute)
	})
	if calls, returns := log.calls.Load(), log.returns.Load(); calls != 1 || returns != 0 {
		t.Errorf("a minute of leading made %d calls, of which %d returned; want one that does not", calls, returns)
	}

	var first uint64
	done := make(chan struct{})
	go func() {
		defer close(done)
		first, _ = log.FirstIndex()
	}()
	if <-done; first != 1 {
		t.Errorf("another caller got %d, want 1", first)
	}
}
