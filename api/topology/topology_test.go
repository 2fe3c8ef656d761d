package topology_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/api/topology/topologytest"
	"github.com/flotillamq/flotilla/proto"
)

// outcome is a refusal's code, or else the target.
func outcome(target []proto.NodeID, err error) string {
	if err != nil {
		return string(proto.CodeOf(err))
	}
	return topologytest.Letters(target)
}

func TestCheckMove(t *testing.T) {
	for name, test := range map[string]struct{ nodes, stream, target, want string }{
		"one replica":                 {"a b c d", "3 a* b c", "abd", "abd"},
		"all replicas":                {"a b c d e f", "3 a* b c", "def", "def"},
		"the only copy":               {"a b", "1 a*", "b", "b"},
		"off a dead node":             {"a b c! d", "3 a* b c", "abd", "abd"},
		"keeping a draining node":     {"a b~ c d", "3 a* b c", "abd", "abd"},
		"too few":                     {"a b c d", "3 a* b c", "ab", "bad_request"},
		"a node twice":                {"a b c d", "3 a* b c", "add", "bad_request"},
		"to an offline node":          {"a b c d!", "3 a* b c", "abd", "no_placement"},
		"to a draining node":          {"a b c d~", "3 a* b c", "abd", "no_placement"},
		"an only copy that is down":   {"a b!", "1 b", "a", "unsafe"},
		"without a quorum":            {"a b! c! d e", "3 a* b c", "ade", "unsafe"},
		"stopped replicas don't vote": {"a b c! d e", "3 a* b! c", "ade", "unsafe"},
		"lost replicas don't vote":    {"a b c! d e", "3 a b/ c", "ade", "unsafe"},
		"nor do renewed ones":         {"a b c! d e f", "5 a b c d& e&", "abdef", "unsafe"},
		"keeping a dead replica":      {"a b! c d", "3 a* b c", "abd", "unsafe"},
		"turning back":                {"a b c d", "3 a* b d+ c-", "abc", "abc"},
		"turning an only copy back":   {"a b!", "1 b+ a-*", "a", "a"},
		"back to a dead node":         {"a b c! d", "3 a* b d+ c-", "abc", "unsafe"},
		"round a dead joiner":         {"a b c d! e", "3 a* b d+ c-", "abe", "abe"},
		"round a dead member":         {"a b! c d e", "3 a* b d+ c-", "ade", "ade"},
		"round two dead joiners":      {"a b! c! d", "1 c+ a-* b-", "d", "d"},
		"instead of a live joiner":    {"a b c d e", "3 a* b d+ c-", "abe", "conflict"},
		"a second move":               {"a b c d e", "3 a* b d+ c-", "ade", "conflict"},
		"swapping a leaver in":        {"a b c d", "3 a* b d+ c-", "acd", "conflict"},
	} {
		c, target := topologytest.Cluster(test.nodes, test.stream), topologytest.IDs(test.target)
		err := c.CheckMove(c.Streams[0], target)
		if got := outcome(target, err); got != test.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, test.want)
		}
		if err != nil && !strings.Contains(err.Error(), "S1") {
			t.Errorf("%s: %q does not name the stream", name, err)
		}
	}
}

func TestReplace(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, stream string
		node, with    proto.NodeID
		want          string
	}{
		"with any":               {"a b c d", "3 a* b c", "b", "", "acd"},
		"with one":               {"a b c d e", "3 a* b c", "a", "e", "bce"},
		"only the one named":     {"a b~ c d", "3 a* b c", "c", "", "abd"},
		"in a short stream":      {"a b c", "3 a* b", "b", "", "ac"},
		"a stopped replica":      {"a b c d", "3 a* b c!", "c", "", "abd"},
		"a dead joiner":          {"a b! c~ d", "1 b+ c-*", "b", "d", "d"},
		"no spare":               {"a b c", "3 a* b c", "b", "", "no_placement"},
		"not a member":           {"a b c d", "3 a* b c", "d", "", "bad_request"},
		"with a member":          {"a b c d", "3 a* b c", "a", "b", "bad_request"},
		"while another is down":  {"a b c! d", "3 a* b c", "b", "", "unsafe"},
		"an only copy that died": {"a b!", "1 b", "b", "", "unsafe"},
	} {
		c := topologytest.Cluster(test.nodes, test.stream)
		target, err := c.Replace(c.Streams[0], test.node, test.with)
		if got := outcome(target, err); got != test.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, test.want)
		}
	}
}

