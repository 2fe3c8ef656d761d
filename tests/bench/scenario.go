package main

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	replicas    = 3
	messageSize = 1024 // unless a scenario says otherwise
	streamName  = "BENCH"
)

// scenario is one way to load a cluster. measure returns a value for each metric.
type scenario struct {
	name    string
	metrics []metric
	measure func(*trial) []float64
	once    bool             // too slow to repeat
	byName  bool             // too slow to run unasked
	nodes   int              // three, if zero
	only    []harness.System // nil for all
}

func (sc scenario) String() string { return sc.name }

func (sc scenario) suits(system harness.System) bool {
	return sc.only == nil || slices.Contains(sc.only, system)
}

func (sc scenario) runs(s *settings) int {
	if sc.once {
		return 1
	}
	return s.repeats
}

// The metrics that have a target.
var (
	pipelined1K      = metric{label: "pipelined publish, 1 KB", unit: perSecond}
	afterKill        = metric{label: "writes resume after SIGKILL", unit: seconds, showWorst: true}
	afterFreeze      = metric{label: "writes resume after SIGSTOP", unit: seconds, showWorst: true}
	stepDownGap      = metric{label: "longest pause in a step-down", unit: seconds, showWorst: true}
	stepDownFailures = metric{label: "publishes failed by step-downs", unit: count, showWorst: true}
	idleCPU          = metric{label: "idle streams, CPU", unit: shareOfCore}
)

func rate(label string) []metric { return []metric{{label: label, unit: perSecond}} }

// quickToLoad leaves out the system that syncs each message alone.
var quickToLoad = []harness.System{harness.Flotilla, harness.NATS}

var flotillaAlone = []harness.System{harness.Flotilla}

var allScenarios = []scenario{
	{name: "pipelined-128", metrics: rate("pipelined publish, 128 B"), measure: pipelined(128)},
	{name: "pipelined-1k", metrics: []metric{pipelined1K}, measure: pipelined(messageSize)},
	{name: "pipelined-16k", metrics: rate("pipelined publish, 16 KB"), measure: pipelined(16 << 10)},
	{name: "pipelined-128k", metrics: rate("pipelined publish, 128 KB"), measure: pipelined(128 << 10)},
	{name: "waiting", metrics: rate("64 waiting publishers, one stream"), measure: waiting(64, 1)},
	{name: "waiting-spread", metrics: rate("64 waiting publishers, 64 streams"), measure: waiting(64, 64)},
	{name: "latency", measure: latency, metrics: []metric{
		{label: "one publisher, median", unit: milliseconds},
		{label: "one publisher, 99th percentile", unit: milliseconds},
	}},
	{name: "consume", metrics: rate("pull and acknowledge"), measure: consume(jetstream.LimitsPolicy)},
	{name: "work-queue", metrics: rate("pull and acknowledge, work queue"), measure: consume(jetstream.WorkQueuePolicy)},
	{name: "replay", metrics: rate("replay with no acks"), measure: replay},
	{name: "kv", metrics: kvMetrics, measure: keyValue},
	{name: "core", metrics: coreMetrics, measure: core, only: quickToLoad},
	{name: "queue", metrics: queueMetrics, measure: queue, only: flotillaAlone},
	{name: "sqs-send", metrics: sqsSendMetrics, measure: sqsSend, only: flotillaAlone},
	{name: "sqs-receive", metrics: sqsReceiveMetrics, measure: sqsReceive, only: flotillaAlone},
	{name: "sqs-wake", metrics: sqsWakeMetrics, measure: sqsWake, only: flotillaAlone},
	{name: "sqs-idle", metrics: sqsIdleMetrics, measure: sqsIdle, once: true, only: flotillaAlone},
	{name: "noisy", metrics: noisyMetrics, measure: noisy, only: flotillaAlone},
	{name: "encryption", metrics: encryptionMetrics, measure: encryption, only: flotillaAlone},
	{name: "kill", metrics: []metric{afterKill}, measure: failover((*harness.Process).Kill)},
	{name: "freeze", metrics: []metric{afterFreeze}, measure: failover((*harness.Process).Freeze)},
	{name: "stepdown", metrics: []metric{stepDownGap, stepDownFailures}, measure: stepDown},
	{name: "idle", metrics: []metric{idleCPU, {label: "idle streams, memory", unit: megabytes}}, measure: idle, once: true},
	{name: "restart", metrics: loneRestart.list(), measure: restart, once: true, byName: true, nodes: 1, only: quickToLoad},
	{name: "restart-follower", metrics: followerRestart.list(), measure: restart, once: true, byName: true, only: quickToLoad},
	// A server that does not push back could take all the machine's memory.
	{name: "overload", metrics: overloadMetrics, measure: overload, once: true, byName: true, only: flotillaAlone},
	{name: "delayed", metrics: amidDelayed.list(), measure: burdened(addDelayed), once: true, byName: true, only: flotillaAlone},
	{name: "consumers", metrics: amidConsumers.list(), measure: burdened(addConsumers), once: true, byName: true, only: flotillaAlone},
}

// trial is one run of one scenario on one cluster.
type trial struct {
	harness.T
	*settings
	ctx     context.Context
	cluster *harness.Cluster
}

func (t *trial) must(err error, doing string) {
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

// createStreams creates streams whose one subject is their name, and returns
// their leaders once every replica is current.
func (t *trial) createStreams(names ...string) (leaders []*harness.Node) {
	js := t.cluster.Nodes[0].JetStream()
	defer js.Conn().Close()
	for _, name := range names {
		_, err := js.CreateStream(t.ctx, streamConfig(name))
		t.must(err, "create a stream")
	}
	for _, name := range names {
		leaders = append(leaders, t.cluster.AwaitCurrent(name))
	}
	return leaders
}

func (t *trial) createStream(name string) *harness.Node { return t.createStreams(name)[0] }

func streamConfig(name string) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage, Replicas: replicas}
}

// entrance returns the node at which clients of that leader connect.
func (t *trial) entrance(leader *harness.Node) *harness.Node {
	if t.viaFollower {
		return t.cluster.Live(leader)[0]
	}
	return leader
}

// wantStored fails the run unless a stream holds from least to most messages.
func (t *trial) wantStored(js jetstream.JetStream, name string, least, most int) {
	stream, err := js.Stream(t.ctx, name)
	t.must(err, "get stream info")
	info := stream.CachedInfo()
	if stored := int(info.State.Msgs); stored < least || stored > most {
		t.Fatalf("%s holds %d messages; %d were acknowledged and %d sent", name, stored, least, most)
	}
	if info.Cluster == nil && len(t.cluster.Nodes) == 1 {
		return
	}
	if followers := len(info.Cluster.Replicas); followers != len(t.cluster.Nodes)-1 {
		t.Fatalf("%s has %d followers on %d nodes", name, followers, len(t.cluster.Nodes))
	}
}

// pause lets time pass, where that is the point.
func (t *trial) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.Fatalf("interrupted")
	}
}

// payload returns bytes that do not compress.
func payload(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // documented never to fail
	return b
}
