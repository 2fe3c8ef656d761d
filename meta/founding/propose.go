package founding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/flotillamq/flotilla/proto"
)

var errOvertaken = errors.New("another node is founding the cluster")

// Try makes one attempt to learn or to settle the charter, which the caller
// then commits. An error says what the node is waiting for; unless Err is set,
// the caller tries again. Calls must not overlap.
//
// Even a lone founder goes through every phase: another node may link to it, and
// propose, before it has committed.
func (n *Node) Try(ctx context.Context) (*Charter, error) {
	n.mu.Lock()
	rejoining, reinstated := n.rejoining, n.reinstated
	n.mu.Unlock()
	if reinstated != nil {
		return reinstated, nil
	}
	if rejoining != nil {
		return n.find(ctx, *rejoining)
	}
	return n.propose(ctx)
}

// find returns the charter of that cluster, or of any if it is empty.
func (n *Node) find(ctx context.Context, cluster proto.ClusterID) (*Charter, error) {
	for _, node := range n.config.Network.Reachable() {
		if _, c, _ := n.poll(ctx, []proto.NodeID{node}, request{}); c != nil && (cluster == "" || c.Cluster == cluster) {
			return c, nil
		}
	}
	return nil, errors.New("no reachable node has intact files of its cluster")
}

func (n *Node) propose(ctx context.Context) (*Charter, error) {
	nodes := append(n.config.Network.Reachable(), n.config.ID)
	survey, existing, err := n.poll(ctx, nodes, request{})
	if existing != nil || err != nil {
		return existing, err
	}
	founders, err := n.chooseFounders(survey)
	if err != nil {
		return nil, err
	}

	b := ballot{Proposer: n.config.ID}
	for _, s := range survey {
		b.Round = max(b.Round, s.Record.Promised.Round+1)
	}
	promises, existing, err := n.poll(ctx, nodes, request{Ballot: b})
	if existing != nil || err != nil {
		return existing, err
	}
	charter, err := unfinished(promises)
	if err != nil {
		return nil, err
	}
	charter = cmp.Or(charter, newCharter(founders))
	if _, existing, err = n.poll(ctx, nodes, request{Ballot: b, Charter: charter}); existing != nil || err != nil {
		return existing, err
	}
	return charter, nil
}

// poll sends r to every node, and succeeds only if all of them grant it. If any
// belongs to a cluster already, it returns that cluster's charter instead.
func (n *Node) poll(ctx context.Context, nodes []proto.NodeID, r request) (answers []*status, existing *Charter, err error) {
	answers = make([]*status, len(nodes))
	failures := make([]error, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { answers[i], failures[i] = n.call(ctx, node, r) })
	}
	calls.Wait()
	for i, s := range answers {
		switch {
		case failures[i] != nil:
			err = fmt.Errorf("node %s did not answer: %w", nodes[i], failures[i])
		case s.Record.Committed != nil:
			return nil, s.Record.Committed, nil
		case r.Ballot.Round != 0 && s.Record.Promised != r.Ballot:
			err = errOvertaken
		}
	}
	return answers, nil, err
}

func (n *Node) call(ctx context.Context, node proto.NodeID, r request) (*status, error) {
	if node == n.config.ID {
		return n.answer(r)
	}
	reply, err := n.config.Network.Call(ctx, node, proto.Encode(&r))
	if err != nil {
		return nil, err
	}
	s := new(status)
	return s, proto.DecodeTransient(reply, s)
}

// chooseFounders returns the first Expect nodes by name, if it is time to found
// the cluster and this node's turn to propose.
func (n *Node) chooseFounders(survey []*status) ([]*status, error) {
	willing := slices.DeleteFunc(slices.Clone(survey), func(s *status) bool { return s.Expect == 0 || slices.ContainsFunc(survey, s.defersTo) })
	expect, err := n.expectation(willing)
	if err != nil {
		return nil, err
	}
	for _, s := range survey {
		for _, other := range s.Reaches {
			if !slices.ContainsFunc(survey, func(known *status) bool { return known.node() == other }) {
				return nil, fmt.Errorf("node %q reaches node %s, and this one does not", s.Name, other)
			}
		}
	}
	slices.SortFunc(willing, func(a, b *status) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.node(), b.node()))
	})
	distinct := slices.CompactFunc(slices.Clone(willing), func(a, b *status) bool { return a.Name == b.Name })
	switch {
	case len(distinct) < expect && len(distinct) < len(willing):
		return nil, fmt.Errorf("%d of %d founders are present, not counting nodes with a duplicate name", len(distinct), expect)
	case len(distinct) < expect:
		return nil, fmt.Errorf("%d of %d founders are present", len(distinct), expect)
	case distinct[0].node() != n.config.ID:
		// Safety does not need a single proposer, but rivals would undo each other's rounds.
		return nil, errOvertaken
	}
	return distinct[:expect], nil
}

// expectation returns how many founders it takes, if this node is to be one. An
// unsure node goes along with a higher figure than its own.
func (n *Node) expectation(willing []*status) (int, error) {
	if n.config.Expect == 0 {
		return 0, errors.New("no reachable node belongs to a cluster, and this one expects no founders")
	}
	if !slices.ContainsFunc(willing, func(s *status) bool { return s.node() == n.config.ID }) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.deferring = true
		return 0, errors.New("this node leaves the founding to the seeds in its routes; pass --expect to make it a founder")
	}
	expect := n.config.Expect
	if n.config.Unsure {
		expect = slices.MaxFunc(willing, func(a, b *status) int { return cmp.Compare(a.Expect, b.Expect) }).Expect
	}
	for _, s := range willing {
		if s.Expect > expect || s.Expect < expect && !s.Unsure {
			return 0, fmt.Errorf("node %q expects %d founders and this one expects %d; they must agree", s.Name, s.Expect, expect)
		}
	}
	return expect, nil
}

// unfinished returns the charter of an earlier round if that may have taken
// effect, in which case no other may be proposed.
func unfinished(promises []*status) (*Charter, error) {
	latest := slices.MaxFunc(promises, func(a, b *status) int { return a.Record.AcceptedAt.compare(b.Record.AcceptedAt) })
	charter := latest.Record.Accepted
	if charter == nil {
		return nil, nil
	}
	var absent error
	for _, founder := range charter.Founders {
		i := slices.IndexFunc(promises, func(s *status) bool { return s.Record.Member == founder.Member })
		if i < 0 {
			absent = fmt.Errorf("founder %q may have completed an earlier founding and is not reachable; "+
				"if it is gone for good, empty the data directories of the nodes that wait for it", founder.Name)
		} else if held := promises[i].Record.Accepted; held == nil || held.Cluster != charter.Cluster {
			return nil, nil // this founder never accepted it, and has now promised not to
		}
	}
	return charter, absent
}

func newCharter(founders []*status) *Charter {
	c := &Charter{Cluster: proto.ClusterID(proto.RandomID())}
	for _, s := range founders {
		c.Founders = append(c.Founders, Founder{Member: s.Record.Member, Name: s.Name, Tags: s.Tags})
	}
	return c
}
