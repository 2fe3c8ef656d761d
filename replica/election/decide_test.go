package election

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
)

func follower(lastTerm, lastIndex uint64) Status {
	return Status{Role: Follower, Term: lastTerm, LastTerm: lastTerm, LastIndex: lastIndex}
}

func TestWhoStands(t *testing.T) {
	type group = map[proto.MemberID]Status
	content := Status{Role: Follower, LastTerm: 2, LastIndex: 5, Following: "a"}
	reluctant := Status{Role: Follower, LastTerm: 2, LastIndex: 6, Reluctant: true}
	for name, c := range map[string]struct {
		statuses group
		want     verdict // of b
	}{
		"cut off":                          {group{"b": follower(2, 5)}, wait},
		"the other still has a leader":     {group{"b": follower(2, 5), "c": content}, wait},
		"the other is unfit":               {group{"b": follower(2, 5), "c": {Role: Unfit}}, wait},
		"itself unfit":                     {group{"a": follower(1, 1), "b": {Role: Unfit, LastTerm: 2}, "c": follower(1, 1)}, wait},
		"equal logs, preferred":            {group{"b": follower(2, 5), "c": follower(2, 5)}, stand},
		"equal logs, not preferred":        {group{"a": follower(2, 5), "b": follower(2, 5)}, yield},
		"a longer log beats preference":    {group{"a": follower(2, 4), "b": follower(2, 5)}, stand},
		"a later term beats a longer log":  {group{"b": follower(2, 9), "c": follower(3, 5)}, wait},
		"could win, but another is better": {group{"a": follower(2, 4), "b": follower(2, 5), "c": follower(2, 6)}, yield},
		"another stands already":           {group{"b": follower(2, 5), "c": {Role: Candidate, LastTerm: 2, LastIndex: 5}}, yield},
		"a new stream's chosen leader":     {group{"a": {Role: Absent}, "b": follower(1, 1), "c": follower(1, 1)}, yield},
		"an old stream's absent member":    {group{"a": {Role: Absent}, "b": follower(2, 5), "c": follower(2, 5)}, stand},
		"the best log has damage":          {group{"a": reluctant, "b": follower(2, 5), "c": follower(2, 5)}, stand},
		"only the damaged one can win":     {group{"b": reluctant, "c": follower(2, 5)}, stand},
	} {
		p := poll{self: "b", voters: []proto.MemberID{"a", "b", "c"}, statuses: c.statuses}
		if got := p.decide(); got != c.want {
			t.Errorf("%s: got verdict %d; want %d", name, got, c.want)
		}
	}
}

func TestAMemberWithoutAVoteNeverStands(t *testing.T) {
	p := poll{self: "new", voters: []proto.MemberID{"a"}, statuses: map[proto.MemberID]Status{"a": follower(1, 1), "new": follower(1, 1)}}
	if got := p.decide(); got != wait {
		t.Errorf("got verdict %d", got)
	}
}

func TestExactlyOneOfALeaderlessMajorityStands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		voters := []proto.MemberID{"a", "b", "c", "d", "e"}[:rapid.IntRange(1, 5).Draw(t, "voters")]
		up := rapid.Permutation(voters).Draw(t, "order")[:rapid.IntRange(len(voters)/2+1, len(voters)).Draw(t, "up")]
		statuses := map[proto.MemberID]Status{}
		for _, m := range up {
			s := follower(rapid.Uint64Range(1, 2).Draw(t, "term"), rapid.Uint64Range(1, 3).Draw(t, "index"))
			s.Reluctant = rapid.Bool().Draw(t, "reluctant")
			statuses[m] = s
		}
		var standing []proto.MemberID
		for _, m := range up {
			if p := (poll{self: m, voters: voters, statuses: statuses}); p.decide() == stand {
				standing = append(standing, m)
			}
		}
		if len(standing) != 1 {
			t.Fatalf("%v stand", standing)
		}
	})
}
