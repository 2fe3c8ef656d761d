package founding

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// routed is what a node makes of the routes in its file.
type routed struct {
	among  int
	unsure bool
}

func routedWorld(t *testing.T, layout map[string]routed) *world {
	w := newWorld(t, "", 0)
	for letters, r := range layout {
		for _, letter := range letters {
			w.add(proto.NodeID(letter), string(letter), max(r.among/2+1, 2))
			config := &w.nodes[proto.NodeID(letter)].config
			config.Among, config.Unsure = r.among, r.unsure
		}
	}
	return w
}

// tryAll gives every node a turn, and returns the clusters that there then are.
func (w *world) tryAll() (clusters []proto.ClusterID) {
	for _, n := range w.nodes {
		if c, _ := n.Try(w.t.Context()); c != nil {
			w.check(n.Commit(c))
			clusters = append(clusters, c.Cluster)
		}
	}
	slices.Sort(clusters)
	return clusters
}

func TestTheUsualRoutesFoundOneClusterHoweverTheNodesAreSplit(t *testing.T) {
	for name, c := range map[string]struct {
		named  string // in the routes
		layout map[string]routed
	}{
		"all list all":                 {"abcde", map[string]routed{"abcde": {5, false}}},
		"each lists the others":        {"abcde", map[string]routed{"abcde": {5, true}}},
		"some list all, some others":   {"abcde", map[string]routed{"ab": {5, true}, "cde": {5, false}}},
		"one seed":                     {"e", map[string]routed{"abcd": {2, true}, "e": {1, true}}},
		"two seeds":                    {"de", map[string]routed{"abc": {3, true}, "de": {2, false}}},
		"three seeds":                  {"cde", map[string]routed{"ab": {4, true}, "cde": {3, false}}},
		"three seeds that list others": {"cde", map[string]routed{"ab": {4, true}, "cde": {3, true}}},
		"a newcomer that lists one":    {"bcde", map[string]routed{"a": {2, true}, "bcde": {4, false}}},
	} {
		for _, sides := range [][]string{{"abcde"}, {"abcd", "e"}, {"abc", "de"}, {"ae", "bcd"}, {"abe", "cd"}} {
			w := routedWorld(t, c.layout)
			w.linked = func(from, to proto.NodeID) bool {
				return slices.ContainsFunc(sides, func(side string) bool { // nodes meet only through one that is named
					return strings.Contains(side, string(from)) && strings.Contains(side, string(to)) && strings.ContainsAny(side, c.named)
				})
			}
			w.tryAll()
			w.heal()
			w.tryAll()
			if clusters := w.tryAll(); len(clusters) != len(w.nodes) || len(slices.Compact(clusters)) != 1 {
				t.Errorf("%s, split into %q at first: the nodes are in %v", name, sides, clusters)
			}
		}
	}
}

func TestANodeThatHasMetASeedFoundsNothingWithoutIt(t *testing.T) {
	w := routedWorld(t, map[string]routed{"abc": {4, true}, "s": {3, false}})
	w.wantWaiting("b", "leaves the founding to the seeds")
	w.cutOff("s")
	w.wantWaiting("a", "2 of 3 founders are present")
}

func TestASeedWithoutRoutesFoundsTheClusterWhoeverStartsFirst(t *testing.T) {
	w := routedWorld(t, map[string]routed{"ab": {2, true}})
	w.add("s", "s", 1)
	w.wantWaiting("a", "leaves the founding to the seeds")
	w.wantFounders(w.settle("s"), "s")
}
