package main

import (
	"math"

	"github.com/flotillamq/flotilla/tests/harness"
)

const targetIdleStreams = 500

// target is a promise about one figure.
type target struct {
	text   string
	unit   unit
	figure float64 // NaN if it was not measured
	met    bool
}

func (r *results) targets(idleStreams int) []target {
	speed := r.relative(pipelined1K, harness.NATSSyncAlways, median)
	kill := r.of(afterKill, harness.Flotilla, worst)
	freeze := r.of(afterFreeze, harness.Flotilla, worst)
	gap := r.of(stepDownGap, harness.Flotilla, worst)
	failed := r.of(stepDownFailures, harness.Flotilla, worst)
	cpu := math.NaN()
	if idleStreams == targetIdleStreams {
		cpu = r.relative(idleCPU, harness.NATS, median)
	}
	return []target{
		{"Pipelined 1 KB publishing is at least 1.5 times NATS sync always", ratio, speed, speed >= 1.5},
		{"Writes resume within 0.5 s of the leader's kill, in every run", seconds, kill, kill <= 0.5},
		{"Writes resume within 2 s of the leader's freeze, in every run", seconds, freeze, freeze <= 2},
		{"A step-down pauses writes for under 250 ms, in every run", seconds, gap, gap < 0.25},
		{"No publish fails in a step-down, in any run", count, failed, failed == 0},
		{"500 idle streams take at most a fifth of the CPU of NATS default", ratio, cpu, cpu <= 0.2},
	}
}

// judge returns a table of the targets. One that was not measured is not missed.
func (r *results) judge(idleStreams int) (table string, missed int) {
	var rows [][]string
	for _, t := range r.targets(idleStreams) {
		verdict := "pass"
		switch {
		case math.IsNaN(t.figure):
			verdict = "not measured"
		case !t.met:
			verdict = "**FAIL**"
			missed++
		}
		rows = append(rows, []string{t.text, cell(t.unit, t.figure), verdict})
	}
	return markdown([]string{"Target", "Measured", "Verdict"}, rows), missed
}
