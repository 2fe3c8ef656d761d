package raftnet_test

import (
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

type nodes struct {
	*meshtest.Network
	t        *testing.T
	networks map[proto.NodeID]*raftnet.Network
}

func newNodes(t *testing.T, ids ...proto.NodeID) *nodes {
	n := &nodes{meshtest.NewNetwork(t), t, map[proto.NodeID]*raftnet.Network{}}
	for _, id := range ids {
		m := n.Add(id)
		n.networks[id] = raftnet.New(m)
		must(t, m.Start())
	}
	n.AwaitLinks()
	return n
}

func (n *nodes) transport(member proto.MemberID, adjust func(*raftnet.Options)) *raftnet.Transport {
	options := raftnet.Options{Cluster: "ours", Group: raftnet.Group{Stream: 7, Epoch: 1}, Member: member}
	if adjust != nil {
		adjust(&options)
	}
	transport := n.networks[member.Node()].Transport(options)
	n.t.Cleanup(func() { must(n.t, transport.Close()) })
	return transport
}

// startRaft runs the real library as a follower that never stands.
func startRaft(t *testing.T, transport *raftnet.Transport, logs raft.LogStore, stable raft.StableStore) (stop func()) {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(transport.LocalAddr()), hclog.NewNullLogger()
	r, err := raft.NewRaft(config, new(raft.MockFSM), logs, stable, raft.NewInmemSnapshotStore(), transport)
	must(t, err)
	stop = sync.OnceFunc(func() { must(t, r.Shutdown().Error()) })
	t.Cleanup(stop)
	return stop
}

// startAppend makes the call in the background.
func startAppend(from *raftnet.Transport, to raft.ServerAddress, request *raft.AppendEntriesRequest) <-chan error {
	done := make(chan error, 1)
	go func() { done <- from.AppendEntries(raft.ServerID(to), to, request, new(raft.AppendEntriesResponse)) }()
	return done
}

// acceptAppend plays the follower for one call.
func acceptAppend(t *testing.T, at *raftnet.Transport) *raft.AppendEntriesRequest {
	t.Helper()
	rpc := receive(t, at.Consumer())
	rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
	return rpc.Command.(*raft.AppendEntriesRequest)
}
