package main

import (
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	streamsPerNode = 20
	// busy is as many streams as the smallest cluster has, so that batches are as large at every size.
	busy           = replicas * streamsPerNode
	eachBusyStream = 3_000
	spreadMessages = busy * eachBusyStream
)

// nodes gives each the same number of streams. They all share this machine's cores and disk.
func nodes(t *trial) {
	var js jetstream.JetStream
	t.record(metric{label: "form the cluster", unit: lab.Seconds}, timed(func() { js = t.start(t.size) }))
	f := &fleet{trial: t, js: js, count: t.size * streamsPerNode}
	f.create()
	cpu, memory := t.idle()
	t.record(metric{label: "idle CPU, each node", unit: lab.ShareOfCore, shape: each}, cpu/float64(t.size))
	t.record(metric{label: "idle memory, each node", unit: lab.Megabytes, shape: each}, memory/float64(t.size))

	elapsed := t.publish(js, spreadMessages, numbered(busy, f.name)...)
	t.record(metric{label: "pipelined publish to 60 streams", unit: lab.PerSecond, shape: rate}, spreadMessages/elapsed)
	_, outage := f.killMetaLeader()
	t.record(afterKill, outage)
	f.wantStored(func(i int) int {
		if i < busy {
			return eachBusyStream + f.rounds
		}
		return f.rounds
	})
}
