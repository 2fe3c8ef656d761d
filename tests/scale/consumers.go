package main

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// jobs is how many messages the consumers share, whatever their number.
const jobs = 100_000

// consumers puts them all on one stream, where they cost most. Each is durable, has a
// subject of its own, and keeps a pull open.
func consumers(t *trial) {
	js := t.start(replicas)
	stream := t.createStream(js, jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs.*"}})
	subjects := numbered(t.size, func(i int) string { return "jobs." + strconv.Itoa(i) })
	all := make([]jetstream.Consumer, t.size)
	t.record(metric{label: "create all", unit: lab.Seconds}, t.ForEach("create consumers", t.size, creators, func(ctx context.Context, i int) (err error) {
		all[i], err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "C" + strconv.Itoa(i), FilterSubject: subjects[i]})
		return err
	}))

	var delivered atomic.Uint64
	for _, consumer := range all {
		pulling, err := consumer.Consume(func(msg jetstream.Msg) {
			if msg.Ack() == nil {
				delivered.Add(1)
			}
		})
		t.Must(err, "consume")
		t.Cleanup(pulling.Stop)
	}
	cpu, memory := t.idle()
	t.record(idleCPU, cpu)
	t.record(idleMemory, memory)

	elapsed := timed(func() {
		t.publish(js, jobs, subjects...)
		harness.Await(t, "every delivery", func() error { return drive.AtLeast(delivered.Load(), jobs) })
	})
	t.record(metric{label: "publish, deliver and acknowledge", unit: lab.PerSecond, shape: rate}, jobs/elapsed)
	t.WantStored(js, "JOBS", jobs, jobs)
	// An ack travels ahead of a later request on its connection, so there is nothing to wait for.
	t.ForEach("check the consumers", t.size, requesters, func(ctx context.Context, i int) error {
		info, err := all[i].Info(ctx)
		if err == nil && (info.NumPending > 0 || info.NumAckPending > 0) {
			return fmt.Errorf("%s has %d messages to deliver and %d unacknowledged", info.Name, info.NumPending, info.NumAckPending)
		}
		return err
	})
}
