package meta

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// quorumGrace is how long a request waits for a majority to become reachable,
// which lets it ride out a link that is being remade.
const quorumGrace = 750 * time.Millisecond

// voters returns the voters of the latest configuration, committed or not.
func (g *Group) voters() []proto.MemberID {
	r := g.raft.Load()
	if r == nil {
		return nil
	}
	return votersOf(0, r.GetConfiguration().Configuration()).Voting
}

func (g *Group) votes(member proto.MemberID) bool { return slices.Contains(g.voters(), member) }

func hasMajority(voters []proto.MemberID, counts func(proto.MemberID) bool) bool {
	count := 0
	for _, voter := range voters {
		if counts(voter) {
			count++
		}
	}
	return count > len(voters)/2
}

func (g *Group) hasQuorum() bool { return hasMajority(g.voters(), g.isUp) }

// isReplaced reports whether a member is dead for good, though its node may be up.
func (g *Group) isReplaced(m proto.MemberID) (yes bool) {
	if m.Node() == g.mesh.Self() {
		return m != g.self.Member
	}
	if _, yes = g.succeeded.Load(m); !yes {
		g.machine.read(func(s *state.State) { yes = s.Replaced(m) })
	}
	return yes
}

func (g *Group) isUp(m proto.MemberID) bool      { return g.mesh.Up(m.Node()) && !g.isReplaced(m) }
func (g *Group) isHealthy(m proto.MemberID) bool { return g.mesh.Healthy(m.Node()) && !g.isReplaced(m) }

// CheckQuorum says why this node does not reach a majority of the voters, if it does not.
// A voter that has lost its files is out of reach, though its node is up.
func (g *Group) CheckQuorum() error {
	if g.hasQuorum() {
		return nil
	}
	return g.explainNoQuorum()
}

// explainNoQuorum is the error for when hasQuorum is false.
func (g *Group) explainNoQuorum() error {
	voters := g.voters()
	if len(voters) == 0 {
		return g.notJoined()
	}
	var missing []string
	for _, voter := range voters {
		if g.isReplaced(voter) {
			missing = append(missing, g.nameOf(voter.Node())+" (it has lost its meta files)")
		} else if !g.mesh.Up(voter.Node()) {
			missing = append(missing, g.nameOf(voter.Node()))
		}
	}
	return proto.Errorf(proto.CodeUnavailable, "the meta group has no quorum: it needs %d of its %d voters, and this node cannot reach %s",
		len(voters)/2+1, len(voters), strings.Join(missing, ", "))
}

// notJoined is the error for a node that is in no cluster, with the reason if it is known.
func (g *Group) notJoined() error {
	message := "this node has not joined a cluster yet"
	if obstacle := g.obstacle.Load(); obstacle != nil {
		message += ": " + *obstacle
	}
	return &proto.Error{Code: proto.CodeUnavailable, Message: message}
}

func (g *Group) explainStop() error {
	if err := g.Err(); err != nil {
		return proto.Errorf(proto.CodeUnavailable, "this node's member of the meta group has stopped: %v", err)
	}
	return proto.Errorf(proto.CodeUnavailable, "this node is shutting down")
}

// nameOf returns a node's name for a message, or else its id.
func (g *Group) nameOf(node proto.NodeID) string {
	var peers []state.Peer
	g.machine.read(func(s *state.State) { peers = s.Peers() })
	if i := slices.IndexFunc(peers, func(p state.Peer) bool { return p.Member.Node() == node }); i >= 0 {
		return peers[i].Name
	}
	if p, known := g.mesh.Peer(node); known {
		return p.Name
	}
	return string(node)
}

// waiter is one request's patience. It lasts while a majority is reachable, and
// for quorumGrace beyond that.
type waiter struct {
	group *Group
	ctx   context.Context
	grace <-chan time.Time // runs while there is no quorum
}

// until waits for done, which it checks at each step of the group or the mesh,
// and when wake is closed. Its errors are proto.CodeUnavailable.
func (w *waiter) until(wake <-chan struct{}, done func() bool) error {
	g := w.group
	for {
		progress, links := g.progress.Next(), g.mesh.Changed()
		if g.hasQuorum() {
			w.grace = nil
		} else if w.grace == nil {
			w.grace = time.After(quorumGrace)
		}
		if done() {
			return nil
		}
		select {
		case <-wake:
		case <-progress:
		case <-links:
		case <-w.grace:
			if !g.hasQuorum() {
				return g.explainNoQuorum()
			}
			w.grace = nil
		case <-w.ctx.Done():
			return w.explainTimeout()
		case <-g.ctx.Done():
			return g.explainStop()
		}
	}
}

func (w *waiter) explainTimeout() error {
	g := w.group
	if !g.hasQuorum() {
		return g.explainNoQuorum()
	}
	situation := "it has no leader"
	if leader, known := g.Leader(); known {
		situation = fmt.Sprintf("its leader is %s", g.nameOf(leader))
	}
	return proto.Errorf(proto.CodeUnavailable, "gave up waiting for the meta group (%s): %v", situation, w.ctx.Err())
}
