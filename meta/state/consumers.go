package state

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

func (op *PutConsumer) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.streams[op.Stream]
	if old == nil {
		return nil, streamGone(op.Stream)
	}
	if mode := op.Put.Mode; !slices.Contains([]proto.PutMode{proto.CreateOrUpdate, proto.CreateOnly, proto.UpdateOnly, proto.PauseOnly}, mode) {
		return nil, proto.Errorf(proto.CodeBadRequest, "unknown way to put a consumer: %q", mode)
	}
	var existing *proto.ConsumerConfig
	previous := old.Consumers[op.Put.Config.Name]
	if previous != nil {
		existing = &previous.Config
	}
	put := op.Put.Resolve(existing)
	config := put.Config
	if err := checkConsumer(&old.Config, &config); err != nil {
		return nil, err
	}
	changed, err := admit(&config, put.Mode, &old.Config, old)
	if err != nil {
		return nil, err
	}
	if !changed {
		return old, nil
	}
	if err := s.claimConsumer(old, &config); err != nil {
		return nil, err
	}
	consumer := &proto.ConsumerAssignment{ID: at.index, Revision: at.index, Config: config, Created: at.time}
	if previous != nil {
		consumer.ID, consumer.Created = previous.ID, previous.Created
	}
	return s.revise(old, at, func(a *proto.Assignment) {
		// Clone copies the table as it lies, many times faster than hashing each name again.
		if a.Consumers = maps.Clone(old.Consumers); a.Consumers == nil {
			a.Consumers = map[string]*proto.ConsumerAssignment{}
		}
		a.Consumers[config.Name] = consumer
	}), nil
}

func (s *State) claimConsumer(a *proto.Assignment, c *proto.ConsumerConfig) error {
	if previous := a.Consumers[c.Name]; previous != nil {
		return s.claim(a.Tenant, consumerUsage(c).minus(consumerUsage(&previous.Config)))
	}
	if len(a.Consumers) >= proto.MaxStreamConsumers {
		return proto.Errorf(proto.CodeLimit, "stream %q has reached its limit of %d consumers", a.Config.Name, proto.MaxStreamConsumers)
	}
	return s.claim(a.Tenant, consumerUsage(c))
}

// checkConsumer checks what the map asks of a consumer, beyond what any stream does.
func checkConsumer(stream *proto.StreamConfig, config *proto.ConsumerConfig) error {
	switch {
	case !config.Durable:
		return proto.Errorf(proto.CodeConsumerConfig, "the meta group holds only durable consumers")
	case !validText(config.Metadata, config.Description):
		return proto.Errorf(proto.CodeConsumerConfig, "a consumer's description and metadata must be UTF-8")
	}
	return checkGroupConsumer(stream, config)
}

func (op *DeleteConsumer) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.streams[op.Stream]
	if old == nil {
		return nil, streamGone(op.Stream)
	}
	c := old.Consumers[op.Name]
	if c == nil || op.ID != 0 && op.ID != c.ID {
		return nil, proto.ConsumerNotFound(op.Name)
	}
	if op.Name == proto.QueueConsumer && old.Config.ClassicQueue() {
		return nil, proto.Errorf(proto.CodeBadRequest, "consumer %q holds the messages of queue %q: delete or purge the queue instead", op.Name, proto.QueueName(old.Config.Name))
	}
	s.release(old.Tenant, consumerUsage(&c.Config))
	return s.revise(old, at, func(a *proto.Assignment) {
		a.Consumers = maps.Clone(old.Consumers)
		delete(a.Consumers, op.Name)
	}), nil
}

// admit decides whether a consumer may be put among a's, on a stream of that configuration.
func admit(c *proto.ConsumerConfig, mode proto.PutMode, stream *proto.StreamConfig, a *proto.Assignment) (changed bool, err error) {
	configOf := func(other *proto.ConsumerAssignment) *proto.ConsumerConfig { return &other.Config }
	return c.Admit(mode, stream, proto.BearingOn(c.Name, stream, a.Consumers, configOf))
}

func streamGone(id proto.StreamID) error {
	return proto.Errorf(proto.CodeStreamNotFound, "stream not found: there is none with id %d", id)
}
