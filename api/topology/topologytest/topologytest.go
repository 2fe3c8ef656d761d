// Package topologytest builds snapshots for tests from a terse notation.
//
// It is not for import outside Flotilla, and may change in any release.
package topologytest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

// Cluster builds a snapshot. A node is a letter, which is its id and its name, and
// then marks: ! offline, ~ draining, # with a failed disk, ^ superseded and so
// draining. The first three vote, and the first leads them.
//
// A stream is its number of replicas and then its holders, with marks: + joining,
// - leaving, * leading, ! stopped, ? not running, % damaged, / with its log lost,
// & renewed and so joining. A digit makes it recoverable up to that index. The streams
// are S1, S2 and so on.
//
//	Cluster("a b c! d", "3 a* b d+ c-")
func Cluster(nodes string, streams ...string) *topology.Cluster {
	c := &topology.Cluster{Leader: proto.NodeID(nodes[:1])}
	for i, word := range strings.Fields(nodes) {
		up := !strings.Contains(word, "!")
		n := topology.Node{Up: up, Voter: i < 3, Superseded: strings.Contains(word, "^"), Version: 1, Node: placement.Node{
			ID: proto.NodeID(word[:1]), Name: word[:1], FreeBytes: 1 << 40,
			Online: up && !strings.Contains(word, "#"), Draining: strings.ContainsAny(word, "~^"),
		}}
		if up {
			n.Link, n.Reports = 1, map[proto.StreamID]proto.ReplicaReport{}
		}
		c.Nodes = append(c.Nodes, n)
	}
	for i, text := range streams {
		a := &proto.Assignment{ID: proto.StreamID(i + 1), Config: proto.StreamConfig{Name: fmt.Sprint("S", i+1), Replicas: int(text[0] - '0')}}
		for _, word := range strings.Fields(text)[1:] {
			addHolder(c, a, word)
		}
		c.Streams = append(c.Streams, a)
	}
	return c
}

func addHolder(c *topology.Cluster, a *proto.Assignment, word string) {
	marked := func(mark string) bool { return strings.Contains(word, mark) }
	member := proto.MemberID(word[:1] + ".1")
	if marked("-") {
		a.Leaving = append(a.Leaving, member)
	} else {
		a.Members = append(a.Members, member)
	}
	if marked("&") {
		a.Lost = append(a.Lost, proto.MemberID(word[:1]+".0"))
	}
	if marked("+") || marked("&") {
		a.Joining = append(a.Joining, member)
	}
	n := &c.Nodes[slices.IndexFunc(c.Nodes, func(n topology.Node) bool { return n.ID == member.Node() })]
	n.Replicas++
	report := proto.ReplicaReport{Stream: a.ID, Leading: marked("*"), Lost: marked("/")}
	if i := strings.IndexAny(word, "0123456789"); i >= 0 {
		report.Recoverable, report.LastTerm, report.LastIndex = true, 1, uint64(word[i]-'0')
	}
	if marked("%") {
		report.Damage = "a segment is bad"
	}
	if marked("!") {
		report.Fault = "a checksum failed"
	}
	if n.Up && !marked("?") {
		n.Reports[a.ID] = report
	}
}

// IDs returns a node for each letter.
func IDs(letters string) (nodes []proto.NodeID) {
	for _, letter := range letters {
		nodes = append(nodes, proto.NodeID(letter))
	}
	return nodes
}

// Letters is the reverse of IDs, in order of name.
func Letters(nodes []proto.NodeID) (letters string) {
	for _, n := range slices.Sorted(slices.Values(nodes)) {
		letters += string(n)
	}
	return letters
}
