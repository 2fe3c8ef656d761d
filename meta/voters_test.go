package meta

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

func TestNextStep(t *testing.T) {
	members := func(letters string) (ids []proto.MemberID) {
		for _, letter := range letters {
			ids = append(ids, proto.MemberID(letter))
		}
		return ids
	}
	tests := []struct {
		name                             string
		peers, voting, nonVoting, behind string // a letter for each node
		want                             step
	}{
		{"a newcomer starts without a vote", "ab", "a", "", "", step{addNonVoter, "b"}},
		{"even while a voter is down", "abcd", "abc", "", "c", step{addNonVoter, "d"}},
		{"two nodes keep one voter", "ab", "a", "b", "", step{}},
		{"three get three", "abc", "a", "bc", "", step{promote, "b"}},
		{"but not while the third is behind", "abc", "a", "bc", "c", step{}},
		{"two voters are completed", "abc", "ab", "c", "", step{promote, "c"}},
		{"once both hold the configuration", "abc", "ab", "c", "b", step{}},
		{"four nodes keep three voters", "abcd", "abc", "d", "", step{}},
		{"five get five", "abcde", "abc", "de", "", step{promote, "d"}},
		{"a laggard is passed over", "abcdef", "abc", "def", "d", step{promote, "e"}},
		{"five is the most", "abcdefg", "abcde", "fg", "", step{}},
		{"a removed voter goes first", "abd", "abc", "d", "c", step{removeMember, "c"}},
		{"unless one that remains is behind", "abd", "abc", "d", "bc", step{}},
	}
	for _, test := range tests {
		var peers []state.Peer
		for _, m := range members(test.peers) {
			peers = append(peers, state.Peer{Member: m})
		}
		v := state.Voters{Voting: members(test.voting), NonVoting: members(test.nonVoting)}
		current := func(node proto.NodeID) bool { return !strings.Contains(test.behind, string(node)) }
		if got := nextStep(peers, v, current); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}
