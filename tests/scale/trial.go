package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	replicas    = 3
	messageSize = 128
	// creators is how many requests to create something are under way at once, and
	// requesters how many of any other kind.
	creators   = 16
	requesters = 256

	idleSettle = 5 * time.Second
	idleWindow = 5 * time.Second
)

// The metrics that scenarios share.
var (
	idleCPU     = metric{label: "idle CPU, all nodes", unit: shareOfCore}
	idleMemory  = metric{label: "idle memory, all nodes", unit: megabytes}
	publishRate = metric{label: "pipelined publish", unit: perSecond, shape: rate}
)

// trial is one run of one scenario at one size.
type trial struct {
	harness.T
	ctx     context.Context
	size    int
	results *table
	cluster *harness.Cluster // nil until start
}

// start forms the cluster, and returns a client of its first node.
func (t *trial) start(nodes int) jetstream.JetStream {
	t.cluster = harness.Start(t, harness.Options{Size: nodes})
	return t.cluster.Nodes[0].JetStream()
}

func (t *trial) must(err error, doing string) {
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

func (t *trial) record(m metric, value float64) {
	t.results.add(m, t.size, value)
	t.Logf("%-11s %10s  %-52s %s", t.results.scenario.name, grouped(float64(t.size)), m.label, m.unit(value))
}

// timed returns the seconds that f takes.
func timed(f func()) float64 {
	began := time.Now()
	f()
	return time.Since(began).Seconds()
}

// forEach calls do for 0 to count-1, so many at once, and returns the seconds that took.
func (t *trial) forEach(doing string, count, atOnce int, do func(ctx context.Context, i int) error) float64 {
	return timed(func() {
		group, ctx := errgroup.WithContext(t.ctx)
		group.SetLimit(atOnce)
		for i := 0; i < count && ctx.Err() == nil; i++ {
			group.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, harness.Patience)
				defer cancel()
				if err := do(ctx, i); err != nil {
					return fmt.Errorf("number %d: %w", i, err)
				}
				return nil
			})
		}
		t.must(group.Wait(), doing)
		t.must(t.ctx.Err(), doing)
	})
}

// idle returns the share of a core, and the bytes, that the nodes take together while no client does anything.
func (t *trial) idle() (cpu, memory float64) {
	t.pause(idleSettle)
	before := t.cluster.Usage()
	elapsed := timed(func() { t.pause(idleWindow) })
	after := t.cluster.Usage()
	return (after.CPU - before.CPU).Seconds() / elapsed, float64(after.Resident)
}

// pause lets time pass, where that is the point.
func (t *trial) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.Fatalf("interrupted")
	}
}

// createStream makes a replicated stream, and waits until its replicas are current.
func (t *trial) createStream(js jetstream.JetStream, config jetstream.StreamConfig) jetstream.Stream {
	config.Replicas = replicas
	stream, err := js.CreateStream(t.ctx, config)
	t.must(err, "create a stream")
	t.cluster.AwaitCurrent(config.Name)
	return stream
}

// publish pipelines so many messages to the subjects in turn, and returns the seconds that took.
func (t *trial) publish(js jetstream.JetStream, count int, subjects ...string) float64 {
	plan := load.Plan{Messages: count, Patience: harness.Patience}
	result, err := load.Pipeline(t.ctx, plan, &load.JetStreamPublisher{JS: js, Subjects: subjects, Size: messageSize})
	t.must(err, "publish")
	return result.Elapsed.Seconds()
}

// numbered returns the names of 0 to count-1.
func numbered(count int, name func(i int) string) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = name(i)
	}
	return names
}

// wantStored fails the run unless the stream holds that many messages.
func (t *trial) wantStored(stream jetstream.Stream, want int) jetstream.StreamState {
	info, err := stream.Info(t.ctx)
	t.must(err, "get stream info")
	t.must(holds(info, want), "check what is stored")
	return info.State
}

func holds(info *jetstream.StreamInfo, want int) error {
	if info.State.Msgs != uint64(want) {
		return fmt.Errorf("%s holds %d messages, want %d", info.Config.Name, info.State.Msgs, want)
	}
	return nil
}
