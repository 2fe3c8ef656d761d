package main

import (
	"math"
	"slices"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// target is a promise about one figure.
type target struct {
	text   string
	unit   lab.Unit
	figure float64 // NaN if it was not measured
	met    bool
}

func (r *results) targets() []target {
	at := r.Method.sizes
	return slices.Concat(
		r.speedTargets(),
		r.sqsTargets(),
		r.securityTargets(),
		judgedIf(at.PollWait == targetSizes.PollWait, r.idlePollTargets()),
		judgedIf(at.RestartMessages == targetSizes.RestartMessages, r.restartTargets("A lone node", loneRestart)),
		judgedIf(at.RestartMessages == targetSizes.RestartMessages, r.restartTargets("A follower", followerRestart)),
		judgedIf(at.OverloadWindow >= targetSizes.OverloadWindow, r.overloadTargets()),
		judgedIf(at.DelayedMessages == targetSizes.DelayedMessages, r.burdenTargets("A million delayed messages", amidDelayed)),
		judgedIf(at.Bystanders == targetSizes.Bystanders, r.burdenTargets("10,000 filtered consumers", amidConsumers)),
	)
}

// judgedIf blanks the figures of targets that were measured at another size than their own.
func judgedIf(rightSize bool, targets []target) []target {
	if !rightSize {
		for i := range targets {
			targets[i].figure = math.NaN()
		}
	}
	return targets
}

func (r *results) speedTargets() []target {
	kill := r.of(afterKill, harness.Flotilla, worst)
	freeze := r.of(afterFreeze, harness.Flotilla, worst)
	gap := r.of(stepDownGap, harness.Flotilla, worst)
	failed := r.of(stepDownFailures, harness.Flotilla, worst)
	queue := r.of(queueShare, harness.Flotilla, median)
	return []target{
		{"A queue through the Go SDK does at least half the work of the NATS port", lab.Ratio, queue, queue >= 0.5},
		{"Writes resume within 0.5 s of the leader's kill, in every run", lab.Seconds, kill, kill <= 0.5},
		{"Writes resume within 2 s of the leader's freeze, in every run", lab.Seconds, freeze, freeze <= 2},
		{"A step-down pauses writes for under 250 ms, in every run", lab.Seconds, gap, gap < 0.25},
		{"No publish fails in a step-down, in any run", lab.Count, failed, failed == 0},
	}
}

func (r *results) sqsTargets() []target {
	send, wake := r.of(sqsSendShare, harness.Flotilla, median), r.of(sqsWakeMedian, harness.Flotilla, median)
	return []target{
		{"SQS sends by tens reach half the rate of 64 waiting publishers on the NATS port", lab.Ratio, send, send >= 0.5},
		{"A waiting long poll has its message within 10 ms of the send's reply, at the median", lab.Milliseconds, wake, wake <= 0.010},
	}
}

func (r *results) securityTargets() []target {
	noise, sealed := r.of(noisyShare, harness.Flotilla, median), r.of(atRestShare, harness.Flotilla, median)
	return []target{
		{"A tenant that floods past its rate limit leaves another's 99th percentile within twice its usual value", lab.Ratio, noise, noise <= 2},
		{"Encryption at rest costs under 20% of pipelined 1 KB publishing", lab.Ratio, sealed, sealed > 0.8},
	}
}

func (r *results) idlePollTargets() []target {
	cpu := r.of(sqsIdleCPU, harness.Flotilla, median)
	return []target{{"2,000 idle long polls add under 5% of a core", lab.ShareOfCore, cpu, cpu < 0.05}}
}

func (r *results) restartTargets(node string, m restartMetrics) []target {
	took, memory := r.of(m.fullTime, harness.Flotilla, worst), r.of(m.fullMemory, harness.Flotilla, worst)
	slower, larger := took/r.of(m.smallTime, harness.Flotilla, worst), memory/r.of(m.smallMemory, harness.Flotilla, worst)
	return []target{
		{node + " with 10 million messages serves within 5 s of a SIGKILL", lab.Seconds, took, took <= 5},
		{node + " does so in under 300 MB", lab.Megabytes, memory, memory < 300<<20},
		{node + " takes under 3 times as long as with 1 million", lab.Ratio, slower, slower < 3},
		{node + " takes under 3 times as much memory as with 1 million", lab.Ratio, larger, larger < 3},
	}
}

func (r *results) overloadTargets() []target {
	memory := r.of(overloadMemory, harness.Flotilla, worst)
	growth := r.of(overloadGrowth, harness.Flotilla, worst)
	pressure := r.of(overloadPressure, harness.Flotilla, median)
	failed := r.of(overloadFailures, harness.Flotilla, worst)
	return []target{
		{"Publishers offer at least ten times what is stored", lab.Ratio, pressure, pressure >= 10},
		{"An overloaded node stays under " + lab.Megabytes.Format(overloadBudget), lab.Megabytes, memory, memory < overloadBudget},
		{"Its memory levels off: the last third is at most 5% above the middle one", lab.Ratio, growth, growth <= 1.05},
		{"Overload slows publishers, and fails none", lab.Count, failed, failed == 0},
	}
}

func (r *results) burdenTargets(burden string, m burdenMetrics) []target {
	publish, deliver := r.of(m.publishShare, harness.Flotilla, median), r.of(m.deliverShare, harness.Flotilla, median)
	return []target{
		{burden + " leave publishing within 30% of its usual rate", lab.Ratio, publish, publish >= 0.7},
		{burden + " leave delivery within 30% of its usual rate", lab.Ratio, deliver, deliver >= 0.7},
	}
}

// judge returns a table of the targets that were measured.
func (r *results) judge() (table string, missed int) {
	var rows [][]string
	for _, t := range r.targets() {
		verdict := "pass"
		switch {
		case math.IsNaN(t.figure):
			continue
		case !t.met:
			verdict = "**FAIL**"
			missed++
		}
		rows = append(rows, []string{t.text, t.unit.Format(t.figure), verdict})
	}
	return markdown([]string{"Target", "Measured", "Verdict"}, rows), missed
}
