package meta

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

func addPeer(node string) state.Entry {
	return state.Entry{AddPeer: &state.AddPeer{Member: proto.MemberID(node + ".meta"), Name: node}}
}

func createOn(node proto.NodeID, name string) state.Entry {
	return state.Entry{Request: "create " + name, CreateStream: &state.CreateStream{
		Tenant: tenant, Config: streamConfig(name, 1), Members: []proto.MemberID{proto.NewMemberID(node)},
	}}
}

func logEntry(index, term uint64, e state.Entry) *raft.Log {
	return &raft.Log{Index: index, Term: term, Type: raft.LogCommand, Data: e.Encode()}
}

// feed applies entries from an index on, as the library would.
func feed(m *machine, index uint64, entries ...state.Entry) {
	for i, e := range entries {
		m.Apply(logEntry(index+uint64(i), 0, e))
	}
}

func TestSnapshotWaitsForTheReplay(t *testing.T) {
	m := newMachine(0, func(bool) {}, func(err error) { t.Error(err) })
	feed(m, 1, addPeer("a"), createOn("a", "s"))
	m.StoreConfiguration(3, raft.Configuration{})

	m.rewind()
	feed(m, 1, addPeer("a"), createOn("a", "s"))
	if _, err := m.Snapshot(); !errors.Is(err, errReplaying) || m.applied() != 3 {
		t.Fatalf("the state is at %d, and a snapshot labelled 2 gave %v", m.applied(), err)
	}
	m.StoreConfiguration(3, raft.Configuration{})
	_, err := m.Snapshot()
	check(t, err)
}

func TestNothingIsAppliedPastAnUnknownEntry(t *testing.T) {
	var failure error
	m := newMachine(0, func(bool) {}, func(err error) { failure = err })
	m.Apply(&raft.Log{Index: 1, Type: raft.LogCommand, Data: proto.Encode(map[int]int{1: proto.SemanticsVersion + 1})})
	feed(m, 2, addPeer("a"))
	if _, err := m.Snapshot(); err == nil || m.applied() != 0 || !errors.Is(failure, proto.ErrNewerFormat) {
		t.Errorf("applied %d; the snapshot gave %v, and the member got %v", m.applied(), err, failure)
	}
}

func TestOutcomeArrivesInASnapshot(t *testing.T) {
	leader := newMachine(0, func(bool) {}, func(err error) { t.Error(err) })
	create := createOn("a", "s")
	feed(leader, 1, addPeer("a"), create)

	follower := newMachine(0, func(bool) {}, func(err error) { t.Error(err) })
	w, stop := follower.watch(create.Request)
	check(t, follower.Restore(io.NopCloser(bytes.NewReader(leader.state.Snapshot().Encode()))))
	if !closed(w.done) || w.outcome.Assignment.ID != 2 {
		t.Errorf("the outcome is %+v", w.outcome)
	}
	if stop(); len(follower.watches) != 0 {
		t.Error("the watch is still registered")
	}
}
