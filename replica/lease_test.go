package replica

import (
	"slices"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

func (c *cluster) declareFIFO(maxReceives uint64) {
	c.declare(proto.QueueSpec{
		QueueConfig: proto.QueueConfig{Lease: &proto.LeaseConfig{FIFO: true, Secret: "secret"}},
		AckTimeout:  time.Hour, MaxDeliveries: maxReceives, DeadLetter: "dead",
	})
}

// sendTo stores one message for each group named.
func (c *cluster) sendTo(groups ...string) {
	for _, group := range groups {
		c.send(proto.Publish{Message: proto.Message{Subject: proto.QueueSubject("S"), OrderKey: group}})
	}
}

// lease starts a receive, which waits for a message if it is given the time.
func (c *cluster) lease(most int, wait time.Duration, lease proto.Lease) *sink {
	return c.pull(proto.Pull{Consumer: proto.QueueConsumer, Batch: most, NoWait: true, Expires: wait, Lease: &lease})
}

// wantLeased expects a receive's one parcel, with each message's count-th delivery, and then its end.
func (c *cluster) wantLeased(s *sink, count uint64, seqs ...uint64) []proto.Delivery {
	c.t.Helper()
	got := receive(c.t, s.parcels).Deliveries
	if !slices.EqualFunc(got, seqs, func(d proto.Delivery, seq uint64) bool { return d.Seq == seq && d.Count == count && d.FirstAt > 0 }) {
		c.t.Fatalf("got %+v; want delivery %d of messages %v", got, count, seqs)
	}
	if end := receive(c.t, s.ended); end.Err != nil {
		c.t.Fatal(end.Err)
	}
	return got
}

func TestAFreedGroupGoesWholeToOneOfTheReceiversThatWait(t *testing.T) {
	c, hour := newCluster(t, "a"), proto.Lease{For: time.Hour}
	c.declareFIFO(5)
	c.sendTo("g", "g", "g", "g")
	head := c.wantLeased(c.lease(1, 0, hour), 1, 1)
	var waiting []*sink
	for len(waiting) < 2 {
		waiting = append(waiting, c.lease(10, time.Hour, hour))
		c.await("the receive to wait", func() bool {
			return c.query(wire.Query{Consumer: proto.QueueConsumer}).Consumers[0].Waiting == len(waiting)
		})
	}
	c.finish(head...)
	c.wantLeased(waiting[0], 1, 2, 3, 4)
	c.sendTo("g", "other")
	c.wantLeased(waiting[1], 1, 6)
}

func TestTheReceiveThatGivesUpOnAMessageGetsTheNext(t *testing.T) {
	c := newCluster(t, "a")
	c.declareFIFO(1)
	c.sendTo("g", "g")
	c.wantLeased(c.lease(1, 0, proto.Lease{}), 1, 1)
	c.wantLeased(c.lease(1, 0, proto.Lease{For: time.Hour}), 1, 2)
	if letters := c.queueState().Outbox.Letters; letters != 1 {
		t.Fatalf("the outbox has %d letters; want 1", letters)
	}
}

func TestLeasesAndAttemptsSurviveAFailover(t *testing.T) {
	c, attempt := newCluster(t, "a", "b", "c"), proto.Lease{For: time.Hour, Attempt: "once"}
	c.declareFIFO(5)
	c.sendTo("held", "lapsed", "held")
	held := c.wantLeased(c.lease(1, 0, attempt), 1, 1)[0]
	lapsed := c.wantLeased(c.lease(1, 0, proto.Lease{}), 1, 2)[0]

	leader, followers := c.leader()
	c.powerOff(leader)
	c.queueState()
	if again := c.wantLeased(c.lease(10, time.Hour, proto.Lease{For: time.Hour}), 2, 2)[0]; again.FirstAt != lapsed.At {
		t.Fatalf("it was first received at %d; want %d", again.FirstAt, lapsed.At)
	}
	result, err := c.via("gateway").Execute(t.Context(), proto.Command{Replay: &attempt})
	c.must(err)
	// These make up a handle.
	if got := result.Replayed; len(got) != 1 || got[0].Seq != held.Seq || got[0].ConsumerSeq != held.ConsumerSeq || got[0].At != held.At {
		t.Fatalf("the replay gave %+v; want %+v", got, held)
	}
	c.finish(held)
	c.wantLeased(c.lease(10, 0, proto.Lease{For: time.Hour}), 1, 3)
	c.wantIdentical(followers...)
}
