package api

import (
	"context"
	"slices"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

const internalReplicas = 3

// upkeep is what an administrator of the cluster may do to its own streams. None of it changes their messages.
var upkeep = []proto.Action{rules.Inspect, rules.VerifyStream, rules.StepDownStream, rules.MoveStream, rules.RecoverStream}

var errInternal = proto.Errorf(proto.CodeForbidden, "the cluster's own streams can be inspected, moved and recovered, but not changed")

// internalStream returns one of the cluster's own, and creates it if need be. It gets as many
// replicas as there are nodes, up to three, and the autopilot keeps that so.
func (s *Service) internalStream(ctx context.Context, config proto.StreamConfig) (*Tenant, *proto.Assignment, error) {
	t := s.TenantOf(proto.InternalTenant)
	a, err := t.find(ctx, config.Name)
	if proto.CodeOf(err) == proto.CodeStreamNotFound {
		config.Replicas = internalReplicas
		if a, err = s.meta.CreateStream(ctx, t.name, config); proto.CodeOf(err) == proto.CodeStreamExists {
			a, err = t.find(ctx, config.Name) // another release's
		}
	}
	return t, a, err
}

// storeInternally publishes to one of the cluster's own streams, and returns the places of
// the messages that are known to be stored.
func (s *Service) storeInternally(ctx context.Context, config proto.StreamConfig, messages []proto.Message) (stored []int) {
	if len(messages) == 0 || ctx.Err() != nil {
		return nil
	}
	t, stream, err := s.internalStream(ctx, config)
	if err != nil {
		return nil
	}
	type answer struct {
		place  int
		stored bool
	}
	answers := make(chan answer, len(messages))
	for i, m := range messages {
		t.Publish(ctx, stream, &proto.Publish{Message: m}, func(r proto.Receipt) { answers <- answer{i, r.Err == nil} })
	}
	for range messages {
		select {
		case a := <-answers:
			if a.stored {
				stored = append(stored, a.place)
			}
		case <-ctx.Done():
		}
	}
	return stored
}

// mayTend reports whether an action on the cluster's own tenant is allowed. A stream of which
// no copy is left can be deleted, and then starts afresh.
func (s *Service) mayTend(action proto.Action, stream string) bool {
	if a := s.meta.Stream(proto.InternalTenant, stream); a != nil && action == rules.DeleteStream {
		c := s.survey(s.serving)
		return !c.HasQuorum(a) && c.BestSurvivor(a) == ""
	}
	return slices.Contains(upkeep, action)
}

// recoverInternal follows a recovery of the cluster, whose operator has given the missing nodes up.
// What it cannot recover is left to the doctor.
func (s *Service) recoverInternal(ctx context.Context) {
	c := s.survey(ctx)
	for _, a := range s.meta.Streams(proto.InternalTenant) {
		survivor := c.BestSurvivor(a)
		if c.HasQuorum(a) || survivor == "" || c.CheckRecovery(a, survivor, false) != nil {
			continue
		}
		_, err := s.meta.RecoverStream(ctx, a.ID, a.Layout, survivor)
		s.log.Warn().Str("stream", a.Config.Name).AnErr("error", err).Msg("recovering one of the cluster's own streams from one replica")
	}
}
