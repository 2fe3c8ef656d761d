package placement

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
)

// place chooses nodes for a stream and adds it to their load.
func place(t *testing.T, nodes []Node, stream, replicas int) []proto.NodeID {
	t.Helper()
	chosen, err := Choose(Request{Stream: strconv.Itoa(stream), Replicas: replicas}, nodes)
	if err != nil {
		t.Fatal(err)
	}
	for i := range nodes {
		if slices.Contains(chosen, nodes[i].ID) {
			nodes[i].Replicas++
		}
		if chosen[0] == nodes[i].ID {
			nodes[i].Leaderships++
		}
	}
	return chosen
}

func TestLoadSpreadsEvenly(t *testing.T) {
	for size := 3; size <= 7; size++ {
		for _, mix := range [][]int{{1}, {3}, {1, 3, 3}, {2, 3}} {
			nodes := parseNodes("a;b;c;d;e;f;g")[:size]
			for stream := range 200 {
				place(t, nodes, stream, mix[stream%len(mix)])
			}
			for _, a := range nodes {
				for _, b := range nodes {
					if a.Leaderships > b.Leaderships+1 || a.Replicas > b.Replicas+2 {
						t.Fatalf("%d nodes, replicas %v: %s has %+v and %s has %+v", size, mix, a.Name, a.Load, b.Name, b.Load)
					}
				}
			}
		}
	}
}

func TestSuccessorsScatter(t *testing.T) {
	nodes := parseNodes("a; b; c")
	heirsOfA := map[proto.NodeID]int{}
	for stream := range 300 {
		if chosen := place(t, nodes, stream, 3); chosen[0] == "a" {
			heirsOfA[chosen[1]]++
		}
	}
	if heirsOfA["b"] < 35 || heirsOfA["c"] < 35 {
		t.Errorf("a's 100 leaderships would fall to %v", heirsOfA)
	}
}

func TestChoiceIsSoundInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := parseNodes("a;b;c;d;e;f")
		online := map[proto.NodeID]bool{}
		for i := range nodes {
			nodes[i].Online = rapid.Bool().Draw(t, "online")
			nodes[i].FreeBytes = 1 << rapid.IntRange(24, 32).Draw(t, "free")
			nodes[i].Load = Load{rapid.IntRange(0, 2).Draw(t, "holds"), rapid.IntRange(0, 2).Draw(t, "leads")}
			online[nodes[i].ID] = nodes[i].Online
		}
		r := Request{Stream: "s", Replicas: rapid.IntRange(1, 5).Draw(t, "replicas")}
		chosen, err := Choose(r, nodes)
		again, errAgain := Choose(r, rapid.Permutation(nodes).Draw(t, "order"))
		if fmt.Sprint(chosen, err) != fmt.Sprint(again, errAgain) {
			t.Fatalf("got %v, %v and then %v, %v", chosen, err, again, errAgain)
		}
		if err != nil {
			return
		}
		if distinct := slices.Compact(slices.Sorted(slices.Values(chosen))); len(distinct) != r.Replicas {
			t.Fatalf("chose %v", chosen)
		}
		for _, id := range chosen[:r.Replicas/2+1] {
			if !online[id] {
				t.Fatalf("%s is offline, but in the first majority of %v", id, chosen)
			}
		}
	})
}

func TestWeightsShareOutNewStreams(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		nodes := parseNodes("a; b; c; d; e; half free=40000")
		for stream := range 220 {
			place(t, nodes, stream, replicas)
		}
		if got, want := nodes[5].Replicas, 20*replicas; got < want-2 || got > want+2 {
			t.Errorf("with %d replicas a stream, the node of half the weight holds %d and not about %d", replicas, got, want)
		}
	}
}

func TestBalancingKeepsTheRulesAndComesToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := parseNodes("a tag=az:1; b tag=az:2; c tag=az:3; d tag=az:1; e tag=az:2; f tag=az:4")
		var streams []Stream
		for id := range rapid.IntRange(1, 12).Draw(t, "streams") {
			r := Request{Stream: strconv.Itoa(id), Replicas: rapid.IntRange(1, 3).Draw(t, "replicas"), SpreadBy: "az"}
			on := []proto.NodeID{"a", "b", "c"}[:r.Replicas]
			streams = append(streams, Stream{ID: proto.StreamID(id), Request: r, Nodes: on, Leader: on[0]})
		}
		for i := range nodes {
			nodes[i].FreeBytes = uint64(rapid.IntRange(2, 9).Draw(t, "free")) << 30
		}
		for _, balance := range []func([]Stream, []Node) []Move{BalanceReplicas, BalanceLeaders} {
			for round := 0; ; round++ {
				moves := balance(streams, nodes)
				again := balance(rapid.Permutation(streams).Draw(t, "order"), rapid.Permutation(nodes).Draw(t, "order"))
				if !slices.Equal(moves, again) || round > 10 {
					t.Fatalf("round %d gave %v, and in another order %v", round, moves, again)
				}
				if len(moves) == 0 {
					break
				}
				for _, m := range moves {
					s := &streams[m.Stream]
					s.carryOut(m)
					if err := Check(s.Request, s.Nodes, nodes); err != nil {
						t.Fatalf("after %v: %v", m, err)
					}
				}
			}
		}
	})
}

// carryOut moves the replica, unless the target has one, and the lead with it.
func (stream *Stream) carryOut(m Move) {
	if !slices.Contains(stream.Nodes, m.To) {
		stream.Nodes[slices.Index(stream.Nodes, m.From)] = m.To
	}
	if stream.Leader == m.From {
		stream.Leader = m.To
	}
}
