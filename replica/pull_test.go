package replica

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// sink hands over each parcel, and leaves the test to say when it is consumed.
type sink struct {
	parcels chan parcel
	ended   chan proto.PullEnd
	cancel  func()
}

type parcel struct {
	*proto.Parcel
	consumed func()
}

func (s *sink) Deliver(p *proto.Parcel, consumed func()) { s.parcels <- parcel{p, consumed} }
func (s *sink) End(end proto.PullEnd)                    { s.ended <- end }

func (c *cluster) pull(p proto.Pull) *sink {
	if p.Push {
		leader, _ := c.leader()
		return c.pullVia(leader, p)
	}
	return c.pullVia("gateway", p)
}

func (c *cluster) pullVia(node proto.NodeID, p proto.Pull) *sink {
	s := &sink{parcels: make(chan parcel, 1000), ended: make(chan proto.PullEnd, 1)}
	p.Consumer = cmp.Or(p.Consumer, "worker")
	s.cancel = c.via(node).Pull(p, s)
	return s
}

func (c *cluster) addWorker(adjust func(*proto.ConsumerConfig)) {
	config := proto.ConsumerConfig{Name: "worker", Durable: true, Start: proto.StartAll, Ack: proto.AckExplicit, AckWait: time.Hour}
	if adjust != nil {
		adjust(&config)
	}
	c.reassign(func(a *proto.Assignment) {
		a.Consumers = map[string]*proto.ConsumerAssignment{"worker": {ID: a.Revision, Revision: a.Revision, Config: config}}
	})
	c.worker()
}

func (c *cluster) worker() *proto.ConsumerInfo {
	return c.query(wire.Query{Consumer: "worker"}).Consumers[0]
}

func (c *cluster) updateWorker(change func(*proto.ConsumerConfig)) {
	c.reassign(func(a *proto.Assignment) {
		worker := *a.Consumers["worker"]
		worker.Revision = a.Revision
		change(&worker.Config)
		a.Consumers["worker"] = &worker
	})
}

func (c *cluster) judge(kind proto.AckKind, seq uint64) {
	c.t.Helper()
	done := make(chan error, 1)
	c.via("gateway").Ack(c.t.Context(), proto.Ack{Consumer: "worker", Seq: seq, Kind: kind}, func(err error) { done <- err })
	c.must(receive(c.t, done))
}

// wantDelivery takes a parcel that has this message alone.
func (c *cluster) wantDelivery(s *sink, seq uint64) proto.Delivery {
	c.t.Helper()
	p := receive(c.t, s.parcels)
	if p.consumed(); len(p.Deliveries) != 1 || p.Deliveries[0].Seq != seq {
		c.t.Fatalf("got %+v; want message %d", p.Deliveries, seq)
	}
	return p.Deliveries[0]
}

// wantDelivered counts after an entry in which more could have been planned.
func (c *cluster) wantDelivered(want uint64) {
	c.t.Helper()
	c.worker()
	if got := c.worker().Delivered.Consumer; got != want {
		c.t.Fatalf("there were %d deliveries; want %d", got, want)
	}
}

func (c *cluster) awaitWaiting(pulls int) {
	c.t.Helper()
	c.await("the waiting pulls", func() bool { return c.worker().Waiting == pulls })
}

func (c *cluster) wantEnd(s *sink, want proto.EndReason) proto.PullEnd {
	c.t.Helper()
	end := receive(c.t, s.ended)
	if end.Reason != want {
		c.t.Fatalf("the pull ended with %+v; want reason %d", end, want)
	}
	return end
}

func TestWaitingPullsAreWokenInTurn(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.addWorker(nil)
	first := c.pull(proto.Pull{Batch: 2})
	c.awaitWaiting(1)
	second := c.pull(proto.Pull{Batch: 2})
	c.awaitWaiting(2)
	for _, s := range []*sink{first, second, first, second} {
		seq := c.publish("job")
		if d := receive(t, s.parcels).Deliveries; len(d) != 1 || d[0].Seq != seq {
			t.Fatalf("got %+v; want message %d", d, seq)
		}
	}
	c.wantEnd(first, proto.EndFilled)
	c.wantEnd(second, proto.EndFilled)
}

