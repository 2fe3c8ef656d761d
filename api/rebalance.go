package api

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api/autopilot"
	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	concurrentStepDowns = 8
	// maxLeaderRounds bounds the attempts at step-downs that fail, or go astray.
	maxLeaderRounds = 5
	rebalanceReason = "an operator asked for a rebalance"
)

// Rebalance evens out the replicas and then the leaders, a few streams at a time,
// and returns the moves once they are done. The leader moves of a dry run are an
// estimate, since a group whose leader leaves picks the next one itself.
func (s *Service) Rebalance(ctx context.Context, dryRun bool) ([]proto.Move, error) {
	if err := s.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	if !dryRun {
		if !s.rebalancing.TryLock() {
			return nil, proto.Errorf(proto.CodeConflict, "a rebalance is already under way")
		}
		defer s.rebalancing.Unlock()
	}
	c := onceOpen(ctx, s.survey)
	replicas, leaders := c.PlanRebalance()
	if !dryRun {
		err := s.moveReplicas(ctx, replicas)
		if err == nil {
			leaders, err = s.evenLeaders(ctx)
		}
		if err != nil {
			return nil, proto.Errorf(proto.CodeOutcomeUnknown, "the rebalance stopped partway, and can be run again: %v", err)
		}
	}
	moves := []proto.Move{}
	for _, m := range slices.Concat(replicas, leaders) {
		moves = append(moves, c.Describe(m))
	}
	return moves, nil
}

// moveReplicas makes each stream's moves in order, and judges each anew in its turn.
func (s *Service) moveReplicas(ctx context.Context, moves []topology.Move) error {
	byStream := map[proto.StreamID][]topology.Move{}
	for _, m := range moves {
		byStream[m.Stream.ID] = append(byStream[m.Stream.ID], m)
	}
	moving, ctx := errgroup.WithContext(ctx)
	moving.SetLimit(autopilot.MaxMoving)
	for _, moves := range byStream {
		moving.Go(func() error {
			for _, m := range moves {
				if err := s.moveReplica(ctx, m); err != nil && proto.CodeOf(err) != proto.CodeStreamNotFound {
					return err
				}
			}
			return nil
		})
	}
	return moving.Wait()
}

func (s *Service) moveReplica(ctx context.Context, m topology.Move) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	a := s.meta.StreamByID(m.Stream.ID)
	if a == nil {
		return proto.StreamNotFound(m.Stream.Config.Name)
	}
	if err := s.replace(ctx, a, m.From, m.To, rebalanceReason); err != nil {
		return err
	}
	return s.awaitSettled(ctx, a)
}

// evenLeaders plans again after each round, until there is nothing left to move.
func (s *Service) evenLeaders(ctx context.Context) (done []topology.Move, err error) {
	for round := range maxLeaderRounds {
		var steps []autopilot.StepDown
		for _, m := range s.survey(ctx).BalanceLeaders(topology.AnyStream) {
			steps = append(steps, autopilot.StepDown{Move: m, Why: rebalanceReason})
		}
		if len(steps) == 0 {
			return done, ctx.Err()
		}
		var made []topology.Move
		made, err = s.stepDowns(ctx, steps)
		done = append(done, made...)
		if err != nil && !wake.Sleep(ctx, time.Duration(round+1)*autopilotPace) {
			break
		}
	}
	return done, err
}

// stepDowns tries them all, and returns those that were made and the first failure.
func (s *Service) stepDowns(ctx context.Context, steps []autopilot.StepDown) (made []topology.Move, err error) {
	succeeded := make([]bool, len(steps))
	var stepping errgroup.Group
	stepping.SetLimit(concurrentStepDowns)
	for i, step := range steps {
		stepping.Go(func() error {
			err := s.stepDown(ctx, step)
			succeeded[i] = err == nil
			return err
		})
	}
	err = stepping.Wait()
	for i, step := range steps {
		if succeeded[i] {
			made = append(made, step.Move)
		}
	}
	return made, err
}

// stepDown spares a stream the pause of waiting for a successor that is behind.
func (s *Service) stepDown(ctx context.Context, step autopilot.StepDown) error {
	a, stream := step.Stream, s.streams.Stream(step.Stream)
	answer, err := stream.Query(ctx, wire.Query{Info: &proto.InfoOptions{}})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(answer.Stream.Group.Replicas, func(r proto.ReplicaInfo) bool { return r.Node == step.To && topology.CaughtUp(r) }) {
		return proto.Errorf(proto.CodeBusy, "the replica of stream %q on %s has not caught up", a.Config.Name, s.nodeName(step.To))
	}
	leader, err := stream.StepDown(ctx, step.To)
	if err != nil {
		return err
	}
	s.log.Info().Str("tenant", a.Tenant).Str("stream", a.Config.Name).Str("from", s.nodeName(step.From)).
		Str("to", s.nodeName(leader)).Str("reason", step.Why).Msg("moved a stream's leader")
	return nil
}
