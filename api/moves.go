package api

import (
	"context"
	"fmt"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

// StepDown hands a stream, and so its consumers, to the named node or to any, and
// returns the new leader's name.
func (t *Tenant) StepDown(ctx context.Context, stream, to string) (leader string, err error) {
	a, err := t.find(ctx, stream)
	if err != nil {
		return "", err
	}
	id, err := t.service.successor(ctx, to)
	if err != nil {
		return "", err
	}
	if id, err = t.remote(a).StepDown(ctx, id); err != nil {
		return "", err
	}
	return t.service.nodeName(id), nil
}

// Move gives a stream new members, and returns once that is recorded.
func (t *Tenant) Move(ctx context.Context, stream string, nodes []string) error {
	a, err := t.latest(ctx, stream)
	if err != nil {
		return err
	}
	target := make([]proto.NodeID, len(nodes))
	for i, name := range nodes {
		node, err := t.service.findNode(ctx, name)
		if err != nil {
			return err
		}
		target[i] = node.ID
	}
	if members := topology.NodesOf(a.Members); len(target) == len(members) && len(topology.Without(members, target)) == 0 {
		return nil // so that a request can be repeated
	}
	if err := t.service.surveyStream(ctx, a).CheckMove(a, target); err != nil {
		return err
	}
	if err := t.service.reassign(ctx, topology.Change{Stream: a, Nodes: target}, "an operator moved it"); err != nil {
		return err
	}
	return t.awaitNews(ctx, a.ID)
}

// ReplacePeer moves a stream's replica from one node to another, which is chosen if
// with is empty. It returns once that is recorded.
func (t *Tenant) ReplacePeer(ctx context.Context, stream, node, with string) error {
	a, err := t.latest(ctx, stream)
	if err != nil {
		return err
	}
	from, err := t.service.findNode(ctx, node)
	if err != nil {
		return err
	}
	var to proto.NodeInfo
	if with != "" {
		if to, err = t.service.findNode(ctx, with); err != nil {
			return err
		}
	}
	if err := t.service.replace(ctx, a, from.ID, to.ID, "an operator replaced a replica"); err != nil {
		return err
	}
	return t.awaitNews(ctx, a.ID)
}

// awaitNews returns once a stream's leader has the latest assignment, so that the
// next read shows the move, or its end.
func (t *Tenant) awaitNews(ctx context.Context, id proto.StreamID) (err error) {
	if a := t.service.meta.StreamByID(id); a != nil {
		err = t.remote(a).AwaitRevision(ctx, a.Revision)
	}
	return pendingIfUnavailable(err)
}

// AwaitSettled returns once a stream's group has the members that it is assigned.
// It gives up, with CodeOutcomeUnknown, on a move that stays blocked.
func (t *Tenant) AwaitSettled(ctx context.Context, stream string) error {
	a, err := t.find(ctx, stream)
	if err != nil {
		return err
	}
	if err := t.service.awaitSettled(ctx, a); err != nil {
		return err
	}
	return t.awaitNews(ctx, a.ID)
}

// latest is find for a decision, which must not rest on a stale assignment.
func (t *Tenant) latest(ctx context.Context, stream string) (*proto.Assignment, error) {
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	return t.find(ctx, stream)
}

func (s *Service) replace(ctx context.Context, a *proto.Assignment, from, to proto.NodeID, why string) error {
	target, err := s.surveyStream(ctx, a).Replace(a, from, to)
	if err != nil {
		return err
	}
	return s.reassign(ctx, topology.Change{Stream: a, Nodes: target}, why)
}

// reassign fails with CodeConflict if the members have changed since they were judged.
func (s *Service) reassign(ctx context.Context, change topology.Change, why string) error {
	a := change.Stream
	if _, err := s.meta.Reassign(ctx, a.ID, a.Layout, change.Nodes); err != nil {
		return err
	}
	c := s.surveyNodes()
	s.log.Info().Str("tenant", a.Tenant).Str("stream", a.Config.Name).Str("from", c.Names(topology.NodesOf(a.Members))).
		Str("to", c.Names(change.Nodes)).Str("reason", why).Msg("moving a stream's replicas")
	return nil
}

func (s *Service) awaitSettled(ctx context.Context, a *proto.Assignment) error {
	name, id := a.Config.Name, a.ID
	settled := func() (bool, error) {
		if a = s.meta.StreamByID(id); a == nil {
			return false, proto.StreamNotFound(name)
		}
		return a.Settled(), nil
	}
	blocked := func() error {
		if err := s.meta.CatchUp(ctx); err != nil {
			return err
		}
		return s.surveyStream(ctx, a).Blocked(a)
	}
	return s.await(ctx, fmt.Sprintf("stream %q is still moving", name), checkInterval, settled, blocked)
}