func TestPullsOfOneClientShareABurstInOrder(t *testing.T) {
	c := newCluster(t, "a")
	c.addWorker(func(config *proto.ConsumerConfig) { config.MaxAckPending = 1 })
	for range 9 {
		c.publish("job")
	}
	receive(t, c.pull(proto.Pull{Batch: 1}).ended)
	s := c.pull(proto.Pull{Batch: 100})
	c.via("gateway").Pull(proto.Pull{Consumer: "worker", Batch: 100}, &sink{parcels: s.parcels, ended: make(chan proto.PullEnd, 1)})
	c.awaitWaiting(2)
	c.updateWorker(func(config *proto.ConsumerConfig) { config.MaxAckPending = 0 }) // eight become available at once
	for _, first := range []uint64{2, 6} {
		if d := receive(t, s.parcels).Deliveries; len(d) != 4 || d[0].Seq != first || d[3].Seq != first+3 {
			t.Fatalf("got %+v; want four from %d on", d, first)
		}
	}
}

func TestADeliveryIsCommittedBeforeItIsSent(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.addWorker(nil)
	c.publish("job")
	_, followers := c.leader()
	c.stall(followers...)
	s := c.pull(proto.Pull{Batch: 1})
	if c.wantEnd(s, proto.EndLeaderChanged); len(s.parcels) > 0 {
		t.Error("a message went out that no majority had recorded")
	}
}

func TestDeliveryCountsSurviveAFailover(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.addWorker(nil)
	seq := c.publish("job")
	s := c.pull(proto.Pull{Batch: 2})
	receive(t, s.parcels)
	leader, _ := c.leader()
	c.powerOff(leader)
	c.wantEnd(s, proto.EndLeaderChanged)

	c.via("gateway").Ack(t.Context(), proto.Ack{Consumer: "worker", Seq: seq, Kind: proto.Nak}, nil)
	if d := receive(t, c.pull(proto.Pull{Batch: 1, NoWait: true}).parcels).Deliveries[0]; d.Seq != seq || d.Count != 2 || d.ConsumerSeq != 2 {
		t.Errorf("got %+v; want the second delivery of message %d", d, seq)
	}
}

func TestAPullRunsOnlyAWindowAheadOfItsClient(t *testing.T) {
	c := newCluster(t, "a")
	c.addWorker(nil)
	const messages = 12
	for range messages {
		c.publish(strings.Repeat("x", 1<<20))
	}
	s := c.pull(proto.Pull{Batch: messages})
	next := receive(t, s.parcels)
	c.worker() // an entry in which more could have been planned
	if ahead := c.worker().AckPending; ahead > 4 {
		t.Fatalf("%d MiB went out before the client took any", ahead)
	}
	for got := len(next.Deliveries); got < messages; got += len(next.Deliveries) {
		next.consumed()
		next = receive(t, s.parcels)
	}
	c.wantEnd(s, proto.EndFilled)
}

func TestAPushConsumerTakesOnlyItsSenderAndKeepsToItsWindow(t *testing.T) {
	c := newCluster(t, "a")
	c.addWorker(nil)
	c.wantEnd(c.pull(proto.Pull{Batch: 1, Push: true}), proto.EndPushBased)
	c.addWorker(func(config *proto.ConsumerConfig) { config.DeliverTo = "inbox" })
	c.wantEnd(c.pull(proto.Pull{Batch: 1}), proto.EndPushBased)
	c.wantEnd(c.pullVia("gateway", proto.Pull{Batch: 1, Push: true}), proto.EndLeaderChanged)
	c.publish("one")
	c.publish("two")
	s := c.pull(proto.Pull{Batch: 2, Push: true, Window: 1})
	c.awaitWaiting(1)
	c.wantDelivered(1)
	c.wantDelivery(s, 1)
	c.wantDelivery(s, 2)
}

func TestAPullThatWillNotWaitStillFindsAFreeKeyBehindALongLine(t *testing.T) {
	c := newCluster(t, "a")
	c.addWorker(func(config *proto.ConsumerConfig) { config.OrderBy = proto.OrderByKey })
	busy := job(strings.Repeat("x", 1<<20))
	busy.OrderKey = "busy"
	for range 7 { // more than one entry puts in line
		c.send(busy)
	}
	free := c.publish("free")
	s := c.pull(proto.Pull{Batch: 3, NoWait: true})
	if c.wantEnd(s, proto.EndDrained); len(s.parcels) != 2 {
		t.Fatalf("it got %d parcels; want one for each key", len(s.parcels))
	}
	c.wantDelivery(s, 1)
	c.wantDelivery(s, free)

	s = c.pull(proto.Pull{Batch: 1})
	c.awaitWaiting(1)
	c.judge(proto.Acknowledge, 1)
	c.wantDelivery(s, 2)
}

