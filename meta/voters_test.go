package meta

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

func members(letters string) (ids []proto.MemberID) {
	for _, letter := range letters {
		ids = append(ids, proto.MemberID(letter))
	}
	return ids
}

func memberSet(letters string) map[proto.MemberID]bool {
	set := map[proto.MemberID]bool{}
	for _, m := range members(letters) {
		set[m] = true
	}
	return set
}

// Each node is a letter, and the first voter leads.
func TestVotersReachTheirTarget(t *testing.T) {
	tests := []struct {
		name, peers, voting, nonVoting string
		behind, down, lost, draining   string
		want                           string
	}{
		{name: "two nodes keep one voter", peers: "ab", voting: "a", want: "add b"},
		{name: "a newcomer is added while a voter is down", peers: "abcd", voting: "abc", down: "c", want: "add d"},
		{name: "three get three", peers: "abc", voting: "a", nonVoting: "bc", want: "promote b, promote c"},
		{name: "but not while the third is behind", peers: "abc", voting: "a", nonVoting: "bc", behind: "c"},
		{name: "or down", peers: "abc", voting: "a", nonVoting: "bc", down: "c"},
		{name: "two voters are completed", peers: "abc", voting: "ab", nonVoting: "c", want: "promote c"},
		{name: "once both hold the configuration", peers: "abc", voting: "ab", nonVoting: "c", behind: "b"},
		{name: "four nodes keep three voters", peers: "abcd", voting: "bcd", nonVoting: "a"},
		{name: "five get five", peers: "abcde", voting: "abc", nonVoting: "de", want: "promote d, promote e"},
		{name: "a node that is down is passed over", peers: "abcdef", voting: "abc", nonVoting: "def", down: "d", want: "promote e, promote f"},
		{name: "a laggard is passed over", peers: "abcdef", voting: "abc", nonVoting: "def", behind: "d", want: "promote e, promote f"},
		{name: "five is the most", peers: "abcdefg", voting: "abcde", nonVoting: "fg"},
		{name: "a dead voter goes first", peers: "abd", voting: "abc", nonVoting: "d", down: "c", want: "remove c, promote d"},
		{name: "unless one that remains is behind", peers: "abd", voting: "abc", nonVoting: "d", down: "c", behind: "b"},
		{name: "a live voter goes after its heir has come", peers: "abd", voting: "abc", nonVoting: "d", want: "promote d, remove c"},
		{name: "a removed non-voter waits for nobody", peers: "abc", voting: "abc", nonVoting: "d", down: "c", want: "remove d"},
		{name: "five become three", peers: "abcd", voting: "abcde", want: "remove e, demote d"},
		{name: "a slow heir costs no further vote", peers: "abd", voting: "abc", nonVoting: "d", behind: "d", want: "remove c"},
		{name: "three become one", peers: "ab", voting: "abc", down: "c", want: "remove c, demote b"},
		{name: "a dead voter holds up no removal", peers: "abcef", voting: "abcde", nonVoting: "f", down: "e", want: "demote e, remove d"},
		{name: "the leader goes last", peers: "bcd", voting: "abc", nonVoting: "d", want: "promote d, hand over b, remove a"},
		{name: "the only voter can go", peers: "b", voting: "a", nonVoting: "b", want: "promote b, hand over b, remove a"},
		{name: "but not without an heir", peers: "b", voting: "a", nonVoting: "b", down: "b"},
		{name: "a replaced member gives way to its successor", peers: "abd", voting: "abc", down: "c", want: "add d, remove c, promote d"},
		{name: "a restart moves no vote", peers: "abcd", voting: "abc", nonVoting: "d", down: "c"},
		{name: "a long absence does", peers: "abcd", voting: "abc", nonVoting: "d", lost: "c", want: "demote c, promote d"},
		{name: "if there is a spare", peers: "abc", voting: "abc", lost: "c"},
		{name: "a draining voter gives way", peers: "abcd", voting: "abc", nonVoting: "d", draining: "b", want: "promote d, demote b"},
		{name: "but not to nobody", peers: "abc", voting: "abc", draining: "ab"},
	}
	for _, test := range tests {
		among := func(letters string) map[proto.NodeID]bool {
			set := map[proto.NodeID]bool{}
			for _, m := range members(letters) {
				set[m.Node()] = true
			}
			return set
		}
		r := roster{
			Voters: state.Voters{Voting: members(test.voting), NonVoting: members(test.nonVoting)},
			leader: proto.MemberID(test.voting[:1]), peers: members(test.peers),
			draining: among(test.draining), lost: memberSet(test.lost), healthy: memberSet("abcdefg"),
		}
		for _, m := range members(cmp.Or(test.down, test.lost)) {
			r.healthy[m] = false
		}
		current := func(m proto.MemberID) bool { return r.healthy[m] && !among(test.behind)[m.Node()] }
		var steps []string
		for s := r.nextStep(current); s != (step{}) && len(steps) < 10; s = r.nextStep(current) {
			steps = append(steps, string(s.action)+" "+string(s.member))
			r.carryOut(s)
		}
		if got := strings.Join(steps, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func (r *roster) carryOut(s step) {
	if s.action == handOver {
		r.leader = s.member
		return
	}
	concerned := func(m proto.MemberID) bool { return m == s.member }
	r.Voting, r.NonVoting = slices.DeleteFunc(r.Voting, concerned), slices.DeleteFunc(r.NonVoting, concerned)
	if s.action == promote {
		r.Voting = append(r.Voting, s.member)
	} else if s.action != removeMember {
		r.NonVoting = append(r.NonVoting, s.member)
	}
}
