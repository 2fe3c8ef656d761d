package replica

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
	"github.com/flotillamq/flotilla/replica/wire"
)

// declare turns the stream into a queue.
func (c *cluster) declare(spec proto.QueueSpec) {
	c.reassign(func(a *proto.Assignment) {
		spec.Name, spec.Replicas = a.Config.Name, a.Config.Replicas
		config, consumers := spec.Configs()
		a.Config, a.Consumers = config, map[string]*proto.ConsumerAssignment{}
		for _, consumer := range consumers {
			a.Consumers[consumer.Name] = &proto.ConsumerAssignment{ID: a.Revision, Revision: a.Revision, Config: consumer}
		}
	})
	c.queueState()
}

func (c *cluster) queueState() *proto.QueueState { return c.query(wire.Query{Queue: true}).Queue }

func (c *cluster) enqueue(count int) {
	for range count {
		c.send(proto.Publish{Message: proto.Message{Subject: proto.QueueSubject("S")}})
	}
}

func (c *cluster) settleAs(ack proto.Ack) {
	c.t.Helper()
	done := make(chan error, 1)
	c.via("gateway").Ack(c.t.Context(), ack, func(err error) { done <- err })
	c.must(receive(c.t, done))
}

// finish acknowledges deliveries, each of which must still be out.
func (c *cluster) finish(deliveries ...proto.Delivery) {
	c.t.Helper()
	for _, d := range deliveries {
		c.settleAs(proto.Ack{Consumer: proto.QueueConsumer, Seq: d.Seq, ConsumerSeq: d.ConsumerSeq, Check: proto.IfCurrent})
	}
}

// wantInFlight counts after an entry in which more could have been planned.
func (c *cluster) wantInFlight(want uint64) {
	c.t.Helper()
	c.queueState()
	if got := c.queueState().Groups[0].InFlight; got != want {
		c.t.Fatalf("%d messages are in flight; want %d", got, want)
	}
}

// subscriber takes all that it is sent.
type subscriber struct {
	*remote.Subscription
	t          *testing.T
	deliveries chan proto.Delivery
	ended      chan *proto.Error
	// leave returns once what it held has been given back.
	leave func()
}

func (s *subscriber) Deliver(p *proto.Parcel, consumed func()) {
	for _, d := range p.Deliveries {
		s.deliveries <- d
	}
	consumed()
}

func (*subscriber) Led()                   {}
func (s *subscriber) End(err *proto.Error) { s.ended <- err }

func (c *cluster) subscribe(via proto.NodeID, request proto.Pull) *subscriber {
	c.t.Helper()
	s := &subscriber{t: c.t, deliveries: make(chan proto.Delivery, 1000), ended: make(chan *proto.Error, 1)}
	request.Batch = math.MaxInt
	sub, run, err := c.via(via).Subscribe(c.t.Context(), request, s)
	c.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	s.Subscription, s.leave = sub, func() { sub.Close(); running.Wait() }
	c.t.Cleanup(func() { cancel(); running.Wait() })
	return s
}

func (c *cluster) joinQueue(via proto.NodeID, prefetch int) *subscriber {
	c.t.Helper()
	return c.subscribe(via, proto.Pull{Consumer: proto.QueueConsumer, Prefetch: prefetch})
}

// want takes the next deliveries, each of which must be its message's count-th.
func (s *subscriber) want(count uint64, seqs ...uint64) (deliveries []proto.Delivery) {
	s.t.Helper()
	for _, seq := range seqs {
		d := receive(s.t, s.deliveries)
		if d.Seq != seq || d.Count != count {
			s.t.Fatalf("got delivery %d of message %d; want delivery %d of message %d", d.Count, d.Seq, count, seq)
		}
		deliveries = append(deliveries, d)
	}
	return deliveries
}

func TestAMemberHoldsNoMoreThanItsPrefetchAndGivesItBackOnLeaving(t *testing.T) {
	c := newCluster(t, "a")
	c.declare(proto.QueueSpec{})
	c.enqueue(6)
	s := c.joinQueue("gateway", 2)
	out := s.want(1, 1, 2)
	c.wantInFlight(2)
	c.finish(out[0])
	out = s.want(1, 3)

	s.SetPrefetch(0)
	c.finish(out...)
	s.SetPrefetch(3)
	s.want(1, 4, 5)
	c.wantInFlight(3)

	s.leave()
	c.wantInFlight(0)
	next := c.joinQueue("a", 10)
	next.want(1, 6)
	next.want(2, 2, 4, 5)
}

