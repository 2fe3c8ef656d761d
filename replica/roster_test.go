package replica

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func members(letters string) (all []proto.MemberID) {
	for _, letter := range letters {
		all = append(all, proto.MemberID(letter))
	}
	return all
}

func TestTheNextStep(t *testing.T) {
	for name, c := range map[string]struct {
		voters, learners, target string
		dead, stale, lagging     string // stale ones lack the roster
		want                     step
	}{
		"a newcomer learns first":            {voters: "a", target: "abc", want: step{addLearner, "b"}},
		"one that lags is not promoted":      {voters: "abc", learners: "d", target: "abd", lagging: "d"},
		"nor are the others meanwhile":       {voters: "a", learners: "bc", target: "abc", lagging: "c"},
		"one that is level is":               {voters: "abc", learners: "d", target: "abd", want: step{promote, "d"}},
		"not while a voter lacks the roster": {voters: "abc", learners: "d", target: "abd", stale: "b"},
		"nor while a live leaver does":       {voters: "abc", learners: "d", target: "abd", stale: "c"},
		"a dead leaver keeps its vote":       {voters: "abc", target: "abd", dead: "c", stale: "c", want: step{addLearner, "d"}},
		"while its replacement copies":       {voters: "abc", learners: "d", target: "abd", dead: "c", lagging: "d"},
		"but not among an even number":       {voters: "abcd", target: "abde", dead: "c", want: step{removeMember, "c"}},
		"nothing while a stayer is down":     {voters: "abc", learners: "d", target: "abd", dead: "b"},
		"not even a dead leaver's removal":   {voters: "abc", target: "ab", dead: "bc"},
		"a dead leaver goes first":           {voters: "abc", learners: "d", target: "abd", dead: "c", stale: "c", want: step{removeMember, "c"}},
		"a live one goes last":               {voters: "abcd", target: "abd", want: step{removeMember, "c"}},
		"and stays while a stayer is dead":   {voters: "abcd", target: "abd", dead: "d"},
		"a leaving leader hands over":        {voters: "abcd", target: "dbc", want: step{handOver, "d"}},
		"a move is turned back":              {voters: "abc", learners: "d", target: "abc", dead: "d", want: step{removeMember, "d"}},
		"nothing is left to do":              {voters: "abc", target: "cba"},
	} {
		got := roster{members(c.voters), members(c.learners)}.nextStep("a", members(c.target), func(m proto.MemberID) standing {
			in := func(letters string) bool { return strings.Contains(letters, string(m)) }
			return standing{working: !in(c.dead), holdsRoster: !in(c.stale), caughtUp: !in(c.dead + c.lagging)}
		})
		if got != c.want {
			t.Errorf("%s: got %+v; want %+v", name, got, c.want)
		}
	}
}
