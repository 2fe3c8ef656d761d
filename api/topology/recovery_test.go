package topology_test

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/api/topology/topologytest"
	"github.com/flotillamq/flotilla/proto"
)

func TestCheckRecovery(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, stream string
		survivor      proto.NodeID
		force         bool
		refusal       string
	}{
		"the last one up":            {"a b! c!", "3 a5 b c", "a", false, ""},
		"an only copy's lost log":    {"a", "1 a/5", "a", false, ""},
		"two lost logs":              {"a b c", "3 a5 b/5 c/", "a", false, ""},
		"a renewal left unfinished":  {"a b! c", "3 a5 b c&2", "a", false, ""},
		"a joiner":                   {"a b!", "1 a+5 b-", "a", false, ""},
		"damage with no source":      {"a", "1 a!%5", "a", false, ""},
		"a quorum":                   {"a b c!", "3 a5 b5 c", "a", true, "needs no recovery"},
		"a leader":                   {"a b! c!", "3 a*5 b c", "a", true, "needs no recovery"},
		"a stalled disk":             {"a b# c!", "3 a5 b5 c", "a", true, "can regain"},
		"damage that a peer can fix": {"a b c!", "3 a5 b!% c", "a", true, "can regain"},
		"no survivor given": {"a b c d! e!^", "5 a3 b/5 c? d e", "", true, "the best is b: a reaches entry 3 of term 1; " +
			"b reaches entry 5 of term 1, and has lost its log; c has no replica; d is offline; e was wiped or replaced"},
		"equal logs":           {"a b c!", "3 a%5 b/5 c", "", false, "the best is b"},
		"an empty survivor":    {"a", "1 a/0", "", false, "a would give an empty stream"},
		"nothing left":         {"a b!", "1 b", "a", true, "no reachable replica"},
		"an offline survivor":  {"a b! c!", "3 a5 b c", "b", true, "but can from a"},
		"a better log":         {"a b c!", "3 a3 b/5 c", "a", false, "better log on b"},
		"a better log, forced": {"a b c!", "3 a3 b/5 c", "a", true, ""},
	} {
		c := topologytest.Cluster(test.nodes, test.stream)
		wantRefusal(t, name, c.CheckRecovery(c.Streams[0], test.survivor, test.force), test.refusal)
	}
}

func TestARecoveryWeighsEveryNode(t *testing.T) {
	c := topologytest.Cluster("a b c! d! e! f", "5 a5 b5 c d e")
	a := c.Streams[0]
	c.Node("f").Reports[a.ID] = proto.ReplicaReport{Recoverable: true, LastTerm: 2, LastIndex: 1}
	wantRefusal(t, "a later term, off the map", c.CheckRecovery(a, "a", false), "better log on f")
	wantRefusal(t, "from off the map", c.CheckRecovery(a, "f", false), "")
	c.Nodes[1].Reports = nil
	wantRefusal(t, "a silent holder", c.CheckRecovery(a, "f", false), "may have a better log on b")
}

func wantRefusal(t *testing.T, name string, err error, refusal string) {
	t.Helper()
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		t.Errorf("%s: got %v, want %q", name, err, refusal)
	}
}
