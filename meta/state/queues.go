package state

import (
	"github.com/flotillamq/flotilla/proto"
)

// consumers returns those that a new stream starts with. There are none without a declaration.
func (d *Declaration) consumers(stream *proto.StreamConfig, at stamp) (map[string]*proto.ConsumerAssignment, error) {
	if d == nil || len(d.Consumers) == 0 {
		return nil, nil
	}
	// A consumer's id is the index that created it, so one entry cannot make two.
	if len(d.Consumers) > 1 {
		return nil, proto.Errorf(proto.CodeBadRequest, "a queue is declared with at most one consumer")
	}
	config := d.Consumers[0]
	if err := checkConsumer(stream, &config); err != nil {
		return nil, err
	}
	if _, err := config.Admit(proto.CreateOnly, stream, func(func(*proto.ConsumerConfig) bool) {}); err != nil {
		return nil, err
	}
	return map[string]*proto.ConsumerAssignment{config.Name: {ID: at.index, Revision: at.index, Config: config, Created: at.time}}, nil
}

// limited reports whether the stream counts towards a declaration's MaxQueues.
func limited(c *proto.StreamConfig) bool { return c.ClassicQueue() && c.Leased() == nil }

func (op *CreateStream) checkMaxQueues(s *State) error {
	if op.Declare == nil || op.Declare.MaxQueues <= 0 || !limited(&op.Config) {
		return nil
	}
	if t := s.tenants[op.Tenant]; t != nil && t.limitedQueues >= op.Declare.MaxQueues {
		return proto.Errorf(proto.CodeLimit, "cannot create queue %q: the limit of %d queues is reached", proto.QueueName(op.Config.Name), op.Declare.MaxQueues)
	}
	return nil
}

// checkOwnConsumer keeps a classic queue from opening without the consumer whose
// interest retains its messages.
func checkOwnConsumer(c *proto.StreamConfig, consumers map[string]*proto.ConsumerAssignment) error {
	if c.ClassicQueue() && !c.Restoring() && consumers[proto.QueueConsumer] == nil {
		return proto.Errorf(proto.CodeStreamConfig, "stream %q is a queue, so it needs the consumer %q", c.Name, proto.QueueConsumer)
	}
	return nil
}

// checkGroupConsumer keeps a consumer that a classic queue's subscribers share fit for them.
func checkGroupConsumer(stream *proto.StreamConfig, c *proto.ConsumerConfig) error {
	if _, shared := proto.ConsumerGroup(c.Name); !shared || !stream.ClassicQueue() {
		return nil
	}
	var unfit string
	switch {
	case len(c.Filters) > 0:
		unfit = "filters"
	case c.IdleLimit != 0:
		unfit = "an idle limit"
	case c.OrderBy != proto.Unordered:
		unfit = "an ordering key"
	case c.Priority != proto.PriorityNone:
		unfit = "a priority policy"
	case c.HeadersOnly:
		unfit = "headers-only delivery"
	case c.DeliverTo != "":
		unfit = "push delivery"
	case c.Ack != proto.AckExplicit:
		unfit = "acks other than explicit"
	default:
		return nil
	}
	return proto.Errorf(proto.CodeConsumerConfig, "consumer %q serves the subscribers of queue %q, so it cannot have %s", c.Name, proto.QueueName(stream.Name), unfit)
}
