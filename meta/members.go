package meta

import (
	"context"
	"slices"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

// Reassign makes nodes, of which there are between one and the stream's Replicas,
// its target. It fails with proto.CodeConflict unless layout is the stream's
// Layout. A node that holds a member or a leaver keeps it, so a move can be turned
// back. Whether the target is wise is for the caller to check.
func (g *Group) Reassign(ctx context.Context, id proto.StreamID, layout uint64, nodes []proto.NodeID) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{Reassign: &state.Reassign{Stream: id, Layout: layout, Members: newMembers(nodes)}})
}

// Settle records that the stream's own Raft configuration is the target of that
// layout, which lets the leavers' files go. It fails with proto.CodeConflict if
// the target has changed since.
func (g *Group) Settle(ctx context.Context, id proto.StreamID, layout uint64) error {
	_, err := g.write(ctx, state.Entry{Settle: &state.Settle{Stream: id, Layout: layout}})
	return err
}

// Renew gives a member that has lost its log a successor on the same node, which
// lets its files go. The caller has seen the others commit an entry without it.
func (g *Group) Renew(ctx context.Context, id proto.StreamID, lost proto.MemberID) error {
	_, err := g.write(ctx, state.Entry{Renew: &state.Renew{Stream: id, Lost: lost, Member: proto.NewMemberID(lost.Node())}})
	return err
}

// RecoverStream makes the replica on survivor a stream's only member, in a new epoch.
// What only the others had is lost. It fails with proto.CodeConflict unless layout is
// the stream's Layout. Whether the survivor has the files is for the caller to check.
func (g *Group) RecoverStream(ctx context.Context, id proto.StreamID, layout uint64, survivor proto.NodeID) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{RecoverStream: &state.RecoverStream{Stream: id, Layout: layout, Survivor: proto.NewMemberID(survivor)}})
}

func newMembers(nodes []proto.NodeID) (members []proto.MemberID) {
	for _, node := range nodes {
		members = append(members, proto.NewMemberID(node))
	}
	return members
}

func nodesOf(members []proto.MemberID) (nodes []proto.NodeID) {
	for _, member := range members {
		nodes = append(nodes, member.Node())
	}
	return nodes
}

// placeUpdate fills in the members for an update that changes the stream's placement,
// or why there can be none.
func (g *Group) placeUpdate(op *state.UpdateStream) {
	op.Layout, op.Members, op.Refusal = 0, nil, nil
	old := g.Stream(op.Tenant, op.Config.Name)
	if old == nil {
		return
	}
	config := op.Resolve(old)
	if config.SamePlacement(&old.Config) || config.Validate() != nil {
		return // the log needs no members to answer it
	}
	nodes, err := adjustedTarget(old, &config, g.Nodes())
	op.Layout, op.Members, op.Refusal = old.Layout, newMembers(nodes), proto.AsError(err)
}

// adjustedTarget returns the nodes for stream a once it is configured as c.
func adjustedTarget(a *proto.Assignment, c *proto.StreamConfig, nodes []placement.Node) ([]proto.NodeID, error) {
	online := func(id proto.NodeID) bool {
		return slices.ContainsFunc(nodes, func(n placement.Node) bool { return n.ID == id && n.Online })
	}
	joining := func(m proto.MemberID) bool { return slices.Contains(a.Joining, m) }
	up := func(m proto.MemberID) bool { return online(m.Node()) }
	if voters := slices.DeleteFunc(slices.Clone(a.Holders()), joining); !hasMajority(voters, up) {
		return nil, proto.Errorf(proto.CodeUnsafe, "stream %q cannot change its members while fewer than %d of its %d voters are online",
			c.Name, len(voters)/2+1, len(voters))
	}
	// Those with the data come first, and so are the ones that stay.
	established := nodesOf(slices.DeleteFunc(slices.Clone(a.Members), joining))
	target, err := placement.Adjust(placement.RequestFor(c), slices.Concat(established, nodesOf(a.Joining)), nil, nodes)
	if err != nil {
		return nil, err
	}
	sound := func(id proto.NodeID) bool { return online(id) && slices.Contains(established, id) }
	if len(target) < len(a.Members) && len(a.Joining) > 0 && !slices.ContainsFunc(target, sound) {
		return nil, proto.Errorf(proto.CodeUnsafe, "stream %q is moving, and would keep no replica that has its data; wait for the move to end", c.Name)
	}
	return target, nil
}
