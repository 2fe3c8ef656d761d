package meta

import (
	"context"
	"errors"
	"slices"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// ErrRemoved is the Err of a node that no longer belongs to its cluster.
var ErrRemoved = errors.New("this node was removed from the cluster; it can return with an empty data directory")

// SetDraining says whether a node is to be given no replicas, and a vote only for
// want of another node.
func (g *Group) SetDraining(ctx context.Context, node proto.NodeID, draining bool) error {
	_, err := g.write(ctx, state.Entry{SetDraining: &state.SetDraining{Node: node, Draining: draining}})
	return err
}

// RemovePeer expels a node for good, and returns once the meta group has let go of
// it, so that it may be switched off. It fails with proto.CodeUnsafe while a stream
// names the node, or if the other voters lack an online majority.
func (g *Group) RemovePeer(ctx context.Context, node proto.NodeID) error {
	if err := g.CatchUp(ctx); err != nil {
		return err
	}
	name := g.nameOf(node)
	// The check may go stale, but a removed node votes until the rest can do without it.
	if err := checkRemoval(g.Peers(), node, g.canVote); err != nil {
		return err
	}
	_, err := g.write(ctx, state.Entry{RemovePeer: &state.RemovePeer{Node: node}})
	if err == nil {
		err = g.awaitRelease(ctx, node, name)
	}
	if node == g.mesh.Self() && errors.Is(g.Err(), ErrRemoved) {
		return nil
	}
	return err
}

// canVote reports whether a node is healthy, and has not lost the files of its voter.
func (g *Group) canVote(node proto.NodeID) bool {
	lost := func(m proto.MemberID) bool { return m.Node() == node && g.isReplaced(m) }
	return g.mesh.Healthy(node) && !slices.ContainsFunc(g.voters(), lost)
}

func (g *Group) awaitRelease(ctx context.Context, node proto.NodeID, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w := waiter{group: g, ctx: ctx}
	if err := w.until(nil, func() bool { return g.released(node) }); err != nil {
		return proto.Errorf(proto.CodeOutcomeUnknown, "node %s is removed, but the meta group may still need its vote: %v", name, err)
	}
	return nil
}

func checkRemoval(peers []Peer, node proto.NodeID, online func(proto.NodeID) bool) error {
	i := slices.IndexFunc(peers, func(p Peer) bool { return p.ID == node })
	if i < 0 || !peers[i].Voter || len(peers) == 1 {
		return nil // no vote is lost, or else the log refuses it
	}
	others := slices.Concat(peers[:i], peers[i+1:])
	voters := slices.DeleteFunc(slices.Clone(others), func(p Peer) bool { return !p.Voter })
	needed := len(voters)/2 + 1
	if len(voters) == 0 {
		voters = others // any one of them can take over the only vote
	}
	if up := len(slices.DeleteFunc(voters, func(p Peer) bool { return !online(p.ID) })); up < needed {
		return proto.Errorf(proto.CodeUnsafe, "without node %s the meta group would need %d voters online, and have %d", peers[i].Name, needed, up)
	}
	return nil
}

func (g *Group) released(node proto.NodeID) (yes bool) {
	g.machine.read(func(s *state.State) { yes = s.Released(node) })
	return yes
}
