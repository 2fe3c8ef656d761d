package state_test

import (
	"cmp"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const dedupWindow = 5 * time.Minute

// newLeased returns a leased queue named S, whose store the caller closes.
func newLeased(t failer, lease proto.LeaseConfig, retention time.Duration) *stream {
	lease.Secret = "secret"
	return newQueue(t, proto.QueueSpec{QueueConfig: proto.QueueConfig{Lease: &lease}, ExactlyOnce: lease.FIFO, DedupWindow: dedupWindow, MaxAge: retention})
}

// limitReceives sets the redrive policy. Zero removes it.
func (s *stream) limitReceives(limit uint64) {
	config := s.assignment.Consumers[own].Config
	if config.MaxDeliver, config.DeadLetter = limit, ""; limit > 0 {
		config.DeadLetter = proto.QueueSubject("dead")
	}
	s.durable(config)
}

func (s *stream) delayBy(d time.Duration) {
	s.update(func(c *proto.StreamConfig) {
		queue, lease := *c.Queue, *c.Queue.Lease
		lease.Delay, queue.Lease, c.Queue = d, &lease, &queue
	})
}

func inGroup(group string) proto.Publish {
	return proto.Publish{Message: proto.Message{Subject: intoQueue, OrderKey: group}}
}

// receiver is one pull's part in a plan. A member has no lease.
type receiver struct {
	most   int
	lease  proto.Lease
	member proto.MemberKey
}

// planFor serves the receivers in turn, as a leader would, and commits nothing.
func (s *stream) planFor(receivers ...receiver) (hauls [][]proto.Delivery, plan proto.Deliver) {
	cursor := s.Cursor(own)
	for _, r := range receivers {
		var haul []proto.Delivery
		hand := cursor.Hand(r.member, 1)
		for cursor.DealTo(hand); len(haul) < r.most && (hand == nil || !hand.Alone); {
			d, ok, err := cursor.Peek()
			if check(s.t, err); !ok {
				break
			}
			cursor.Take(&d)
			d.FirstAt = cmp.Or(d.FirstAt, s.clock)
			haul = append(haul, d)
		}
		if hauls = append(hauls, haul); len(haul) > 0 && hand == nil {
			cursor.Grant(len(haul), r.lease)
		}
	}
	return hauls, cursor.Plan()
}

func (s *stream) serve(receivers ...receiver) [][]proto.Delivery {
	hauls, plan := s.planFor(receivers...)
	s.commit(proto.Entry{Deliveries: []proto.Deliver{plan}})
	return hauls
}

func (s *stream) receive(most int, hideFor time.Duration) []proto.Delivery {
	return s.serve(receiver{most: most, lease: proto.Lease{For: hideFor}})[0]
}

// wantReceive hides up to ten messages for a minute.
func (s *stream) wantReceive(want ...uint64) []proto.Delivery {
	s.t.Helper()
	deliveries := s.receive(10, time.Minute)
	list(s.t, "received", seqsOf(deliveries), want...)
	return deliveries
}

func hiding(d proto.Delivery, check proto.AckCheck, hideFor time.Duration) proto.Ack {
	ack := verdict(d, proto.Hide, check)
	ack.Delay = int64(hideFor)
	return ack
}
