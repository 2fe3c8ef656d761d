package main

import (
	"context"
	"fmt"
	"time"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
)

// publisher is a client of one stream, on a connection of its own.
type publisher struct {
	load.JetStreamPublisher
	stream string
	acked  int
}

func newPublisher(n *harness.Node, stream string, size int) *publisher {
	return &publisher{JetStreamPublisher: load.JetStreamPublisher{JS: n.JetStream(), Subjects: []string{stream}, Size: size}, stream: stream}
}

// manner is load.Pipeline or load.Wait.
type manner func(context.Context, load.Plan, ...load.Publisher) (load.Result, error)

func lasting(d time.Duration) load.Plan { return load.Plan{Duration: d, Patience: harness.Patience} }

func totalling(messages int) load.Plan {
	return load.Plan{Messages: messages, Patience: harness.Patience}
}

// drive fails the run unless every request succeeds.
func (t *trial) drive(how manner, plan load.Plan, clients ...load.Publisher) load.Result {
	result, err := how(t.Ctx, plan, clients...)
	t.Must(err, "make requests")
	return result
}

// publish is drive, and keeps count of what each publisher had acknowledged.
func (t *trial) publish(how manner, plan load.Plan, publishers ...*publisher) load.Result {
	clients := make([]load.Publisher, len(publishers))
	for i, p := range publishers {
		clients[i] = p
	}
	result := t.drive(how, plan, clients...)
	for i, p := range publishers {
		p.acked += result.Of(i)
	}
	return result
}

// wantAcked fails the run unless the streams hold exactly what was acknowledged, and returns how much that is.
func (t *trial) wantAcked(publishers ...*publisher) (total int) {
	acked := map[string]int{}
	for _, p := range publishers {
		acked[p.stream] += p.acked
		total += p.acked
	}
	for stream, count := range acked {
		t.WantStored(publishers[0].JS, stream, count, count)
	}
	return total
}

// publishing returns the figures that throughput lists.
func (t *trial) publishing(how manner, publishers ...*publisher) []float64 {
	t.publish(how, lasting(t.WarmUp), publishers...)
	figures := t.costOf(func() load.Result { return t.publish(how, lasting(t.Duration), publishers...) }).figures()
	return append(figures, t.footprint(t.wantAcked(publishers...))...)
}

func pipelined(size int) func(*trial) []float64 {
	return func(t *trial) []float64 {
		return t.publishing(load.Pipeline, newPublisher(t.entrance(t.createStream(streamName)), streamName, size))
	}
}

func waiting(streams int) func(*trial) []float64 {
	return func(t *trial) []float64 { return t.publishing(load.Wait, t.manyPublishers(streams)...) }
}

// manyPublishers creates streams, and deals the publishers out to them.
func (t *trial) manyPublishers(streams int) []*publisher {
	names := make([]string, streams)
	for i := range names {
		names[i] = fmt.Sprintf("%s_%d", streamName, i)
	}
	leaders := t.createStreams(names...)
	publishers := make([]*publisher, manyClients)
	for i := range publishers {
		publishers[i] = newPublisher(t.entrance(leaders[i%streams]), names[i%streams], messageSize)
	}
	return publishers
}
