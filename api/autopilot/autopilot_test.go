package autopilot

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/api/topology/topologytest"
)

const rebuildAfter = time.Hour

var start = time.Unix(1e9, 0)

// round is what the gateway does with a snapshot, with the plan spelled out.
func round(p *Pilot, c *topology.Cluster, after time.Duration) string {
	now := start.Add(after)
	p.Observe(c, now)
	if !p.HasWork(c, now) {
		return "idle"
	}
	plan := p.Decide(c, now)
	var words []string
	if plan.MetaLeader != "" {
		words = append(words, "meta>"+string(plan.MetaLeader))
	}
	for _, s := range plan.StepDowns {
		words = append(words, fmt.Sprintf("%s>%s", s.Stream.Config.Name, s.To))
	}
	for _, change := range plan.Changes {
		words = append(words, change.Stream.Config.Name+"="+topologytest.Letters(change.Nodes))
	}
	for _, node := range plan.Removals {
		words = append(words, "-"+string(node))
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestDecisions(t *testing.T) {
	const soon, late = rebuildAfter - time.Second, rebuildAfter
	for name, test := range map[string]struct {
		nodes, streams string
		after          time.Duration
		want           string
	}{
		"a sound cluster":              {"a b c d", "3 a* b c,3 a* b c", late, "idle"},
		"an empty draining node":       {"a b c d~", "3 a* b c", late, "idle"},
		"drain":                        {"a b c~ d", "3 a b c*", 0, "S1>a S1=abd"},
		"drain with no spare":          {"a b c~", "3 a b c*,3 a b c*", 0, "S1>a S2>b"},
		"drain the meta leader":        {"a~ b! c", "1 c*", 0, "meta>c"},
		"drain only copies":            {"a b c~", "1 c*,1 c*", 0, "S1=a S2=b"},
		"drain two with one spare":     {"a b~ c~ d", "3 a* b c", 0, "S1=acd"},
		"drain while a peer is down":   {"a b! c~ d", "3 a* b c", 0, ""},
		"drain a joiner later":         {"a b c d~ e", "3 a* b d+ c-", 0, ""},
		"offline for a while":          {"a b c! d", "3 a* b c", soon, "idle"},
		"offline for too long":         {"a b c! d", "3 a* b c", late, "S1=abd"},
		"a failed disk":                {"a b c# d", "3 a* b c", late, "S1=abd"},
		"dead before draining":         {"a b~ c! d", "3 a* b c", late, "S1=abd"},
		"no spare":                     {"a b c!", "3 a* b c", late, ""},
		"an only copy":                 {"a b c!", "1 c", late, ""},
		"no quorum":                    {"a b c! d! e", "3 a c d", late, ""},
		"a dead joiner":                {"a b c~ d! e", "3 a* b d+ c-", late, "S1=abe"},
		"superseded":                   {"a b c!^ d", "3 a* b c", 0, "S1=abd"},
		"two superseded":               {"a b c d!^ e!^ f g", "5 a* b c d e", 0, "S1=abcfg"},
		"superseded during a move":     {"a b!^ c~ d e", "3 a* b d+ c-", 0, "S1=ade"},
		"superseded beside a renewal":  {"a b c d e!^ f", "5 a* b c d& e", 0, "S1=abcdf"},
		"superseded and leaving":       {"a b c!^ d", "3 a* b d+ c-", 0, ""},
		"superseded with an only copy": {"a b c!^ d", "1 c", 0, ""},
		"superseded and empty":         {"a b c!^ d", "3 a* b d", 0, "-c"},
		"superseded but leading":       {"a^ b c", "1 b*", 0, "meta>b"},
		"a renewal goes first":         {"a b~ c d", "3 a* b c/", 0, ""},
		"a lost replica is drained":    {"a b c~ d", "3 a* b c/", 0, "S1=abd"},
		"a stopped joiner is drained":  {"a b c~ d~ e", "3 a* b d+! c-", 0, "S1=abe"},
		"no top up before a recovery":  {"a b c", "3 a/", 0, ""},
		"top up":                       {"a b c", "3 a* b", 0, "S1=abc"},
		"top up in part":               {"a b c d", "5 a* b c", 0, "S1=abcd"},
		"nothing to top up with":       {"a b c!", "3 a* b", 0, ""},
		"moves take turns":             {"a b~", "1 a+ b-*,1 a+ b-*,1 a+ b-*,1 b*,1 b*", 0, "S4=a"},
		"a slow move yields":           {"a b~", "1 a+ b-*,1 a+ b-*,1 a+ b-*,1 a+ b-*,1 b*", late, "S5=a"},
		"a blocked move has no turn":   {"a b~ c!", "1 c+ b-*,1 c+ b-*,1 c+ b-*,1 c+ b-*,1 b*", 0, "S5=a"},
	} {
		p, c := New("a", rebuildAfter), topologytest.Cluster(test.nodes, strings.Split(test.streams, ",")...)
		round(p, c, 0)
		expect(t, name, round(p, c, test.after), test.want)
	}
}

func TestRepairsGoBeforeDrains(t *testing.T) {
	c := topologytest.Cluster("a b~ c", "1 b*", "1 b*", "1 b*", "1 b*", "3 a*")
	if got := round(New("a", 0), c, 0); !strings.HasPrefix(got, "S5=ac ") || strings.Count(got, "=") != MaxMoving {
		t.Errorf("got %q", got)
	}
}

func TestTheRebuildClock(t *testing.T) {
	down, up := topologytest.Cluster("a b c! d", "3 a* b c"), topologytest.Cluster("a b c d", "3 a* b c")

	never := New("a", 0)
	round(never, down, 0)
	expect(t, "turned off", round(never, down, 100*rebuildAfter), "idle")

	flapping := New("a", rebuildAfter)
	round(flapping, down, 0)
	round(flapping, up, time.Minute)
	round(flapping, down, 2*time.Minute)
	expect(t, "after a return", round(flapping, down, rebuildAfter), "idle")
	if got, want := flapping.Alarm(start.Add(rebuildAfter)), start.Add(rebuildAfter+2*time.Minute); !got.Equal(want) {
		t.Errorf("the alarm is at %v, want %v", got, want)
	}

	survivor, outage := New("a", rebuildAfter), topologytest.Cluster("a b! c! d!", "3 a b c")
	outage.Leader = ""
	round(survivor, outage, 0)
	expect(t, "right after a general outage", round(survivor, down, 2*rebuildAfter), "idle")
	expect(t, "a full period later", round(survivor, down, 3*rebuildAfter), "S1=abd")

	follower := New("b", rebuildAfter)
	round(follower, down, 0)
	expect(t, "as a follower", round(follower, down, rebuildAfter), "idle")
	down.Leader = "b"
	expect(t, "once it leads", round(follower, down, rebuildAfter), "S1=abd")
}

func TestLeadersEvenOutOnlyAfterAnArrival(t *testing.T) {
	even := topologytest.Cluster("a b c", "3 a* b c", "3 a b* c", "3 a b c*")
	skewed := []string{"3 a* b c", "3 a b* c", "3 a b* c"}
	moves := func(plan string) string { return fmt.Sprint(strings.Count(plan, ">c")) }
	for _, absence := range []string{"a b c!", "a b c~"} {
		p, back := New("a", 0), topologytest.Cluster("a b c", skewed...)
		round(p, even, 0)
		round(p, even, settleIn)
		expect(t, "an operator's step-down", round(p, back, time.Minute), "idle")
		if at := p.Alarm(start.Add(time.Minute)); !at.IsZero() {
			t.Errorf("an idle pilot has an alarm at %v", at)
		}

		round(p, topologytest.Cluster(absence, skewed...), 2*time.Minute)
		const returned = 3 * time.Minute
		expect(t, "just back", round(p, back, returned), "idle")
		opening := topologytest.Cluster("a b c", "3 a* b c?", "3 a b* c?", "3 a b* c?")
		expect(t, "its replicas are not open", round(p, opening, returned+settleIn), "")
		expect(t, "settled in", moves(round(p, back, returned+time.Minute)), "1")
		expect(t, "even", round(p, even, returned+time.Minute), "")
		expect(t, "a later step-down", round(p, back, returned+time.Minute), "idle")
	}
}

func TestAStepDownSinceAnArrivalHolds(t *testing.T) {
	for handedAgo, want := range map[time.Duration]int{time.Second: 0, time.Minute: 1} {
		p, c := New("a", 0), topologytest.Cluster("a b c", "3 a* b c", "3 a b* c", "3 a b* c")
		for id, report := range c.Node("b").Reports {
			report.HandedAgo = handedAgo
			c.Node("b").Reports[id] = report
		}
		round(p, c, 0)
		if plan := round(p, c, settleIn); strings.Count(plan, ">c") != want {
			t.Errorf("handed over %v ago: the plan is %q", handedAgo, plan)
		}
	}
}

func TestArrivalsThatChangeNothing(t *testing.T) {
	c := topologytest.Cluster("a b c", slices.Repeat([]string{"3 a* b c"}, 3)...)

	follower := New("b", 0)
	round(follower, c, 0)
	round(follower, c, followerMemory)
	c.Leader = "b"
	expect(t, "one that another leader saw to", round(follower, c, time.Minute), "idle")

	for _, a := range c.Streams {
		a.Created = start.Add(time.Second).UnixNano()
	}
	leader := New("b", 0)
	round(leader, c, 0)
	expect(t, "one older than the streams", round(leader, c, settleIn), "")
}

func TestNewStreamsDoNotKeepAnArrivalAlive(t *testing.T) {
	p, c := New("a", 0), topologytest.Cluster("a b c", "3 a* b c", "3 a? b? c?")
	c.Streams[1].Created = start.Add(time.Second).UnixNano()
	round(p, c, 0)
	expect(t, "settled in", round(p, c, settleIn), "")
	expect(t, "with a later stream yet to open", round(p, c, settleIn), "idle")
}
