package meta

import (
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
)

// hurryInterval is the longest wait between two checks for a silent leader.
const hurryInterval = 150 * time.Millisecond

// supervise follows the instance's role until the instance is to be closed. It
// returns the reason if that is work for between instances, or a full disk.
func (in *instance) supervise() (work func(), full error) {
	g := in.group
	observations := make(chan raft.Observation, 1) // a wake-up only: the role is read afresh
	in.raft.RegisterObserver(raft.NewObserver(observations, false, nil))
	defer g.setLeader("")
	defer in.resign()

	var hurry <-chan time.Time
	for {
		links := g.mesh.Changed()
		in.followRole()
		if in.shouldWithdraw() {
			g.log.Warn().Msg("giving up the lead of the meta group, because this node's disk is not well")
			return nil, nil
		}
		if !in.wantsElection() {
			hurry = nil
		} else if hurry == nil {
			hurry = time.After(in.hurryDelay())
		}
		select {
		case <-observations:
		case <-links:
		case <-hurry:
			hurry = nil
			in.checkLeaderNow()
		case work := <-g.interludes:
			return work, nil
		case full := <-g.diskFull:
			return nil, full
		case <-in.ctx.Done():
			return nil, nil
		}
	}
}

// followRole keeps one leadership alive for each term that this member leads.
func (in *instance) followRole() {
	g := in.group
	leading, term := in.raft.State() == raft.Leader, in.raft.CurrentTerm()
	if l := g.leadership.Load(); l != nil && (!leading || l.term != term) {
		in.resign()
	}
	if leading && g.leadership.Load() == nil {
		g.leadership.Store(in.lead(term))
		g.elections.Add(1)
	}
	_, leader := in.raft.LeaderWithID()
	g.setLeader(proto.MemberID(leader).Node())
}

func (in *instance) resign() {
	if l := in.group.leadership.Swap(nil); l != nil {
		l.cancel()
	}
}

func (g *Group) setLeader(node proto.NodeID) {
	if old, _ := g.Leader(); old == node {
		return
	}
	if node == "" {
		g.leader.Store(nil)
		if g.ctx.Err() == nil {
			g.log.Info().Msg("the meta group has no leader")
		}
	} else {
		g.leader.Store(&node)
		g.log.Info().Str("leader", g.nameOf(node)).Msg("the meta group has a leader")
	}
	g.announce(true)
}

// shouldWithdraw reports whether this member leads on a bad disk, and the others
// could do without it. Heartbeats need no disk, so they would never depose it.
func (in *instance) shouldWithdraw() bool {
	g := in.group
	return g.leadership.Load() != nil && !g.mesh.Healthy(g.mesh.Self()) && hasMajority(g.voters(), g.isHealthy)
}

// wantsElection reports whether the leader is missing or in trouble, and this
// member could gather the votes to replace it.
func (in *instance) wantsElection() bool {
	g := in.group
	if leader, known := g.Leader(); known && g.mesh.Healthy(leader) {
		return false
	}
	return in.raft.State() == raft.Follower && g.mesh.Healthy(g.mesh.Self()) &&
		g.votes(g.self.Member) && g.hasQuorum()
}

// hurryDelay is random, so that members seldom stand together and split the vote.
func (in *instance) hurryDelay() time.Duration {
	if len(in.group.voters()) == 1 {
		return time.Millisecond
	}
	return rand.N(hurryInterval)
}

// checkLeaderNow has a follower see at once whether its leader has been silent
// for the election timeout. On its own it looks only every one to two timeouts,
// even at start. The library looks whenever the timeout is lowered, and what
// follows is an ordinary election, with its pre-vote.
func (in *instance) checkLeaderNow() {
	c := in.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{electionTimeout + 1, electionTimeout} {
		c.HeartbeatTimeout, c.ElectionTimeout = timeout, timeout
		if err := in.raft.ReloadConfig(c); err != nil {
			panic(err) // these timeouts are valid
		}
	}
}

// Vitals never blocks.
func (g *Group) Vitals() proto.MetaVitals {
	_, known := g.Leader()
	return proto.MetaVitals{HasLeader: known, Leading: g.leadership.Load() != nil, Elections: g.elections.Load(), Repairs: g.repairs.Load()}
}
