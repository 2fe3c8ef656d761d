package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// minFreeBytes is the space below which a node takes no new replica.
const minFreeBytes = 64 << 20

// selection is a choice of nodes in the making. The only rule between nodes is
// that their zones differ, so taking the best that fits never blocks a full choice.
type selection struct {
	Request
	nodes   []Node
	holders []proto.NodeID // have a replica already
	avoid   []proto.NodeID
	// takesOffline lets a node that is offline be given a new replica.
	takesOffline bool

	chosen []Node
}

func (s *selection) has(id proto.NodeID) bool {
	_, found := find(s.chosen, id)
	return found
}

// take chooses n, unless something speaks against it.
func (s *selection) take(n Node) {
	if !s.has(n.ID) && s.obstacle(n) == "" {
		s.chosen = append(s.chosen, n)
	}
}

// fill takes the best nodes that fit, until count are chosen.
func (s *selection) fill(count int, better func(a, b Node) int) {
	for _, n := range slices.SortedFunc(slices.Values(s.nodes), better) {
		if len(s.chosen) >= count {
			return
		}
		s.take(n)
	}
}

// scale weighs the nodes that could still be taken against each other.
func (s *selection) scale() scale {
	return scaleOf(slices.DeleteFunc(slices.Clone(s.nodes), func(n Node) bool { return s.has(n.ID) || s.obstacle(n) != "" }))
}

// obstacle says why n cannot join the chosen. It is empty if n can.
func (s *selection) obstacle(n Node) string {
	if rule := s.brokenRule(n); rule != "" {
		return rule
	}
	isNew := !slices.Contains(s.holders, n.ID)
	switch {
	case slices.Contains(s.avoid, n.ID):
		return "is to give up its replica"
	case n.Draining:
		return "is draining"
	case isNew && !n.Online && !s.takesOffline:
		return "is offline"
	case isNew && n.Online && n.FreeBytes < minFreeBytes:
		return fmt.Sprintf("has %d MiB free of the %d needed", n.FreeBytes>>20, minFreeBytes>>20)
	}
	if zone := s.zone(n); zone != "" {
		for _, other := range s.chosen {
			if other.ID != n.ID && s.zone(other) == zone {
				return fmt.Sprintf("shares %q with %s", zone, other.Name)
			}
		}
	}
	return ""
}

// brokenRule says why n's tags rule it out. It is empty if they do not.
func (r Request) brokenRule(n Node) string {
	if r.Cluster != "" && !proto.HasTag(n.Tags, "cluster:"+r.Cluster) {
		return fmt.Sprintf("is not in cluster %q", r.Cluster)
	}
	for _, tag := range r.Tags {
		if !proto.HasTag(n.Tags, tag) {
			return fmt.Sprintf("lacks tag %q", tag)
		}
	}
	for _, tag := range r.ExcludedTags {
		if proto.HasTag(n.Tags, tag) {
			return fmt.Sprintf("has excluded tag %q", tag)
		}
	}
	if r.SpreadBy != "" && r.zone(n) == "" {
		return fmt.Sprintf("has no %q tag to spread by", r.SpreadBy)
	}
	return ""
}

// zone returns n's first tag with the key SpreadBy, if there is one.
func (r Request) zone(n Node) string {
	for _, tag := range n.Tags {
		if key, _, found := strings.Cut(tag, ":"); found && key != "" && proto.FoldTag(key) == proto.FoldTag(r.SpreadBy) {
			return proto.FoldTag(tag)
		}
	}
	return ""
}

// shortfall says why the chosen will not do. It is empty if they will.
func (s *selection) shortfall() string {
	if len(s.chosen) < s.Replicas {
		return fmt.Sprintf("needs %d suitable nodes and there are %d", s.Replicas, len(s.chosen))
	}
	online := 0
	for _, n := range s.chosen {
		if n.Online {
			online++
		}
	}
	if majority := s.Replicas/2 + 1; online < majority {
		return fmt.Sprintf("needs %d of its nodes online and %d are", majority, online)
	}
	return ""
}

func (s *selection) verdict(n Node) string {
	if n.Online {
		return cmp.Or(s.obstacle(n), "is suitable")
	}
	return cmp.Or(s.obstacle(n), "is offline")
}

func (s *selection) result() ([]proto.NodeID, error) {
	if shortfall := s.shortfall(); shortfall != "" {
		var verdicts []string
		for _, n := range byName(s.nodes) {
			verdicts = append(verdicts, n.Name+" "+s.verdict(n))
		}
		return nil, proto.Errorf(proto.CodeNoPlacement, "stream %q %s: %s", s.Stream, shortfall, strings.Join(verdicts, "; "))
	}
	ids := make([]proto.NodeID, len(s.chosen))
	for i, n := range s.chosen {
		ids[i] = n.ID
	}
	return ids, nil
}
