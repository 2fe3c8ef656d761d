package state_test

import (
	"math"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	own        = proto.QueueConsumer
	ackTimeout = time.Minute
	// everything is the Received of a gateway that lost no delivery on the way.
	everything = math.MaxUint64
)

var intoQueue = proto.QueueSubject("S")

// newQueue returns a queue named S, whose store the caller closes.
func newQueue(t failer, spec proto.QueueSpec) *stream {
	spec.Name, spec.Replicas, spec.AckTimeout = "S", 1, ackTimeout
	config, consumers := spec.Configs()
	s := &stream{replica: newReplica(t, 0), clock: epoch}
	s.assignment = proto.Assignment{Config: config, Revision: 1, Consumers: map[string]*proto.ConsumerAssignment{}}
	for _, c := range consumers {
		s.assign(c)
	}
	s.catchUp()
	return s
}

func (s *stream) close() { s.store.Close() }

// addGroup gives a classic queue a group, with the queue's own settings.
func (s *stream) addGroup(name string) {
	config := s.assignment.Consumers[own].Config
	config.Name, config.Start = name, proto.StartNew
	s.durable(config)
}

func (s *stream) enqueue(count int) { s.publish(slices.Repeat([]string{intoQueue}, count)...) }

func (s *stream) tryJoin(p proto.Presence) *proto.Error {
	if p.Start == nil {
		p.Start = make([]uint64, s.Partitions())
	}
	return s.command(proto.Command{Join: &p}).Err
}

// join makes each member's first attempt.
func (s *stream) join(group string, members ...proto.MemberKey) {
	s.t.Helper()
	for _, member := range members {
		wantCode(s.t, s.tryJoin(proto.Presence{Member: member, Attempt: 1, Group: group}), "")
	}
}

func (s *stream) leave(member proto.MemberKey, received uint64) {
	s.command(proto.Command{Leave: &proto.Presence{Member: member, Received: received}})
}

func (s *stream) evict(members ...proto.MemberKey) { s.commit(proto.Entry{Evict: members}) }

// deal sends a member up to most deliveries, as a leader would.
func (s *stream) deal(group string, member proto.MemberKey, attempt uint64, most int) (deliveries []proto.Delivery) {
	s.t.Helper()
	cursor := s.Cursor(group)
	hand := cursor.Hand(member, attempt)
	if hand == nil {
		s.t.Fatalf("member %d of %s is not there at attempt %d", member, group, attempt)
	}
	for cursor.DealTo(hand); len(deliveries) < most && !hand.Alone; {
		d, ok, err := cursor.Peek()
		if check(s.t, err); !ok {
			break
		}
		cursor.Take(&d)
		deliveries = append(deliveries, d)
	}
	if len(deliveries) > 0 {
		s.commit(proto.Entry{Deliveries: []proto.Deliver{cursor.Plan()}})
	}
	return deliveries
}

// wantDeal takes all that a member of the queue's own group can be sent.
func (s *stream) wantDeal(member proto.MemberKey, want ...uint64) []proto.Delivery {
	s.t.Helper()
	deliveries := s.deal(own, member, 1, math.MaxInt)
	list(s.t, "deliveries", seqsOf(deliveries), want...)
	return deliveries
}

// settle returns why a verdict was declined.
func (s *stream) settle(ack proto.Ack) *proto.Error {
	return s.write(proto.Batch{Acks: []proto.Ack{ack}}).Declined[0]
}

func verdict(d proto.Delivery, kind proto.AckKind, check proto.AckCheck, forwards ...proto.Message) proto.Ack {
	return proto.Ack{Consumer: own, Seq: d.Seq, ConsumerSeq: d.ConsumerSeq, Kind: kind, Check: check, Forwards: forwards}
}

func position(group string, partition int, next uint64) proto.Ack {
	return proto.Ack{Kind: proto.Commit, Consumer: group, Partition: partition, Seq: next}
}

func (s *stream) queueState() *proto.QueueState {
	state, err := s.QueueState()
	check(s.t, err)
	return state
}

// restartUnchanged fails if a checkpoint leaves anything out of the digest.
func (s *stream) restartUnchanged() {
	s.t.Helper()
	before := s.digest()
	s.restart()
	equal(s.t, "the digest after a restart", s.digest(), before)
}

// restored returns a copy that has been through a backup, and an entry since.
func (s *stream) restored() *stream {
	config, parts := s.backUp()
	copied := stage(s.t, config, parts, s.clock)
	copied.open(config)
	copied.pass(0)
	return copied
}
