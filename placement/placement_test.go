package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
)

// parseNodes reads a script such as "a; b down; c tag=ssd free=10 holds=2 leads=1".
// Free space is in MiB.
func parseNodes(script string) []Node {
	var nodes []Node
	for line := range strings.SplitSeq(script, ";") {
		words := strings.Fields(line)
		n := Node{ID: proto.NodeID(words[0]), Name: words[0], Online: true, FreeBytes: 100 << 30}
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			number, _ := strconv.Atoi(value)
			switch key {
			case "down":
				n.Online = false
			case "tag":
				n.Tags = append(n.Tags, value)
			case "free":
				n.FreeBytes = uint64(number) << 20
			case "holds":
				n.Replicas = number
			case "leads":
				n.Leaderships = number
			default:
				panic("unknown word " + word)
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func TestChoose(t *testing.T) {
	tests := []struct {
		name, nodes string
		replicas    int
		tags        string
		want        string // the leader and then the followers by name, or the refusal
	}{
		{"names break ties", "d; c; b; a", 3, "", "[a b c]"},
		{"fewest leaderships leads", "a leads=2; b leads=1; c leads=2", 3, "", "[b a c]"},
		{"fewest replicas follow", "a; b holds=9; c holds=1; d holds=2", 3, "", "[a c d]"},
		{"free space breaks a tie in load", "a free=2000; b free=3000", 1, "", "[b]"},
		{"low space outweighs load", "a free=500; b holds=50 leads=50", 1, "", "[b]"},
		{"low space beats offline", "a; b down; c free=500", 2, "", "[a c]"},
		{"online outweighs load", "a down; b holds=9; c holds=9; d holds=9", 3, "", "[b c d]"},
		{"one of three may be down", "a down free=0; b leads=5; c leads=6", 3, "", "[b a c]"},
		{"every tag is required", "a tag=eu; b tag=ssd; c tag=eu tag=ssd holds=9", 1, "eu ssd", "[c]"},
		{
			"too few nodes", "a", 3, "",
			`stream "s" needs 3 suitable nodes and there are 1: a is suitable`,
		},
		{
			"no majority online", "a; b down; c down", 3, "",
			`stream "s" needs 2 of its nodes online and 1 are: a is suitable; b is offline; c is offline`,
		},
		{
			"each node has its reason", "d tag=eu; c tag=eu down; b tag=eu free=10; a", 3, "eu",
			`stream "s" needs 3 suitable nodes and there are 2: a lacks tag "eu"; ` +
				`b has 10 MiB free of the 64 needed; c is offline; d is suitable`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			chosen, err := Choose(Request{Stream: "s", Replicas: test.replicas, Tags: strings.Fields(test.tags)}, parseNodes(test.nodes))
			got := fmt.Sprint(err)
			if proto.CodeOf(err) != proto.CodeNoPlacement {
				slices.Sort(chosen[1:])
				got = fmt.Sprint(chosen)
			}
			if got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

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
