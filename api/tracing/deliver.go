package tracing

import (
	"strconv"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// Pull returns a sink that records a consumer's deliveries as it hands them to sink.
func (s Scope) Pull(stream, consumer string, sink proto.PullSink) proto.PullSink {
	if s.tracer == nil {
		return sink
	}
	return &pullSink{sink, s, stream, consumer}
}

type pullSink struct {
	proto.PullSink
	scope            Scope
	stream, consumer string
}

func (p *pullSink) Deliver(parcel *proto.Parcel, consumed func()) {
	for i := range parcel.Deliveries {
		if d := &parcel.Deliveries[i]; p.scope.tracesHeader(d.Message.Header) {
			p.scope.record(&event{
				operation: deliver, parent: natswire.TraceContext(d.Message.Header), destination: p.stream, group: p.consumer,
				subject: d.Message.Subject, id: d.Message.ID, bodySize: len(d.Message.Body), sequence: d.Seq, deliveries: d.Count,
			})
		}
	}
	p.PullSink.Deliver(parcel, consumed)
}

// Subscription is Pull for a queue's subscriber.
func (s Scope) Subscription(queue string, sink proto.QueueSink) proto.QueueSink {
	if s.tracer == nil {
		return sink
	}
	return &queueSink{sink, s, queue}
}

type queueSink struct {
	proto.QueueSink
	scope Scope
	queue string
}

func (q *queueSink) Deliver(deliveries []proto.QueueDelivery, consumed func()) {
	for i := range deliveries {
		q.scope.Received(q.queue, &deliveries[i])
	}
	q.QueueSink.Deliver(deliveries, consumed)
}

// Received records the delivery of a queue's message.
func (s Scope) Received(queue string, d *proto.QueueDelivery) {
	if !s.traces(d.Trace) {
		return
	}
	e := event{
		operation: deliver, parent: d.Trace, destination: queue, group: d.Handle.Group,
		id: d.ID, bodySize: len(d.Body), sequence: d.Handle.Seq, deliveries: d.Count,
	}
	if d.Handle.Seq == 0 { // of a stream queue
		e.partition = strconv.Itoa(d.Handle.Partition)
	}
	s.record(&e)
}

// Leased records the deliveries of a leased queue's messages.
func (s Scope) Leased(queue string, deliveries []proto.LeasedDelivery) {
	for i := range deliveries {
		if d := &deliveries[i]; s.tracesHeader(d.Header) {
			s.record(&event{
				operation: deliver, parent: natswire.TraceContext(d.Header), destination: queue,
				id: d.ID, bodySize: len(d.Body), sequence: d.Seq, deliveries: d.Count,
			})
		}
	}
}
