package meta

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/meta/disk"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// surveyInterval paces the surveys of a member that has a leader, between changes in the mesh.
const surveyInterval = 2 * time.Second

// standing asks, with Node alone, how a member and that node stand. The rest is the answer.
type standing struct {
	Node proto.NodeID `cbor:"1,keyasint,omitempty"`
	// Released says that Node has been removed, and has left the Raft configuration.
	Released bool `cbor:"2,keyasint,omitempty"`

	Member    proto.MemberID  `cbor:"3,keyasint,omitempty"`
	Cluster   proto.ClusterID `cbor:"4,keyasint,omitempty"`
	Epoch     uint64          `cbor:"5,keyasint,omitempty"`
	LastTerm  uint64          `cbor:"6,keyasint,omitempty"`
	LastIndex uint64          `cbor:"7,keyasint,omitempty"`
	// Version is the cluster's in the member's map, and Supports its build's.
	Version  uint32 `cbor:"8,keyasint,omitempty"`
	Supports uint32 `cbor:"9,keyasint,omitempty"`
}

// compareLogs orders members as an election would, the better last.
func compareLogs(a, b standing) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex))
}

// withLogs returns the members that hold a log, the best first. An empty one is no
// authority, whatever its epoch: giving way to it could cost the last copy of the map.
func withLogs(members []standing) []standing {
	members = slices.DeleteFunc(slices.Clone(members), func(s standing) bool { return s.LastIndex == 0 })
	slices.SortFunc(members, func(a, b standing) int { return compareLogs(b, a) })
	return members
}

func (g *Group) standing(node proto.NodeID) standing {
	s := standing{Released: g.released(node), Member: g.self.Member, Cluster: g.Cluster(), Version: g.Version(), Supports: g.self.Supports()}
	if s.Cluster != "" {
		s.Epoch = g.store.Epoch()
		s.LastIndex, s.LastTerm = g.store.Last()
	}
	return s
}

func (g *Group) serveStanding(body []byte) ([]byte, error) {
	var s standing
	if err := proto.DecodeTransient(body, &s); err != nil {
		return nil, err
	}
	return proto.Encode(g.standing(s.Node)), nil
}

// survey asks every other node that is up how it stands. silent are those that gave no
// answer, and may yet be working: one whose member has stopped says so.
func (g *Group) survey(ctx context.Context) (answers []standing, silent []proto.NodeID) {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	request := proto.Encode(standing{Node: g.mesh.Self()})
	cluster := cmp.Or(g.Cluster(), g.config.Cluster)
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, node := range (foundingNetwork{g.mesh}).Reachable() {
		calls.Go(func() {
			var s standing
			reply, err := g.mesh.Call(ctx, node, standingService, request)
			if err == nil {
				err = proto.DecodeTransient(reply, &s)
			}
			mu.Lock()
			defer mu.Unlock()
			if err == nil && (s.Cluster == "" || s.Cluster == cluster) {
				answers = append(answers, s)
			} else if err != nil && proto.CodeOf(err) != proto.CodeNotLeader && g.mesh.Up(node) {
				silent = append(silent, node)
			}
		})
	}
	calls.Wait()
	return answers, silent
}

// watchStanding learns from the other nodes what no leader would tell this member:
// that it was removed, that its epoch is over, or that a voter has lost its files.
func (g *Group) watchStanding() {
	for {
		links := g.mesh.Changed()
		voters := g.voters() // first, so that no answer is older than a voter
		answers, _ := g.survey(g.ctx)
		g.noteSuccessors(voters, answers)
		if err := g.heed(answers); err != nil && !errors.Is(err, disk.ErrPaused) && g.ctx.Err() == nil {
			g.fail(err)
		}
		if !g.awaitNextSurvey(links) {
			return
		}
	}
}

func (g *Group) awaitNextSurvey(links <-chan struct{}) bool {
	if g.adrift() {
		return pause(g.ctx, links, nil, time.After(joinInterval))
	}
	ctx, cancel := context.WithTimeout(g.ctx, surveyInterval)
	defer cancel()
	for {
		changed := g.changed.Next()
		if g.adrift() || closed(links) || !pause(ctx, changed, links, nil) {
			return g.ctx.Err() == nil
		}
	}
}

// adrift reports whether the member lacks a leader, or is on its way out.
func (g *Group) adrift() bool {
	_, hasLeader := g.Leader()
	return !hasLeader || g.Synced() && !g.isPeer()
}

// heed acts on a survey, and returns why the member must stop. It believes any one
// node, since a map holds only what is committed.
func (g *Group) heed(answers []standing) error {
	own := g.standing(g.mesh.Self())
	for _, s := range withLogs(append(answers, own)) {
		if s.Epoch > own.Epoch {
			return g.joinEpoch(s)
		}
		if s.Epoch < own.Epoch {
			break // its map may hold what a recovery has undone
		}
		// The leader stops sending to a member before its removal is committed.
		if s.Released && g.adrift() {
			return ErrRemoved
		}
		if err := state.CheckVersion(s.Version); err != nil {
			return err
		}
	}
	return nil
}

// noteSuccessors marks the voters whose nodes now run another member. Without a
// majority, the map could never say so.
func (g *Group) noteSuccessors(voters []proto.MemberID, answers []standing) {
	for _, voter := range voters {
		succeeded := slices.ContainsFunc(answers, func(s standing) bool { return s.Member.Node() == voter.Node() && s.Member != voter })
		if !succeeded {
			continue
		}
		if _, known := g.succeeded.LoadOrStore(voter, true); !known {
			g.log.Warn().Str("peer", g.nameOf(voter.Node())).Msg("a voter of the meta group has lost its files, and with them its vote")
			g.announce(false)
		}
	}
}