func TestPlanRemoval(t *testing.T) {
	for name, test := range map[string]struct{ nodes, stream, shrinksTo, refusal string }{
		"with a spare":             {"a b c d", "3 a* b c", "", ""},
		"an only copy that moves":  {"a b c", "1 c*", "", ""},
		"offline, with a spare":    {"a b c! d", "3 a* b c", "", ""},
		"offline, with no spare":   {"a b c!", "3 a* b c", "ab", ""},
		"an offline leaver":        {"a b c! d", "3 a* b d+ c-", "", ""},
		"an offline joiner":        {"a~ b~ c!", "1 c+ a-*", "a", ""},
		"two dead, both draining":  {"a b c! d e!~", "5 a* b c d e", "abd", ""},
		"two dead":                 {"a b c! d e!", "5 a* b c d e", "", "drain it too"},
		"online, with no spare":    {"a b c", "3 a* b c", "", `"S1"`},
		"an only copy that's down": {"a b c!", "1 c", "", `the only copy of stream "S1"`},
		"a stream without quorum":  {"a b c! d! e", "3 a c d", "", `stream "S1" has no quorum`},
		"while a peer is down":     {"a b c d! e", "3 a* c d", "", "on d, which is down"},
		"the meta quorum":          {"a b! c", "1 a*", "", "the meta group would lose its quorum"},
		"the last node":            {"c", "1 c*", "", "no other node is online"},
	} {
		shrink, err := topologytest.Cluster(test.nodes, test.stream).PlanRemoval("c")
		got := ""
		for _, change := range shrink {
			got += topologytest.Letters(change.Nodes)
		}
		refused := proto.CodeOf(err) == proto.CodeUnsafe && strings.Contains(err.Error(), test.refusal)
		if got != test.shrinksTo || test.refusal == "" && err != nil || test.refusal != "" && !refused {
			t.Errorf("%s: got %q and %v, want %q and %q", name, got, err, test.shrinksTo, test.refusal)
		}
	}
}

func TestOpening(t *testing.T) {
	for stream, want := range map[string]bool{"3 a* b c": false, "3 a* b! c": false, "3 a* b? c": true, "1 a+ b-?": false} {
		if got := topologytest.Cluster("a b c!", stream).Opening(); got != want {
			t.Errorf("%s: got %v", stream, got)
		}
	}
}

func TestStatusSaysWhyReplicasStay(t *testing.T) {
	c := topologytest.Cluster("a b c~", "3 a b c*", "1 c*", "1 a+ c-*")
	status := c.Status(proto.NodeInfo{ID: "c", Draining: true})
	if status.Leaders != 3 || len(status.Stuck) != 1 || !strings.Contains(status.Stuck[0], "S1") {
		t.Errorf("got %+v", status)
	}
}

func TestTotalsCountEachStreamOnce(t *testing.T) {
	c := topologytest.Cluster("a b c", "3 a b* c", "3 a b c")
	for i, n := range c.Nodes {
		for id, report := range n.Reports {
			report.Messages = []uint64{1, 10, 100}[i]
			n.Reports[id] = report
		}
	}
	if got := c.Totals(); got.Streams != 2 || got.Messages != 110 {
		t.Errorf("got %+v, want the leader's 10 messages and the fullest replica's 100", got)
	}
}

func TestPlanRebalance(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, stream            string
		streams, replicas, leads int
	}{
		"skewed leaders":    {"a b c", "3 a* b c", 6, 0, 4},
		"a new node":        {"a b", "1 a*", 4, 2, 0},
		"a draining node":   {"a b~", "1 a*", 4, 0, 0},
		"a stopped replica": {"a b c d", "3 a* b c!", 2, 0, 1},
		"moves under way":   {"a b c", "1 b+ a-*", 4, 0, 0},
	} {
		replicas, leaders := topologytest.Cluster(test.nodes, slices.Repeat([]string{test.stream}, test.streams)...).PlanRebalance()
		if len(replicas) != test.replicas || len(leaders) != test.leads {
			t.Errorf("%s: got %v and %v, want %d and %d moves", name, replicas, leaders, test.replicas, test.leads)
		}
	}
}

func TestRebalanceFillsADoubledCluster(t *testing.T) {
	c := topologytest.Cluster("a b c d e f", slices.Repeat([]string{"3 a* b c"}, 4)...)
	held := map[proto.NodeID]int{"a": 4, "b": 4, "c": 4}
	replicas, _ := c.PlanRebalance()
	for _, m := range replicas {
		held[m.From]--
		held[m.To]++
	}
	if uneven := topology.Where(c.Nodes, func(n topology.Node) bool { return held[n.ID] != 2 }); len(uneven) > 0 || len(replicas) != 6 {
		t.Errorf("%d moves leave %v", len(replicas), held)
	}
}