func TestHowPullsEnd(t *testing.T) {
	c := newCluster(t, "a")
	if end := c.wantEnd(c.pull(proto.Pull{Batch: 1}), proto.EndFailed); end.Err.Code != proto.CodeConsumerNotFound {
		t.Errorf("without a consumer: %v", end.Err)
	}
	c.addWorker(func(config *proto.ConsumerConfig) { config.MaxWaiting, config.MaxPullBatch = 1, 10 })
	c.wantEnd(c.pull(proto.Pull{Batch: 1, NoWait: true}), proto.EndDrained)
	c.wantEnd(c.pull(proto.Pull{Batch: 1, NoWait: true, Expires: time.Millisecond}), proto.EndExpired)
	c.wantEnd(c.pull(proto.Pull{Batch: 11}), proto.EndBatchOverLimit)

	s := c.pull(proto.Pull{Batch: 1, Heartbeat: 10 * time.Millisecond})
	if beat := receive(t, s.parcels); len(beat.Deliveries) > 0 {
		t.Errorf("got %+v; want a heartbeat", beat.Parcel)
	}
	c.wantEnd(c.pull(proto.Pull{Batch: 1}), proto.EndTooManyWaiting)
	s.cancel()
	c.wantEnd(s, proto.EndCancelled)

	s = c.pull(proto.Pull{Batch: 1, MaxBytes: 10})
	c.publish("more than ten bytes")
	c.wantEnd(s, proto.EndNextTooLarge)
	s = c.pull(proto.Pull{Batch: 2})
	receive(t, s.parcels)
	c.addWorker(nil) // the name stays, but it is another consumer
	c.wantEnd(s, proto.EndConsumerDeleted)

	s = c.pull(proto.Pull{Batch: 2})
	receive(t, s.parcels)
	c.must(c.nodes["a"].host.Remove(streamID))
	c.wantEnd(s, proto.EndConsumerDeleted)
}

func TestAPullWithHeartbeatsOutlastsALostQuorum(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.addWorker(nil)
	seq := c.publish("job")
	c.powerOff("a", "b", "c")
	// A pull that is sent on a link as it breaks ends, since it may have been served.
	c.await("the links to go", func() bool { return !slices.ContainsFunc([]proto.NodeID{"a", "b", "c"}, c.nodes["gateway"].mesh.Up) })
	patient := c.pull(proto.Pull{Batch: 1, Expires: time.Hour, Heartbeat: time.Minute})
	for range 2 { // by the second refusal, the first pull has had its own
		if end := c.wantEnd(c.pull(proto.Pull{Batch: 1}), proto.EndFailed); !strings.Contains(end.Err.Message, "no quorum") {
			t.Errorf("a plain pull ended with %v", end.Err)
		}
	}
	c.start("a")
	c.start("b")
	if c.wantEnd(patient, proto.EndFilled); receive(t, patient.parcels).Deliveries[0].Seq != seq {
		t.Error("it got another message")
	}
}

func TestThePullsOfAGatewayThatHasGoneAreDropped(t *testing.T) {
	c := newCluster(t, "a")
	c.addWorker(nil)
	c.pull(proto.Pull{Batch: 1})
	c.awaitWaiting(1)
	c.powerOff("gateway")
	c.start("gateway")
	c.awaitWaiting(0)
}

func TestAnIdleDurableConsumerIsGivenUpToTheMetaGroup(t *testing.T) {
	c := newCluster(t, "a")
	c.addWorker(func(config *proto.ConsumerConfig) { config.IdleLimit = time.Millisecond })
	c.await("the request", func() bool { return strings.Contains(c.log.String(), "asked to drop worker, id 2") })
}

func TestAGatewayWhoseSessionExpiredWritesOn(t *testing.T) {
	c := newCluster(t, "a")
	c.publish("one")
	r := c.replica("a")
	r.mu.Lock()
	for range 11 {
		_, err := r.machine.Apply(&proto.Entry{Time: r.machine.Now() + int64(time.Minute)})
		c.must(err)
	}
	sessions := len(r.machine.Save().Sessions)
	r.mu.Unlock()

	// Even though a change of leader leaves the first attempt in doubt.
	release := c.stall("a")
	last, _ := r.lastEntry()
	receipt := c.startPublish("gateway", "two")
	c.await("a proposal", func() bool { index, _ := r.lastEntry(); return index > last })
	r.reopen(r.instance.Load())
	c.await("the term's end", func() bool { return r.leader.Load() == nil })
	release()
	if got := receive(t, receipt); got != (proto.Receipt{Seq: 2}) || sessions != 0 {
		t.Errorf("with %d sessions left, got %+v (%v); want none, and sequence 2", sessions, got, got.Err)
	}
}
