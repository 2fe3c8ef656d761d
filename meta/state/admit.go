package state

import (
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// aliasDigits is how much of its id a superseded peer's name shows.
const aliasDigits = 4

// Request returns the operation that would make p a peer.
func (p Peer) Request() AddPeer {
	return AddPeer{Member: p.Member, Name: p.Name, Tags: p.Tags, Version: p.Version}
}

// peer returns what op would make of its node.
func (s *State) peer(op *AddPeer) Peer {
	p := Peer{Member: op.Member, Name: op.Name, Tags: op.Tags, Version: StoredVersion(op.Version)}
	if old := s.peers[op.Member.Node()]; old.Superseded {
		p.Name, p.Superseded = old.Name, true
	}
	return p
}

// Has reports whether op would change nothing.
func (s *State) Has(op AddPeer) bool {
	p, old := s.peer(&op), s.peers[op.Member.Node()]
	return old.Member == p.Member && old.Name == p.Name && slices.Equal(old.Tags, p.Tags) && old.Version == p.Version
}

// NodeNamed returns the peer that has the name, or nothing.
func (s *State) NodeNamed(name string) proto.NodeID {
	for id, p := range s.peers {
		if p.Name == name {
			return id
		}
	}
	return ""
}

// CheckPeer returns the refusal that op would meet, if any.
func (s *State) CheckPeer(op AddPeer) error {
	p, node := s.peer(&op), op.Member.Node()
	_, known := s.peers[node]
	switch holder := s.NodeNamed(p.Name); {
	case node == "" || p.Name == "" || !validText(nil, string(p.Member), p.Name) || !validText(nil, p.Tags...):
		return proto.Errorf(proto.CodeBadRequest, "a node needs an id and a name, and they and its tags must be UTF-8")
	case slices.Contains(s.removed, node):
		return proto.Errorf(proto.CodeBadRequest, "node %s was removed from the cluster; it can return with an empty data directory", node)
	case p.Supports() < s.Version():
		return proto.Errorf(proto.CodeBadRequest, "the cluster is upgraded to version %d, but the build of node %s supports up to %d", s.Version(), p.Name, p.Supports())
	case holder != "" && holder != node && (known || holder != op.Supersedes):
		return proto.Errorf(proto.CodeBadRequest, "the name %q belongs to node %s, so node %s needs another, or that one must be removed first", p.Name, holder, node)
	}
	return nil
}

func (op *AddPeer) apply(s *State, at stamp) (*proto.Assignment, error) {
	if err := s.CheckPeer(*op); err != nil || s.Has(*op) {
		return nil, err
	}
	p := s.peer(op)
	if holder := s.NodeNamed(p.Name); holder != "" && holder != p.Member.Node() {
		s.supersede(holder)
	}
	s.peers[p.Member.Node()] = p
	s.revision = at.index
	return nil, nil
}

// supersede frees a peer's name. Its replicas stay until they are moved, so a name
// that was given by mistake loses nothing.
func (s *State) supersede(node proto.NodeID) {
	p := s.peers[node]
	p.Name, p.Superseded = s.alias(p.Name, node), true
	s.peers[node], s.draining[node] = p, true
}

// alias returns a free name, such as n1-old-3fa2.
func (s *State) alias(name string, node proto.NodeID) string {
	for suffix := "-old-" + clip(string(node), aliasDigits); ; suffix += "x" {
		if alias := clip(name, proto.MaxNameBytes-len(suffix)) + suffix; s.NodeNamed(alias) == "" {
			return alias
		}
	}
}

// clip shortens text to at most so many bytes, between two characters.
func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:max(0, min(len(text), bytes))], "")
}
