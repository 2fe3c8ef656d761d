package main

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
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
	idleCPU     = metric{label: "idle CPU, all nodes", unit: lab.ShareOfCore}
	idleMemory  = metric{label: "idle memory, all nodes", unit: lab.Megabytes}
	publishRate = metric{label: "pipelined publish", unit: lab.PerSecond, shape: rate}
)

// trial is one run of one scenario at one size.
type trial struct {
	lab.Trial // has no Cluster until start
	size      int
	results   *table
}

// start forms the cluster, and returns a client of its first node.
func (t *trial) start(nodes int) jetstream.JetStream {
	t.Cluster = harness.Start(t, harness.Options{Size: nodes})
	return t.Cluster.Nodes[0].JetStream()
}

func (t *trial) record(m metric, value float64) {
	t.results.add(m, t.size, value)
	t.Logf("%-11s %10s  %-52s %s", t.results.scenario.name, lab.WithCommas(t.size), m.label, m.unit.Format(value))
}

// timed returns the seconds that f takes.
func timed(f func()) float64 {
	began := time.Now()
	f()
	return time.Since(began).Seconds()
}

// idle returns the share of a core, and the bytes, that the nodes take together while no client does anything.
func (t *trial) idle() (cpu, memory float64) {
	t.Pause(idleSettle)
	return t.Watch(idleWindow)
}

// createStream makes a replicated stream, and waits until its replicas are current.
func (t *trial) createStream(js jetstream.JetStream, config jetstream.StreamConfig) jetstream.Stream {
	config.Replicas = replicas
	stream, err := js.CreateStream(t.Ctx, config)
	t.Must(err, "create a stream")
	t.Cluster.AwaitCurrent(config.Name)
	return stream
}

// publish pipelines so many messages to the subjects in turn, and returns the seconds that took.
func (t *trial) publish(js jetstream.JetStream, count int, subjects ...string) float64 {
	plan := load.Plan{Messages: count, Patience: harness.Patience}
	result, err := load.Pipeline(t.Ctx, plan, &load.JetStreamPublisher{JS: js, Subjects: subjects, Size: messageSize})
	t.Must(err, "publish")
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
