package natsimport

import (
	"context"
	"fmt"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// maxSkew is how far apart the clocks of two NATS servers are taken to be, at most.
const maxSkew = time.Minute

// position starts a consumer after its ack floor: NATS does not say which of the later
// deliveries are settled, unless all are.
func (c *consumerInfo) position(config proto.ConsumerConfig) proto.ConsumerPosition {
	settled := c.AckFloor.Stream
	if c.AckPending == 0 {
		settled = max(settled, c.Delivered.Stream)
	}
	p := proto.ConsumerPosition{
		Config: config, Created: nanos(c.Created),
		Deliveries: c.Delivered.Consumer, LastDelivery: nanos(c.Delivered.Time), LastAck: nanos(c.AckFloor.Time),
	}
	startAt(&p, max(settled+1, config.StartSeq))
	return p
}

func startAt(p *proto.ConsumerPosition, next uint64) { p.Next, p.From, p.LastSeq = next, next, next-1 }

// addLastPerSubject is for a consumer that starts with the last message of each subject.
// A position cannot say which those were, but the engine picks the same ones as long as
// the stream has taken no others. After that it would pass over messages that are due.
func (s *snapshot) addLastPerSubject(c *consumerInfo) {
	switch {
	case c.Delivered.Consumer == 0 && s.State.LastTime.Before(c.Created):
		s.unread = append(s.unread, c.Name)
	case s.config.MaxPerSubject != 1 && (c.Pending > 0 || c.AckPending > 0):
		s.notes = append(s.notes, fmt.Sprintf("consumer %s gets every message from its position on, with any superseded ones that last_per_subject passes over on NATS", c.Name))
	}
}

// findStart is for a replicated consumer that has yet to have its first delivery
// acknowledged. NATS gives it an ack floor of zero wherever it began, which would bring
// it the stream's whole past. It goes back from the last delivery until it has passed
// both as many messages as the consumer has had, and the consumer's creation.
func (c *copier) findStart(ctx context.Context, p *proto.ConsumerPosition, delivered uint64) error {
	var earliest int64
	switch p.Config.Start {
	case proto.StartAtTime:
		earliest = p.Config.StartTime
	case proto.StartNew:
		earliest = p.Created - int64(maxSkew)
	case proto.StartLast:
	default:
		return nil // it began at a known sequence, or at several
	}
	passed := uint64(0)
	return c.origin.walkBack(ctx, c.seen.original(), proto.Span{First: c.seen.State.FirstSeq, Last: delivered}, func(m *proto.Stored) bool {
		if m.Time < earliest || passed >= p.Deliveries && m.Time < p.Created {
			startAt(p, m.Seq+1)
			return false
		}
		if p.Config.Filters.Match(m.Message.Subject) {
			passed++
		}
		return true
	})
}
