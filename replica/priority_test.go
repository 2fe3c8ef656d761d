package replica

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/replica/wire"
)

func withPriority(t *testing.T, policy proto.PriorityPolicy) *cluster {
	c := newCluster(t, "a")
	c.addWorker(func(config *proto.ConsumerConfig) { config.Priority, config.Groups = policy, []string{"g"} })
	return c
}

// queue returns once the pull waits in the group, behind the others.
func (c *cluster) queue(p proto.Pull) *sink {
	c.t.Helper()
	waiting := c.worker().Waiting
	p.Group = "g"
	s := c.pull(p)
	c.awaitWaiting(waiting + 1)
	return s
}

func pinOf(d proto.Delivery) string { return string(natswire.Value(d.Message.Header, "Nats-Pin-Id")) }

func TestAPullMustFitThePriorityPolicy(t *testing.T) {
	c := withPriority(t, proto.PriorityRanked)
	for _, p := range []proto.Pull{{}, {Group: "other"}, {Group: "g", MinPending: 1}, {Group: "g", Pin: "p"}} {
		p.Batch = 1
		c.wantEnd(c.pull(p), proto.EndBadRequest)
	}
}

func TestTheLowestRankIsServedFirst(t *testing.T) {
	c := withPriority(t, proto.PriorityRanked)
	spare, preferred := c.queue(proto.Pull{Batch: 1, Rank: 5}), c.queue(proto.Pull{Batch: 2, Rank: 1})
	for _, s := range []*sink{preferred, preferred, spare} {
		c.wantDelivery(s, c.publish("job"))
	}
}

func TestAnOverflowPullIsServedOnlyAtItsThreshold(t *testing.T) {
	c := withPriority(t, proto.PriorityOverflow)
	byBacklog, byAcks := c.queue(proto.Pull{Batch: 9, MinPending: 3}), c.queue(proto.Pull{Batch: 1, MinAckPending: 2})
	c.publish("one")
	c.publish("two")
	c.wantDelivered(0)
	c.wantEnd(c.pull(proto.Pull{Batch: 1, Group: "g", MinPending: 3, NoWait: true}), proto.EndDrained)
	c.publish("three")
	c.wantDelivery(byBacklog, 1)
	c.wantDelivered(1)
	c.wantDelivery(c.pull(proto.Pull{Batch: 1, Group: "g"}), 2)
	c.wantDelivery(byAcks, 3)
}

func TestAPinnedClientGetsEverythingUntilItIsUnpinned(t *testing.T) {
	c := withPriority(t, proto.PriorityPinned)
	first, standby := c.queue(proto.Pull{Batch: 1}), c.queue(proto.Pull{Batch: 1})
	pin := pinOf(c.wantDelivery(first, c.publish("one")))
	if announced, shown := c.awaitEvent(proto.ClientPinned, 1).Detail, c.worker().Pins[0].ID; pin == "" || announced != pin || shown != pin {
		t.Fatalf("the pin is %q, announced as %q, and shown as %q", pin, announced, shown)
	}
	seq := c.publish("two")
	c.wantDelivered(1)
	c.wantEnd(c.pull(proto.Pull{Batch: 1, Group: "g", Pin: "other"}), proto.EndWrongPin)
	again := c.pull(proto.Pull{Batch: 2, Group: "g", Pin: pin})
	c.wantDelivery(again, seq)

	if _, err := c.via("gateway").Query(t.Context(), wire.Query{Unpin: &proto.Unpin{Consumer: "worker", Group: "other"}}); proto.CodeOf(err) != proto.CodeUnknownGroup {
		t.Errorf("unpinning another group gave %v", err)
	}
	c.query(wire.Query{Unpin: &proto.Unpin{Consumer: "worker", Group: "g"}})
	c.wantEnd(again, proto.EndUnpinned)
	if next := pinOf(c.wantDelivery(standby, c.publish("three"))); next == pin || c.awaitEvent(proto.ClientUnpinned, 1).Detail != "admin" {
		t.Errorf("the next pin is %q, after %+v", next, c.awaitEvent(proto.ClientUnpinned, 1).Event)
	}
}

func TestThePinOfASilentClientLapses(t *testing.T) {
	c := withPriority(t, proto.PriorityPinned)
	c.updateWorker(func(config *proto.ConsumerConfig) { config.PinTTL = 100 * time.Millisecond })
	first, standby := c.queue(proto.Pull{Batch: 1}), c.queue(proto.Pull{Batch: 1})
	c.wantDelivery(first, c.publish("one"))
	c.wantDelivery(standby, c.publish("two"))
	if why := c.awaitEvent(proto.ClientUnpinned, 2).Detail; why != "timeout" {
		t.Errorf("with no pull waiting, it was unpinned by %q", why)
	}
}
