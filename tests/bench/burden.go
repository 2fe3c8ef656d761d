package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	// Small messages, so that the disk does not hide what a burden costs for each.
	burdenMessageSize = 128
	burdenCreators    = 32
)

// burdenMetrics compare ordinary traffic on a plain stream, and on one that also bears a burden.
type burdenMetrics struct {
	usualPublish, publish, publishShare metric
	usualDeliver, deliver, deliverShare metric
}

var (
	amidDelayed   = newBurdenMetrics("delayed messages")
	amidConsumers = newBurdenMetrics("filtered consumers")
)

func newBurdenMetrics(burden string) burdenMetrics {
	return burdenMetrics{
		usualPublish: metric{label: "publish without " + burden, unit: lab.PerSecond},
		publish:      metric{label: "publish amid " + burden, unit: lab.PerSecond},
		publishShare: metric{label: "publish amid " + burden + " ÷ without", unit: lab.Ratio},
		usualDeliver: metric{label: "pull and acknowledge without " + burden, unit: lab.PerSecond},
		deliver:      metric{label: "pull and acknowledge amid " + burden, unit: lab.PerSecond},
		deliverShare: metric{label: "pull and acknowledge amid " + burden + " ÷ without", unit: lab.Ratio},
	}
}

func (m burdenMetrics) list() []metric {
	return []metric{m.usualPublish, m.publish, m.publishShare, m.usualDeliver, m.deliver, m.deliverShare}
}

// A burden loads a stream, and returns what fails the run unless the load is still there, or nil.
type burden func(*trial, *traffic) (check func())

// burdened measures a plain stream while the burden is absent, since that weighs on
// the whole node. It does so before and after, and takes the better: a new cluster's
// slow start would flatter the ratio.
func burdened(add burden) func(*trial) []float64 {
	return func(t *trial) []float64 {
		publishBefore, deliverBefore := ratesUnder(t, "BEFORE", nil)
		publish, deliver := ratesUnder(t, streamName, add)
		publishAfter, deliverAfter := ratesUnder(t, "AFTER", nil)
		usualPublish, usualDeliver := max(publishBefore, publishAfter), max(deliverBefore, deliverAfter)
		return []float64{usualPublish, publish, publish / usualPublish, usualDeliver, deliver, deliver / usualDeliver}
	}
}

// ratesUnder measures a new stream, and deletes it. The burden may be nil.
func ratesUnder(t *trial, stream string, add burden) (publish, deliver float64) {
	tr := newTraffic(t, stream)
	defer tr.JS.Conn().Close()
	var check func()
	if add != nil {
		check = add(t, tr)
	}
	if publish, deliver = tr.rates(t); check != nil {
		check()
	}
	t.Must(tr.JS.DeleteStream(t.Ctx, stream), "delete a stream")
	return publish, deliver
}

// traffic is a stream's ordinary use: a pipeline to many subjects, and a worker that takes them all.
type traffic struct {
	*publisher
	worker  load.JetStreamConsumer
	settled int
}

func newTraffic(t *trial, stream string) *traffic {
	config := streamConfig(stream)
	config.Subjects = []string{stream + ".*"}
	p := newPublisher(t.entrance(t.create(config)[0]), stream, burdenMessageSize)
	p.Subjects = subjectsUnder(stream, t.Bystanders)
	return &traffic{publisher: p, worker: t.createWorker(p.JS, stream, jetstream.ConsumerConfig{})}
}

// rates returns the medians of several rounds.
func (tr *traffic) rates(t *trial) (publish, deliver float64) {
	t.Cluster.AwaitCurrent(tr.stream)
	tr.round(t, t.WarmUp)
	publishes, deliveries := make([]float64, t.repeats), make([]float64, t.repeats)
	for i := range t.repeats {
		publishes[i], deliveries[i] = tr.round(t, t.Duration)
	}
	t.wantAcked(tr.publisher)
	return median(publishes), median(deliveries)
}

// round publishes for d, and then has the worker take all of that.
func (tr *traffic) round(t *trial, d time.Duration) (publish, deliver float64) {
	sent := t.publish(load.Pipeline, lasting(d), tr.publisher)
	tr.settled += sent.Messages

	began := time.Now()
	t.work(sent.Messages, tr.worker)
	harness.Await(t, "every ack to be recorded", func() error {
		info, err := tr.worker.Consumer.Info(t.Ctx)
		if err == nil && (int(info.Delivered.Consumer) != tr.settled || info.NumAckPending > 0 || info.NumPending > 0) {
			err = fmt.Errorf("%d deliveries, want %d; %d await an ack, and %d are pending", info.Delivered.Consumer, tr.settled, info.NumAckPending, info.NumPending)
		}
		return err
	})
	return sent.Rate(), float64(sent.Messages) / time.Since(began).Seconds()
}

// addDelayed needs no check of its own: each round counts the stream's messages and the worker's deliveries.
func addDelayed(t *trial, tr *traffic) (check func()) {
	tr.Header = nats.Header{"Nats-Msg-Deliver-After": {"24h"}}
	t.publish(load.Pipeline, totalling(t.DelayedMessages), tr.publisher)
	tr.Header = nil
	return nil
}

// addConsumers gives each subject a consumer, so that every publish is for one of them.
func addConsumers(t *trial, tr *traffic) (check func()) {
	consumers := make([]jetstream.Consumer, len(tr.Subjects))
	t.ForEach("create consumers", len(consumers), burdenCreators, func(ctx context.Context, i int) (err error) {
		consumers[i], err = tr.JS.CreateConsumer(ctx, tr.stream, jetstream.ConsumerConfig{Durable: fmt.Sprint("bystander-", i), FilterSubject: tr.Subjects[i]})
		return err
	})
	return func() {
		pending := 0
		for _, consumer := range consumers {
			info, err := consumer.Info(t.Ctx)
			t.Must(err, "get consumer info")
			pending += int(info.NumPending)
		}
		if pending != tr.acked {
			t.Fatalf("the filtered consumers have %d messages pending, of %d", pending, tr.acked)
		}
	}
}
