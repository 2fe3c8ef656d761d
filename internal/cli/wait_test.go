package cli

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

var noLeader = proto.Errorf(proto.CodeUnavailable, "no leader")

func draining(replicas int, stuck ...string) proto.NodeStatus {
	return proto.NodeStatus{NodeInfo: proto.NodeInfo{Name: "a", Draining: true, Replicas: replicas}, Stuck: stuck}
}

func drainMock(t *testing.T, polls ...any) *mock {
	return newMock(t, script{"POST /v1/nodes/a/drain": {draining(4)}, "GET /v1/nodes/a": polls})
}

func TestADrainRidesOutItsServer(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for terminal, want := range map[bool]string{false: "Draining a: 25% 3 replicas left\n", true: "[======                  ] 25%"} {
		m := drainMock(t, draining(3), hangUp, noLeader, draining(1, "b is restarting"), draining(0))
		m.terminal = terminal
		got := m.succeeds("node drain a", "a is drained").stderr
		if !strings.Contains(got, want) || strings.Contains(got, "\x1b") != terminal {
			t.Errorf("terminal %v: showed %q", terminal, got)
		}
	}
}

func TestADrainThatCannotEndSaysWhy(t *testing.T) {
	drainMock(t, draining(1, "S has nowhere to go")).fails("node drain a", "S has nowhere to go")
	drainMock(t, proto.NodeStatus{}).fails("node drain a", "was undrained")
	drainMock(t, hangUp).fails("node drain a --retry-for 10ms", "gave up after 10ms")
	drainMock(t).succeeds("node drain a --no-wait", "4 replicas left")

	ctx, interrupt := context.WithCancel(t.Context())
	m := drainMock(t, func(http.ResponseWriter, *http.Request) { interrupt() })
	m.ctx = ctx
	m.fails("node drain a", "the cluster carries on")
}

func TestAMoveEndsOnlyAtItsTarget(t *testing.T) {
	old, moving := streamOn(false, "a"), streamOn(true, "a") // its leader has yet to hear of b
	m := newMock(t, script{
		"POST /v1/streams/S/move": {moving},
		"GET /v1/streams/S":       {old, moving, hangUp, streamOn(false, "b"), old},
	})
	m.succeeds("stream move S b --json", `"leader":"b"`, `"moving":false`)
	m.fails("stream move S b", "S has settled on a")
}

func TestARemovalWhoseAnswerIsLostSucceeds(t *testing.T) {
	m := newMock(t, script{
		"GET /v1/nodes/a":    {draining(2)},
		"DELETE /v1/nodes/a": {hangUp, noLeader, proto.Errorf(proto.CodeNodeNotFound, "gone")},
		"GET /v1/nodes/typo": {proto.Errorf(proto.CodeNodeNotFound, "not found")},
	})
	m.succeeds("node rm a --yes", "Removed a")
	m.fails("node rm typo --yes", "not found")
}

func TestADryRunAsksForNoMoves(t *testing.T) {
	m := newMock(t, script{"POST /v1/cluster/rebalance": {schema.Moves{Moves: []proto.Move{{Stream: "S"}}}}})
	m.succeeds("cluster rebalance --dry-run", "Would make 1 move")
	if got := m.changes(); !slices.Equal(got, []string{`POST /v1/cluster/rebalance {"dry_run":true}`}) {
		t.Errorf("sent %q", got)
	}
	if m.succeeds("cluster rebalance", "Made 1 move"); !slices.Contains(m.changes(), "POST /v1/cluster/rebalance {}") {
		t.Errorf("sent %q", m.changes())
	}
}

func TestTailKeepsItsPlace(t *testing.T) {
	upTo := func(last uint64) schema.Stream { return schema.Stream{Leader: "a", LastSeq: last} }
	at := func(seq uint64) schema.Messages { return schema.Messages{Messages: []schema.Message{{Seq: seq}}} }
	m := newMock(t, script{
		"GET /v1/streams/S":          {upTo(5), schema.Stream{}, hangUp, upTo(8), upTo(8), upTo(1)},
		"GET /v1/streams/S/messages": {at(5), noLeader, at(7), schema.Messages{}, at(1)},
	})
	r := m.succeeds("tail S --last 1 --count 3", "#5", "#7", "#1")
	var from []string
	for _, request := range m.requests {
		if _, query, found := strings.Cut(request, "from="); found {
			from = append(from, query[:1])
		}
	}
	if !slices.Equal(from, []string{"5", "6", "6", "8", "1"}) || !strings.Contains(r.stderr, "has been replaced") || len(m.changes()) > 0 {
		t.Errorf("sent %q, and said %q", m.requests, r.stderr)
	}
}
