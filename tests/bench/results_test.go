package main

import (
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

// onTarget returns results that meet every target with nothing to spare.
func onTarget() *results {
	r := newResults(allSystems)
	r.add(pipelined1K, harness.Flotilla, 30_000)
	r.add(pipelined1K, harness.NATS, 60_000)
	r.add(pipelined1K, harness.NATSSyncAlways, 20_000)
	r.add(queueShare, harness.Flotilla, 0.5)
	r.add(sqsSendShare, harness.Flotilla, 0.5)
	r.add(sqsWakeMedian, harness.Flotilla, 0.010)
	r.add(sqsIdleCPU, harness.Flotilla, 0.049)
	r.add(noisyShare, harness.Flotilla, 2)
	r.add(atRestShare, harness.Flotilla, 0.81)
	for range 2 {
		r.add(afterKill, harness.Flotilla, 0.5)
		r.add(afterFreeze, harness.Flotilla, 2)
		r.add(stepDownGap, harness.Flotilla, 0.249)
		r.add(stepDownFailures, harness.Flotilla, 0)
	}
	r.add(idleCPU, harness.Flotilla, 0.2)
	r.add(idleCPU, harness.NATS, 1)
	for _, m := range []restartMetrics{loneRestart, followerRestart} {
		r.add(m.smallTime, harness.Flotilla, 1.7)
		r.add(m.fullTime, harness.Flotilla, 5)
		r.add(m.smallMemory, harness.Flotilla, 101<<20)
		r.add(m.fullMemory, harness.Flotilla, 299<<20)
	}
	r.add(overloadMemory, harness.Flotilla, overloadBudget-1)
	r.add(overloadGrowth, harness.Flotilla, 1.05)
	r.add(overloadPressure, harness.Flotilla, 10)
	r.add(overloadFailures, harness.Flotilla, 0)
	for _, m := range []burdenMetrics{amidDelayed, amidConsumers} {
		r.add(m.publishShare, harness.Flotilla, 0.7)
		r.add(m.deliverShare, harness.Flotilla, 0.7)
	}
	return r
}

func TestEachTargetCanBeMissed(t *testing.T) {
	if table, missed := onTarget().judge(targetSizes); missed != 0 || strings.Count(table, "pass") != 28 {
		t.Errorf("results on target missed %d:\n%s", missed, table)
	}
	for m, value := range map[metric]float64{
		pipelined1K: 29_000, queueShare: 0.49, afterKill: 0.51, afterFreeze: 2.01, stepDownGap: 0.25, stepDownFailures: 1, idleCPU: 0.21,
		loneRestart.fullTime: 5.01, loneRestart.fullMemory: 300 << 20, followerRestart.smallTime: 1.6, followerRestart.smallMemory: 99 << 20,
		sqsSendShare: 0.49, sqsWakeMedian: 0.011, sqsIdleCPU: 0.052, noisyShare: 2.1, atRestShare: 0.78,
		overloadMemory: overloadBudget, overloadGrowth: 1.06, overloadFailures: 1,
		amidDelayed.publishShare: 0.69, amidDelayed.deliverShare: 0.69, amidConsumers.publishShare: 0.69, amidConsumers.deliverShare: 0.69,
	} {
		r := onTarget()
		if m == followerRestart.smallTime || m == followerRestart.smallMemory { // divisors, of which the largest counts
			delete(r.values, series{m, harness.Flotilla})
		}
		r.add(m, harness.Flotilla, value)
		if table, missed := r.judge(targetSizes); missed != 1 {
			t.Errorf("a run with %s at %v missed %d targets, want 1:\n%s", m.label, value, missed, table)
		}
	}
}

func TestWhatWasNotMeasuredDoesNotPass(t *testing.T) {
	if table, missed := newResults(allSystems).judge(targetSizes); missed != 0 || strings.Contains(table, "pass") {
		t.Errorf("no results missed %d:\n%s", missed, table)
	}
	if table, _ := onTarget().judge(sizes{10, 10, 10, 10, time.Second, time.Second}); strings.Count(table, "not measured") != 18 {
		t.Errorf("small runs were judged as full ones:\n%s", table)
	}
}

func TestTableComparesFlotillaWithEachRival(t *testing.T) {
	table := onTarget().table(allScenarios)
	for _, row := range []string{
		"| pipelined publish, 1 KB | 30,000/s | 60,000/s | 20,000/s | 0.5× | 1.5× |",
		"| writes resume after SIGKILL, worst run | 0.500 s | - | - | - | - |",
	} {
		if !strings.Contains(table, row) {
			t.Errorf("no row %q in:\n%s", row, table)
		}
	}
}

func TestSummaries(t *testing.T) {
	var descending []float64
	for v := 200.0; v > 0; v-- {
		descending = append(descending, v)
	}
	for name, c := range map[string]struct{ got, want float64 }{
		"median of an odd count":  {median([]float64{9, 1, 2}), 2},
		"median of an even count": {median(descending), 100.5},
		"percentile":              {percentile(descending, 99), 198},
		"percentile of one":       {percentile([]float64{7}, 99), 7},
	} {
		if c.got != c.want {
			t.Errorf("%s is %v, want %v", name, c.got, c.want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, args := range []string{"-scenarios kill,nap", "-systems nats,", "-repeats 0", "-consumers 0", "-poll-wait 1500ms", "-poll-wait 21s", "kill"} {
		if _, err := parseSettings(strings.Fields(args)); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}
