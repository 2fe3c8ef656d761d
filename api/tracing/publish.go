package tracing

import (
	"cmp"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// Publish returns done, or for a message that is traced, a function that first records
// the span from now to the receipt.
func (s Scope) Publish(stream string, m *proto.Message, done func(proto.Receipt)) func(proto.Receipt) {
	return s.publish(stream, m, 0, done)
}

// PublishAll is Publish for an atomic run, whose one receipt is that of its last message.
func (s Scope) PublishAll(stream string, run []proto.Publish, done func(proto.Receipt)) func(proto.Receipt) {
	for i := range run {
		done = s.publish(stream, &run[i].Message, uint64(len(run)-1-i), done)
	}
	return done
}

func (s Scope) publish(stream string, m *proto.Message, followers uint64, done func(proto.Receipt)) func(proto.Receipt) {
	if !s.tracesHeader(m.Header) {
		return done
	}
	e := &event{
		operation: publish, parent: natswire.TraceContext(m.Header), began: time.Now(),
		destination: stream, subject: m.Subject, id: m.ID, bodySize: len(m.Body),
	}
	return func(r proto.Receipt) {
		e.sequence, e.duplicate, e.failure = r.Seq-min(r.Seq, followers), r.Duplicate, codeOf(r.Err)
		s.record(e)
		done(r)
	}
}

// Send is Publish for a queue's message. An exchange's has one span, however many queues take it.
func (s Scope) Send(m *proto.QueueMessage, done func(proto.QueueReceipt)) func(proto.QueueReceipt) {
	if !s.traces(m.Trace) {
		return done
	}
	e := sending(m)
	return func(r proto.QueueReceipt) {
		e.duplicate, e.failure = r.Duplicate, codeOf(r.Err)
		s.record(e)
		done(r)
	}
}

// Forward is Send for a message that goes with an acknowledgement.
func (s Scope) Forward(m *proto.QueueMessage, done func(error)) func(error) {
	if !s.traces(m.Trace) {
		return done
	}
	e := sending(m)
	return func(err error) {
		e.failure = codeOf(proto.AsError(err))
		s.record(e)
		done(err)
	}
}

func sending(m *proto.QueueMessage) *event {
	return &event{
		operation: publish, parent: m.Trace, began: time.Now(),
		destination: cmp.Or(m.Exchange, m.Queue), subject: m.RoutingKey, id: m.ID, bodySize: len(m.Body),
	}
}

// Enqueued records the publish of a leased queue's message, which has been answered.
func (s Scope) Enqueued(queue string, m *proto.LeasedMessage, arrived time.Time, r proto.LeasedReceipt) {
	if s.tracesHeader(m.Header) {
		s.record(&event{
			operation: publish, parent: natswire.TraceContext(m.Header), began: arrived,
			destination: queue, id: r.ID, bodySize: len(m.Body), sequence: r.Seq, failure: codeOf(r.Err),
		})
	}
}

func codeOf(err *proto.Error) proto.Code {
	if err == nil {
		return ""
	}
	return err.Code
}