// The test plays the gateway here, to lose a parcel that was committed.
func TestAFailoverLeavesWhatWasReceivedAndResendsWhatWasNot(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.declare(proto.QueueSpec{MaxDeliveries: 1})
	attend := func(attempt, received uint64) *sink {
		join := &proto.Presence{Member: 1, Attempt: attempt, Group: proto.QueueConsumer, Node: "gateway", Received: received}
		_, err := c.via("gateway").Execute(t.Context(), proto.Command{Join: join})
		c.must(err)
		s := &sink{parcels: make(chan parcel, 10), ended: make(chan proto.PullEnd, 1)}
		c.via("gateway").Pull(proto.Pull{Consumer: proto.QueueConsumer, Batch: 10, Prefetch: 10, Member: 1, Attempt: attempt}, s)
		return s
	}
	s := attend(1, 0)
	c.enqueue(1)
	received := c.wantDelivery(s, 1)
	c.enqueue(1)
	c.wantDelivery(s, 2)

	leader, followers := c.leader()
	c.powerOff(leader)
	c.wantEnd(s, proto.EndLeaderChanged)
	c.leader()
	resent := c.wantDelivery(attend(2, received.ConsumerSeq), 2)
	if resent.Count != 1 {
		t.Errorf("the lost delivery counted: this is number %d", resent.Count)
	}
	c.finish(received, resent)
	c.wantIdentical(followers...)
}

// Each change of prefetch drops the parcels that are on their way. With one delivery
// allowed, any that counted would never come again.
func TestASubscriptionThatKeepsStartingOverGetsEachMessageOnceAndInOrder(t *testing.T) {
	const messages = 100
	c := newCluster(t, "a", "b", "c")
	c.declare(proto.QueueSpec{MaxDeliveries: 1})
	c.enqueue(messages)
	s := c.joinQueue("gateway", 1)
	for seq := uint64(1); seq <= messages; seq++ {
		out := s.want(1, seq)
		if seq == messages/2 {
			leader, _ := c.leader()
			c.powerOff(leader)
			c.leader()
		}
		c.finish(out...)
		s.SetPrefetch(1 + int(seq%2))
	}
	c.wantInFlight(0)
}

func TestWhatADeadNodesMemberHeldGoesToAnother(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.declare(proto.QueueSpec{})
	c.enqueue(3)
	doomed, followers := c.leader()
	c.joinQueue(doomed, 2).want(1, 1, 2)
	survivor := c.joinQueue("gateway", 10)
	held := survivor.want(1, 3)

	c.powerOff(doomed)
	c.finish(slices.Concat(held, survivor.want(2, 1, 2))...)
	if group := c.queueState().Groups[0]; group.Members != 1 {
		t.Errorf("the group is %+v; want one member", group)
	}
	c.wantIdentical(followers...)
}

func TestASuspectGoesAloneEvenToAMemberThatIsNeverIdle(t *testing.T) {
	c := newCluster(t, "a")
	c.declare(proto.QueueSpec{MaxDeliveries: 2})
	c.enqueue(3)
	victim := c.joinQueue("gateway", 1)
	victim.want(1, 1)
	busy := c.joinQueue("gateway", 2)
	out := busy.want(1, 2, 3)
	c.enqueue(2)

	victim.leave()
	c.finish(out[0])
	c.wantInFlight(1)
	c.finish(out[1])
	suspect := busy.want(2, 1)
	c.wantInFlight(1)
	c.finish(suspect...)
	busy.want(1, 4, 5)
}

func TestASuspectIsKeptFromTheMemberThatHung(t *testing.T) {
	c := newCluster(t, "a")
	c.declare(proto.QueueSpec{MaxDeliveries: 2})
	c.enqueue(2)
	healthy := c.joinQueue("gateway", 1)
	out := healthy.want(1, 1)
	hung := c.joinQueue("gateway", 1)
	stuck := hung.want(1, 2)[0]

	// A deadline that is cut short stands in for the ack timeout, which both would reach.
	c.reassign(func(a *proto.Assignment) {
		short := *a.Consumers[proto.QueueConsumer]
		short.Revision, short.Config.AckWait = a.Revision, 1
		a.Consumers = map[string]*proto.ConsumerAssignment{proto.QueueConsumer: &short}
	})
	c.queueState()
	c.settleAs(proto.Ack{Consumer: proto.QueueConsumer, Seq: stuck.Seq, Kind: proto.Progress})
	c.wantInFlight(1)
	c.finish(out...)
	healthy.want(2, 2)
}

func TestAMemberIgnoresTheLimitsOnPulls(t *testing.T) {
	c := newCluster(t, "a")
	c.declare(proto.QueueSpec{})
	c.reassign(func(a *proto.Assignment) {
		limited := *a.Consumers[proto.QueueConsumer]
		limited.Revision, limited.Config.MaxPullBatch = a.Revision, 10
		a.Consumers = map[string]*proto.ConsumerAssignment{proto.QueueConsumer: &limited}
	})
	c.enqueue(1)
	c.joinQueue("gateway", 1).want(1, 1)
}

func TestASubscriptionEndsWithItsGroup(t *testing.T) {
	c := newCluster(t, "a")
	c.declare(proto.QueueSpec{})
	c.addWorker(nil)
	s := c.subscribe("gateway", proto.Pull{Consumer: "worker", Prefetch: 1})
	c.reassign(func(a *proto.Assignment) { delete(a.Consumers, "worker") })
	if err := receive(t, s.ended); proto.CodeOf(err.Err()) != proto.CodeConsumerNotFound {
		t.Errorf("it ended with %v", err)
	}
}
