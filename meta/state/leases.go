package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// maxTombstones is part of the semantics version. Beyond it, the oldest name is free early.
const maxTombstones = 4096

// ReviseQueue replaces a classic queue's configuration and that of its own consumer
// together, if Revision is still the stream's. Its name and placement stay.
type ReviseQueue struct {
	Stream   proto.StreamID       `cbor:"1,keyasint"`
	Revision uint64               `cbor:"2,keyasint"`
	Config   proto.StreamConfig   `cbor:"3,keyasint"`
	Consumer proto.ConsumerConfig `cbor:"4,keyasint"`
}

func (op *ReviseQueue) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.streams[op.Stream]
	if old == nil {
		return nil, streamGone(op.Stream)
	}
	changed, err := op.check(s, old)
	if err != nil {
		return nil, err
	}
	if !changed && old.Config.Equal(&op.Config) {
		return old, nil
	}
	own := *old.Consumers[proto.QueueConsumer]
	before := streamUsage(old.Tenant, &old.Config).plus(consumerUsage(&own.Config))
	if changed {
		own.Config, own.Revision = op.Consumer, at.index
	}
	if err := s.claim(old.Tenant, streamUsage(old.Tenant, &op.Config).plus(consumerUsage(&own.Config)).minus(before)); err != nil {
		return nil, err
	}
	return s.revise(old, at, func(a *proto.Assignment) {
		a.Config, a.Consumers = op.Config, maps.Clone(old.Consumers)
		a.Consumers[proto.QueueConsumer] = &own
	}), nil
}

// check also reports whether the consumer changes.
func (op *ReviseQueue) check(s *State, old *proto.Assignment) (changed bool, err error) {
	config := &op.Config
	switch {
	case old.Revision != op.Revision:
		return false, proto.Errorf(proto.CodeConflict, "queue %q was changed in the meantime", proto.QueueName(old.Config.Name))
	case old.Config.Restoring():
		return false, old.Config.Unfinished()
	case !old.Config.ClassicQueue() || config.Name != old.Config.Name || config.Restoring() || !config.SamePlacement(&old.Config) || op.Consumer.Name != proto.QueueConsumer:
		return false, proto.Errorf(proto.CodeBadRequest, "a revision needs a classic queue, and keeps its name, placement and consumer")
	}
	if err := config.ValidateUpdate(&old.Config); err != nil {
		return false, err
	}
	if err := cmp.Or(s.checkStream(old.Tenant, config, old.Consumers), checkConsumer(config, &op.Consumer)); err != nil {
		return false, err
	}
	return admit(&op.Consumer, proto.UpdateOnly, config, old)
}

// tombstone says when a leased queue was deleted.
type tombstone struct {
	Tenant string `json:"tenant"`
	Stream string `json:"stream"`
	Time   int64  `json:"time"`
}

// bury remembers the deletion of a leased queue, and forgets those that no longer count.
func (s *State) bury(a *proto.Assignment, at stamp) {
	if a.Config.Leased() == nil || a.Config.Restoring() {
		return
	}
	s.tombstones = slices.DeleteFunc(s.tombstones, func(t tombstone) bool {
		return t.Tenant == a.Tenant && t.Stream == a.Config.Name || time.Duration(at.time-t.Time) >= proto.MaxCooldown
	})
	s.tombstones = append(s.tombstones, tombstone{a.Tenant, a.Config.Name, at.time})
	s.tombstones = slices.Delete(s.tombstones, 0, max(0, len(s.tombstones)-maxTombstones))
}

func (op *CreateStream) checkCooldown(s *State, at stamp) error {
	if op.Declare == nil || op.Declare.Cooldown <= 0 {
		return nil
	}
	for _, t := range s.tombstones {
		// A leader whose clock is far behind the last one's must not hold the name that much longer.
		if t.Tenant == op.Tenant && t.Stream == op.Config.Name && time.Duration(at.time-t.Time).Abs() < op.Declare.Cooldown {
			return proto.Errorf(proto.CodeTooSoon, "queue %q was deleted less than %v ago", proto.QueueName(t.Stream), op.Declare.Cooldown)
		}
	}
	return nil
}

// validLease is validText for what a leased queue keeps.
func validLease(c *proto.LeaseConfig) bool {
	return c == nil || validText(c.Attributes, c.Secret) && validText(c.Tags)
}
