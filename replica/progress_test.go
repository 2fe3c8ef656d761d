package replica

import (
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/proto"
)

func TestWhoIsOutrun(t *testing.T) {
	links := meshtest.NewNetwork(t).Add("a")
	// a leads. A reply is a member and the last entry that it has, and then ! if it is outrun.
	for name, c := range map[string]struct {
		voters, learners string
		replies          []string
	}{
		"one of two":               {"ab", "", []string{"b1", "b2"}},
		"the slower of three":      {"abc", "", []string{"b1", "c1!", "c2", "b2!"}},
		"one that overtakes":       {"abc", "", []string{"b1", "c2", "b3", "b5", "c4!"}},
		"one with nothing new":     {"abc", "", []string{"b1", "c1!", "c1", "c0", "b1"}},
		"the slowest of four":      {"abcd", "", []string{"b1", "c1", "d1!"}},
		"the two slowest of five":  {"abcde", "", []string{"b1", "c1", "d1!", "e1!", "e3", "d2", "c3", "b2!"}},
		"no learner":               {"abc", "x", []string{"b1", "c1!", "x1"}},
		"nobody behind a learner":  {"abc", "xy", []string{"x1", "y1", "b1", "c1!"}},
		"nobody behind a stranger": {"abc", "", []string{"z1", "b1", "z1"}},
	} {
		var p progress
		p.reset()
		p.track(links, roster{members(c.voters), members(c.learners)})
		for i, reply := range c.replies {
			if outrun := p.reached(proto.MemberID(reply[:1]), uint64(reply[1]-'0')); outrun != (reply[2:] == "!") {
				t.Errorf("%s: after %v, outrun is %v", name, c.replies[:i+1], outrun)
			}
		}
	}
}

func TestAPromotionRaisesTheMajorityThatOutruns(t *testing.T) {
	links := meshtest.NewNetwork(t).Add("a")
	var p progress
	p.reset()
	p.track(links, roster{members("abc"), members("d")})
	p.reached("b", 1)
	p.track(links, roster{voters: members("abcd")})
	if p.reached("c", 1) || !p.reached("d", 1) {
		t.Error("of four voters, only the last is to be outrun")
	}
}
