package replica

import (
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/replica/wire"
)

const aMoment = 200 * time.Millisecond

// skewClocks waits too, since a node believes a large jump only once it has heard the others.
func (c *cluster) skewClocks(by time.Duration) {
	then := time.Now().Add(by).Round(0)
	for _, n := range c.nodes {
		n.skew.Store(int64(by))
	}
	for _, n := range c.nodes {
		c.await("the clocks", func() bool { return !n.mesh.Now().Before(then) })
	}
}

// scheduleIn publishes once, to subject "fired".
func scheduleIn(d time.Duration) proto.Publish {
	at := time.Now().Add(d)
	return proto.Publish{Message: proto.Message{Subject: "schedule", FireAt: at.UnixNano(), Header: natswire.Amend(nil,
		natswire.Field{Name: "Nats-Schedule", Value: "@at " + at.Format(time.RFC3339Nano)}, natswire.Field{Name: "Nats-Schedule-Target", Value: "fired"},
	)}}
}

// No request follows the last write, so only the leader's timer can bring each about.
func TestAnIdleLeaderWakesForWhatFallsDue(t *testing.T) {
	for name, begin := range map[string]func(*cluster){
		"a delay":    func(c *cluster) { c.send(proto.Publish{Message: proto.Message{Subject: "fired"}, Delay: aMoment}) },
		"a schedule": func(c *cluster) { c.send(scheduleIn(aMoment)) },
		"a pause": func(c *cluster) {
			c.updateWorker(func(config *proto.ConsumerConfig) { config.PauseUntil = time.Now().Add(aMoment).UnixNano() })
			c.worker()
			c.send(proto.Publish{Message: proto.Message{Subject: "fired"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a")
			c.configure(func(config *proto.StreamConfig) {
				config.AllowSchedules = true
			})
			c.addWorker(func(config *proto.ConsumerConfig) { config.Filters = []string{"fired"} })
			s := c.pull(proto.Pull{Batch: 1})
			c.awaitWaiting(1)
			began := time.Now()
			begin(c)
			if c.wantEnd(s, proto.EndFilled); time.Since(began) < aMoment {
				t.Errorf("it came after %v", time.Since(began))
			}
		})
	}
}

func TestAnIdleLeaderWakesForATTL(t *testing.T) {
	c := newCluster(t, "a")
	c.configure(func(config *proto.StreamConfig) { config.AllowTTL, config.MarkerTTL = true, time.Hour })
	c.addWorker(nil)
	s := c.pull(proto.Pull{Batch: 2})
	c.awaitWaiting(1)
	stored := c.wantDelivery(s, c.send(proto.Publish{Message: proto.Message{Subject: "s", TTL: aMoment}}))
	if marker := c.wantDelivery(s, stored.Seq+1); !marker.Message.Marker || marker.Time < stored.Time+int64(aMoment) {
		t.Errorf("%+v followed %+v", marker, stored)
	}
}

// The new leader has its timers from a checkpoint that it was sent.
func TestTimersSurviveACatchUpAndAFailover(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.configure(func(config *proto.StreamConfig) {
		config.AllowSchedules, config.AllowTTL, config.Compress = true, true, true
	})
	c.addWorker(func(config *proto.ConsumerConfig) { config.Filters = []string{"fired", "delayed"} })
	leader, followers := c.leader()
	heir := followers[0]
	behind, _ := c.replica(heir).lastEntry()
	c.powerOff(heir)
	delayed := c.send(proto.Publish{Message: proto.Message{Subject: "delayed"}, Delay: time.Hour})
	expiring := c.send(proto.Publish{Message: proto.Message{Subject: "expiring", TTL: time.Hour}})
	c.send(scheduleIn(time.Hour))
	c.publishPast(leader, behind+10)
	c.start(heir)
	c.wantIdentical("a", "b", "c")
	c.await("the heir to lead", func() bool {
		_, _ = c.via("gateway").StepDown(t.Context(), heir) // it may lead already
		leader, _ = c.leader()
		return leader == heir
	})
	c.wantEnd(c.pull(proto.Pull{Batch: 1, NoWait: true}), proto.EndDrained)

	last := c.info().State.LastSeq
	c.skewClocks(time.Hour)
	c.await("all to fall due", func() bool { return c.worker().Pending == 2 })
	c.wantDelivery(c.pull(proto.Pull{Batch: 1}), delayed)
	c.wantDelivery(c.pull(proto.Pull{Batch: 1}), last+1)
	c.wantIdentical("a", "b", "c")
	if run := c.query(wire.Query{Scan: &proto.Scan{From: expiring, Limit: 1}}).Run; run.Messages[0].Message.Subject != "s" || c.info().State.LastSeq != last+1 {
		t.Errorf("%s remains, and the stream ends at %d", run.Messages[0].Message.Subject, c.info().State.LastSeq)
	}
}

func TestPacedDeliveriesComeNoSoonerThanTheirTime(t *testing.T) {
	const size = 1000
	for name, config := range map[string]proto.ConsumerConfig{
		"by a rate limit": {RateLimit: uint64(8 * size * time.Second / (2 * aMoment))}, // less what it may save up
		"by their times":  {Replay: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a")
			c.publish(strings.Repeat("x", size))
			c.skewClocks(aMoment)
			c.publish("second")
			config.Name, config.Start, config.Ack, config.DeliverTo = "worker", proto.StartAll, proto.AckNone, "inbox"
			_, err := c.via("gateway").Execute(t.Context(), proto.Command{PutEphemeral: &proto.PutConsumer{Config: config}})
			c.must(err)
			began := time.Now()
			if c.wantEnd(c.pull(proto.Pull{Batch: 2, Push: true}), proto.EndFilled); time.Since(began) < aMoment {
				t.Errorf("both came within %v", time.Since(began))
			}
		})
	}
}
