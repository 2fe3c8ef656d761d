package state

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func supersede(member proto.MemberID, name string, old proto.NodeID) Entry {
	return Entry{AddPeer: &AddPeer{Member: member, Name: name, Supersedes: old}}
}

func TestNewMemberReplacesItsNodesOld(t *testing.T) {
	s := threePeers()
	s.Configure(Voters{Index: 4, Voting: []proto.MemberID{"a.meta", "b.meta", "c.meta"}})
	mustApply(t, s, Entry{AddPeer: &AddPeer{Member: "a.new", Name: "a"}})
	// A member that the map has yet to hear of may be the newest of all.
	if !s.Replaced("a.meta") || s.Replaced("a.new") || s.Replaced("a.newer") || s.Replaced("b.meta") || len(s.Peers()) != 3 {
		t.Errorf("peers: %v", s.Peers())
	}
}

func TestSupersededPeerNeverGetsItsNameBack(t *testing.T) {
	s := threePeers()
	mustApply(t, s, supersede("3fa2c0.1", "a", "a"))
	mustApply(t, s, supersede("3fa2c1.1", "a", "3fa2c0"))
	mustApply(t, s, supersede("d.1", "a", "3fa2c1"))
	mustApply(t, s, supersede("a.new", "a", "d"))
	for name, want := range map[string]proto.NodeID{"a": "d", "a-old-a": "a", "a-old-3fa2": "3fa2c0", "a-old-3fa2x": "3fa2c1"} {
		if node := s.NodeNamed(name); node != want || s.Draining(node) != (name != "a") || s.peers[node].Superseded != (name != "a") {
			t.Errorf("%s is %+v", name, s.peers[node])
		}
	}
	if !s.Has(AddPeer{Member: "a.new", Name: "a"}) {
		t.Error("the old node would ask for its name for ever")
	}
}

func TestAliasIsAValidName(t *testing.T) {
	for _, name := range []string{strings.Repeat("é", proto.MaxNameBytes/2), "x" + strings.Repeat("é", proto.MaxNameBytes/2-1)} {
		if alias := New().alias(name, "3fa2c0"); !proto.ValidName(alias) {
			t.Errorf("got %q", alias)
		}
	}
}
