package main

import (
	"math"
	"slices"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// rivalSystems are in the order of a comparison's goals.
var rivalSystems = [...]harness.System{harness.NATS, harness.NATSSyncAlways}

// comparison is how many times better than each rival Flotilla is to be at one thing.
type comparison struct {
	text   string
	metric metric
	goals  [len(rivalSystems)]float64 // zero for none
}

var comparisons = []comparison{
	{"pipelined publish, 128 B", pipelined128, [...]float64{1.5, 3}},
	{"pipelined publish, 1 KB", pipelined1K, [...]float64{1.1, 2.5}},
	{"pipelined publish, 16 KB", pipelined16K, [...]float64{0.7, 2}},
	{"pipelined publish, 128 KB", pipelined128K, [...]float64{0.7, 2}},
	{"64 waiting publishers, one stream", waitingOnOne, [...]float64{0.8, 2}},
	{"64 waiting publishers, 64 streams", waitingOnMany, [...]float64{1, 3}},
	{"one waiting publisher, median latency", loneMedian, [...]float64{0, 1.3}},
	{"consume and ack, limits retention", consumeLimits, [...]float64{1.1, 2}},
	{"consume and ack, work queue", consumeWork, [...]float64{1.5, 3}},
	{"replay with no acks", replayRate, [...]float64{0, 0}},
	{"key-value put", kvPuts, [...]float64{0, 1}},
	{"key-value get", kvGets, [...]float64{0, 0}},
	{"core publish and subscribe", coreBroadcast, [...]float64{0.9, 0}},
	{"core request and reply", coreRequests, [...]float64{0.9, 0}},
	{"writes resume after a kill", afterKill, [...]float64{20, 0}},
	{"writes resume after a freeze", afterFreeze, [...]float64{3, 0}},
	{"500 idle streams, CPU", idleCPU, [...]float64{10, 0}},
	{"500 idle streams, memory", idleMemory, [...]float64{3, 0}},
}

// advantage returns how many times better Flotilla is, or NaN. Only of a rate is more better.
func (r *results) advantage(m metric, rival harness.System) float64 {
	if (m == idleCPU || m == idleMemory) && r.Method.IdleStreams != targetSizes.IdleStreams {
		return math.NaN()
	}
	if m.unit == lab.PerSecond {
		return r.relative(m, rival, median)
	}
	return r.of(m, rival, median) / r.of(m, harness.Flotilla, median)
}

// compared returns the comparisons that were measured against some rival.
func (r *results) compared() []comparison {
	return slices.DeleteFunc(slices.Clone(comparisons), func(c comparison) bool {
		return !slices.ContainsFunc(rivalSystems[:], func(rival harness.System) bool { return !math.IsNaN(r.advantage(c.metric, rival)) })
	})
}

// compare returns a table of the comparisons. One that was not measured is not missed.
func (r *results) compare() (table string, missed int) {
	heading := []string{""}
	for _, rival := range rivalSystems {
		heading = append(heading, "Against "+headings[rival], "Target")
	}
	var rows [][]string
	for _, c := range r.compared() {
		row := []string{c.text}
		for i, goal := range c.goals {
			advantage, verdict := r.advantage(c.metric, rivalSystems[i]), lab.Ratio.Format(goal)
			switch {
			case goal == 0:
				verdict = "-"
			case math.IsNaN(advantage):
				verdict += ", not measured"
			case advantage < goal:
				verdict += ", **FAIL**"
				missed++
			default:
				verdict += ", pass"
			}
			row = append(row, lab.Ratio.Format(advantage), verdict)
		}
		rows = append(rows, row)
	}
	return markdown(heading, rows), missed
}
