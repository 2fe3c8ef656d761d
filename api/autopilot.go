package api

import (
	"context"
	"errors"
	"time"

	"github.com/flotillamq/flotilla/api/autopilot"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/wake"
)

const (
	// autopilotPace is the least time between rounds, however often the map changes.
	autopilotPace = 100 * time.Millisecond
	// While something is amiss, rounds also come unprompted, since elections, catching
	// up and free space announce nothing. They slow down while they achieve nothing.
	firstRetry = 250 * time.Millisecond
	lastRetry  = 8 * time.Second
	// maxStepping keeps step-downs that hang from holding up the replicas.
	maxStepping = 10 * time.Second
)

// AutopilotConfig tunes RunAutopilot.
type AutopilotConfig struct {
	// RebuildAfter is how long a node may be offline before its replicas are rebuilt
	// elsewhere. With zero, they never are.
	RebuildAfter time.Duration
}

// RunAutopilot blocks until ctx ends. Every node runs it, and it acts on the one
// that leads the meta group. While nothing is amiss it sends nothing and has no timer.
func (s *Service) RunAutopilot(ctx context.Context, config AutopilotConfig) {
	pilot := autopilot.New(s.mesh.Self(), config.RebuildAfter)
	retry := firstRetry
	for wake.Sleep(ctx, autopilotPace) {
		links, assignments := s.mesh.Changed(), s.meta.Changed()
		now := time.Now()
		hadWork, acted := s.fly(ctx, pilot, now)
		if acted || !hadWork {
			retry = firstRetry
		}
		var again, alarm <-chan time.Time
		if hadWork {
			again, retry = time.After(retry), min(2*retry, lastRetry)
		}
		if at := pilot.Alarm(now); !at.IsZero() {
			alarm = time.After(time.Until(at))
		}
		select {
		case <-links:
		case <-assignments:
			retry = firstRetry
		case <-again:
		case <-alarm:
			retry = firstRetry
		case <-ctx.Done():
		}
	}
}

// fly is one round.
func (s *Service) fly(ctx context.Context, pilot *autopilot.Pilot, now time.Time) (hadWork, acted bool) {
	c := s.surveyNodes()
	pilot.Observe(c, now)
	if c.Leader != s.mesh.Self() || s.retired.Load() {
		return false, false
	}
	c.Streams = s.meta.AllStreams()
	if !pilot.HasWork(c, now) {
		return false, false
	}
	s.takeCensus(ctx, c, nil)
	acted, err := s.carryOut(ctx, pilot.Decide(c, now))
	if err != nil && ctx.Err() == nil {
		s.log.Info().Err(err).Msg("the autopilot will try again")
	}
	return true, acted
}

func (s *Service) carryOut(ctx context.Context, plan autopilot.Plan) (acted bool, err error) {
	stepping, cancel := context.WithTimeout(ctx, maxStepping)
	defer cancel()
	made, err := s.stepDowns(stepping, plan.StepDowns)
	acted = len(made) > 0
	for _, change := range plan.Changes {
		failure := s.reassign(ctx, change.Change, change.Why)
		if a := change.Stream; failure == nil && !a.Internal() {
			s.auditOwn(a.Tenant, rules.MoveStream, a.Config.Name, nil)
		}
		acted, err = acted || failure == nil, errors.Join(err, failure)
	}
	for _, node := range plan.Removals {
		name := s.nodeName(node)
		failure := s.removePeer(ctx, node, "it was superseded, and holds nothing")
		if failure == nil {
			s.auditOwn("", rules.RemoveNode, name, nil)
		}
		acted, err = acted || failure == nil, errors.Join(err, failure)
	}
	if plan.MetaLeader == "" {
		return acted, err
	}
	leader, failure := s.meta.StepDown(ctx, plan.MetaLeader)
	if failure == nil {
		s.log.Info().Str("to", s.nodeName(leader)).Str("reason", "this node is draining").Msg("moved the meta group's leader")
	}
	return acted || failure == nil, errors.Join(err, failure)
}
