package main

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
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
		usualPublish: metric{label: "publish without " + burden, unit: perSecond},
		publish:      metric{label: "publish amid " + burden, unit: perSecond},
		publishShare: metric{label: "publish amid " + burden + " ÷ without", unit: ratio},
		usualDeliver: metric{label: "pull and acknowledge without " + burden, unit: perSecond},
		deliver:      metric{label: "pull and acknowledge amid " + burden, unit: perSecond},
		deliverShare: metric{label: "pull and acknowledge amid " + burden + " ÷ without", unit: ratio},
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
	defer tr.js.Conn().Close()
	var check func()
	if add != nil {
		check = add(t, tr)
	}
	if publish, deliver = tr.rates(t); check != nil {
		check()
	}
	t.must(tr.js.DeleteStream(t.ctx, stream), "delete a stream")
	return publish, deliver
}

// traffic is a stream's ordinary use: a pipeline to many subjects, and a worker that takes them all.
type traffic struct {
	*pipeline
	stream          string
	worker          jetstream.Consumer
	stored, settled int
}

func newTraffic(t *trial, stream string) *traffic {
	config := streamConfig(stream)
	config.Subjects = []string{stream + ".*"}
	js := t.cluster.Nodes[0].JetStream()
	defer js.Conn().Close()
	_, err := js.CreateStream(t.ctx, config)
	t.must(err, "create a stream")

	tr := &traffic{pipeline: newPipeline(t.entrance(t.cluster.AwaitCurrent(stream)), burdenMessageSize), stream: stream}
	tr.subjects = make([]string, t.bystanders)
	for i := range tr.subjects {
		tr.subjects[i] = fmt.Sprintf("%s.%d", stream, i)
	}
	tr.worker, err = tr.js.CreateConsumer(t.ctx, stream, jetstream.ConsumerConfig{Durable: "worker"})
	t.must(err, "create a consumer")
	return tr
}

// rates returns the medians of several rounds.
func (tr *traffic) rates(t *trial) (publish, deliver float64) {
	t.cluster.AwaitCurrent(tr.stream)
	tr.round(t, t.warmUp)
	publishes, deliveries := make([]float64, t.repeats), make([]float64, t.repeats)
	for i := range t.repeats {
		publishes[i], deliveries[i] = tr.round(t, t.duration)
	}
	t.wantStored(tr.js, tr.stream, tr.stored, tr.stored)
	return median(publishes), median(deliveries)
}

// round publishes for d, and then has the worker take all of that.
func (tr *traffic) round(t *trial, d time.Duration) (publish, deliver float64) {
	began := time.Now()
	sent := tr.run(t, during(d))
	publish = float64(sent) / time.Since(began).Seconds()
	tr.stored, tr.settled = tr.stored+sent, tr.settled+sent

	began = time.Now()
	work(t, tr.worker, sent)
	harness.Await(t, "every ack to be recorded", func() error {
		info, err := tr.worker.Info(t.ctx)
		if err == nil && (int(info.Delivered.Consumer) != tr.settled || info.NumAckPending > 0 || info.NumPending > 0) {
			err = fmt.Errorf("%d deliveries, want %d; %d await an ack, and %d are pending", info.Delivered.Consumer, tr.settled, info.NumAckPending, info.NumPending)
		}
		return err
	})
	return publish, float64(sent) / time.Since(began).Seconds()
}

// addDelayed needs no check of its own: each round counts the stream's messages and the worker's deliveries.
func addDelayed(t *trial, tr *traffic) (check func()) {
	tr.header = nats.Header{"Nats-Msg-Deliver-After": {"24h"}}
	tr.fill(t, t.delayedMessages)
	tr.header, tr.stored = nil, t.delayedMessages
	return nil
}

// addConsumers gives each subject a consumer, so that every publish is for one of them.
func addConsumers(t *trial, tr *traffic) (check func()) {
	consumers := make([]jetstream.Consumer, len(tr.subjects))
	group, ctx := errgroup.WithContext(t.ctx)
	group.SetLimit(burdenCreators)
	for i, subject := range tr.subjects {
		group.Go(func() (err error) {
			consumers[i], err = tr.js.CreateConsumer(ctx, tr.stream, jetstream.ConsumerConfig{Durable: fmt.Sprint("bystander-", i), FilterSubject: subject})
			return err
		})
	}
	t.must(group.Wait(), "create a consumer")
	return func() {
		pending := 0
		for _, consumer := range consumers {
			info, err := consumer.Info(t.ctx)
			t.must(err, "get consumer info")
			pending += int(info.NumPending)
		}
		if pending != tr.stored {
			t.Fatalf("the filtered consumers have %d messages pending, of %d", pending, tr.stored)
		}
	}
}
