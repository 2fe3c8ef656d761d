package main

import (
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	replicas    = 3
	messageSize = 1024 // unless a scenario says otherwise
	streamName  = "BENCH"
	manyClients = 64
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

// among returns those of the systems that the scenario is for.
func (sc scenario) among(systems []harness.System) []harness.System {
	return slices.DeleteFunc(slices.Clone(systems), func(s harness.System) bool { return sc.only != nil && !slices.Contains(sc.only, s) })
}

func (sc scenario) runs(s *settings) int {
	if sc.once {
		return 1
	}
	return s.repeats
}

// The metrics that have a target.
var (
	pipelined128     = rate("pipelined publish, 128 B")
	pipelined1K      = rate("pipelined publish, 1 KB")
	pipelined16K     = rate("pipelined publish, 16 KB")
	pipelined128K    = rate("pipelined publish, 128 KB")
	waitingOnOne     = rate("64 waiting publishers, one stream")
	waitingOnMany    = rate("64 waiting publishers, 64 streams")
	consumeLimits    = rate("pull and acknowledge")
	consumeWork      = rate("pull and acknowledge, work queue")
	replayRate       = rate("replay with no acks")
	afterKill        = metric{label: "writes resume after SIGKILL", unit: lab.Seconds}
	afterFreeze      = metric{label: "writes resume after SIGSTOP", unit: lab.Seconds}
	stepDownGap      = metric{label: "longest pause in a step-down", unit: lab.Seconds}
	stepDownFailures = metric{label: "publishes failed by step-downs", unit: lab.Count}
	idleCPU          = metric{label: "idle streams, CPU", unit: lab.ShareOfCore}
	idleMemory       = metric{label: "idle streams, memory", unit: lab.Megabytes}
)

// oneRival is for the scenarios in which nats-server's syncs have no part, or only make the loading slow.
var oneRival = []harness.System{harness.Flotilla, harness.NATS}

var flotillaAlone = []harness.System{harness.Flotilla}

var allScenarios = slices.Concat(speedScenarios, otherScenarios)

var speedScenarios = []scenario{
	{name: "pipelined-128", metrics: throughput(pipelined128), measure: pipelined(128)},
	{name: "pipelined-1k", metrics: throughput(pipelined1K), measure: pipelined(messageSize)},
	{name: "pipelined-16k", metrics: throughput(pipelined16K), measure: pipelined(16 << 10)},
	{name: "pipelined-128k", metrics: throughput(pipelined128K), measure: pipelined(128 << 10)},
	{name: "waiting", metrics: throughput(waitingOnOne), measure: waiting(1)},
	{name: "waiting-spread", metrics: throughput(waitingOnMany), measure: waiting(manyClients)},
	{name: "latency", metrics: latencyMetrics, measure: latency},
	{name: "fixed-rate", metrics: fixedRateMetrics(), measure: fixedRate},
	{name: "consume", metrics: throughput(consumeLimits), measure: consume(jetstream.LimitsPolicy)},
	{name: "work-queue", metrics: throughput(consumeWork), measure: consume(jetstream.WorkQueuePolicy)},
	{name: "replay", metrics: throughput(replayRate), measure: replay, only: oneRival},
	{name: "kv", metrics: kvMetrics, measure: keyValue},
	{name: "core", metrics: coreMetrics, measure: core, only: oneRival},
	{name: "kill", metrics: []metric{afterKill}, measure: failover((*harness.Process).Kill), only: oneRival},
	{name: "freeze", metrics: []metric{afterFreeze}, measure: failover((*harness.Process).Freeze), only: oneRival},
	{name: "idle", metrics: []metric{idleCPU, idleMemory}, measure: idle, once: true, only: oneRival},
}

var otherScenarios = []scenario{
	{name: "queue", metrics: queueMetrics, measure: queue, only: flotillaAlone},
	{name: "sqs-send", metrics: sqsSendMetrics, measure: sqsSend, only: flotillaAlone},
	{name: "sqs-receive", metrics: sqsReceiveMetrics, measure: sqsReceive, only: flotillaAlone},
	{name: "sqs-wake", metrics: sqsWakeMetrics, measure: sqsWake, only: flotillaAlone},
	{name: "sqs-idle", metrics: sqsIdleMetrics, measure: sqsIdle, once: true, only: flotillaAlone},
	{name: "noisy", metrics: noisyMetrics, measure: noisy, only: flotillaAlone},
	{name: "encryption", metrics: encryptionMetrics, measure: encryption, only: flotillaAlone},
	{name: "stepdown", metrics: []metric{stepDownGap, stepDownFailures}, measure: stepDown, only: oneRival},
	{name: "restart", metrics: loneRestart.list(), measure: restart, once: true, byName: true, nodes: 1, only: oneRival},
	{name: "restart-follower", metrics: followerRestart.list(), measure: restart, once: true, byName: true, only: oneRival},
	// A server that does not push back could take all the machine's memory.
	{name: "overload", metrics: overloadMetrics, measure: overload, once: true, byName: true, only: flotillaAlone},
	{name: "delayed", metrics: amidDelayed.list(), measure: burdened(addDelayed), once: true, byName: true, only: flotillaAlone},
	{name: "consumers", metrics: amidConsumers.list(), measure: burdened(addConsumers), once: true, byName: true, only: flotillaAlone},
}
