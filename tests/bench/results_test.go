package main

import (
	"encoding/xml"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

var flotilla, natsDefault, natsSync = harness.Flotilla.String(), harness.NATS.String(), harness.NATSSyncAlways.String()

// onTarget returns results that meet every target with nothing to spare.
func onTarget() *results {
	r := newResults(method{sizes: targetSizes})
	r.add(queueShare, flotilla, 0.5)
	r.add(sqsSendShare, flotilla, 0.5)
	r.add(sqsWakeMedian, flotilla, 0.010)
	r.add(sqsIdleCPU, flotilla, 0.049)
	r.add(noisyShare, flotilla, 2)
	r.add(atRestShare, flotilla, 0.81)
	for range 2 {
		r.add(afterKill, flotilla, 0.5)
		r.add(afterFreeze, flotilla, 2)
		r.add(stepDownGap, flotilla, 0.249)
		r.add(stepDownFailures, flotilla, 0)
	}
	for _, m := range []restartMetrics{loneRestart, followerRestart} {
		r.add(m.smallTime, flotilla, 1.7)
		r.add(m.fullTime, flotilla, 5)
		r.add(m.smallMemory, flotilla, 101<<20)
		r.add(m.fullMemory, flotilla, 299<<20)
	}
	r.add(overloadMemory, flotilla, overloadBudget-1)
	r.add(overloadGrowth, flotilla, 1.05)
	r.add(overloadPressure, flotilla, 10)
	r.add(overloadFailures, flotilla, 0)
	for _, m := range []burdenMetrics{amidDelayed, amidConsumers} {
		r.add(m.publishShare, flotilla, 0.7)
		r.add(m.deliverShare, flotilla, 0.7)
	}
	return r
}

func TestEachTargetCanBeMissed(t *testing.T) {
	if table, missed := onTarget().judge(); missed != 0 || strings.Count(table, "pass") != 26 {
		t.Errorf("results on target missed %d:\n%s", missed, table)
	}
	for m, value := range map[metric]float64{
		queueShare: 0.49, afterKill: 0.51, afterFreeze: 2.01, stepDownGap: 0.25, stepDownFailures: 1,
		loneRestart.fullTime: 5.01, loneRestart.fullMemory: 300 << 20, followerRestart.smallTime: 1.6, followerRestart.smallMemory: 99 << 20,
		sqsSendShare: 0.49, sqsWakeMedian: 0.011, sqsIdleCPU: 0.052, noisyShare: 2.1, atRestShare: 0.78,
		overloadMemory: overloadBudget, overloadGrowth: 1.06, overloadFailures: 1,
		amidDelayed.publishShare: 0.69, amidDelayed.deliverShare: 0.69, amidConsumers.publishShare: 0.69, amidConsumers.deliverShare: 0.69,
	} {
		r := onTarget()
		if m == followerRestart.smallTime || m == followerRestart.smallMemory { // divisors, of which the largest counts
			delete(r.Values, m.key())
		}
		r.add(m, flotilla, value)
		if table, missed := r.judge(); missed != 1 {
			t.Errorf("a run with %s at %v missed %d targets, want 1:\n%s", m.label, value, missed, table)
		}
	}
}

func TestEachComparisonCanBeMissed(t *testing.T) {
	for _, c := range comparisons {
		for i, goal := range c.goals {
			for factor, want := range map[float64]int{1.01: 0, 0.99: 1} {
				ours, theirs := goal*factor, 1.0
				if c.metric.unit != lab.PerSecond {
					ours, theirs = theirs, ours
				}
				r := newResults(method{sizes: targetSizes})
				r.add(c.metric, flotilla, ours)
				r.add(c.metric, rivalSystems[i].String(), theirs)
				if table, missed := r.compare(); goal > 0 && missed != want {
					t.Errorf("at %v of its goal, %s missed %d, want %d:\n%s", factor, c.text, missed, want, table)
				}
			}
		}
	}
}

func TestWhatWasNotMeasuredDoesNotPass(t *testing.T) {
	if report, missed := newResults(method{sizes: targetSizes}).report(); missed != 0 || strings.Contains(report, "pass") {
		t.Errorf("no results missed %d:\n%s", missed, report)
	}
	r := onTarget()
	r.Method.sizes = sizes{10, 10, 10, 10, time.Second, time.Second}
	r.add(idleCPU, flotilla, 0.01)
	r.add(idleCPU, natsDefault, 1)
	if report, _ := r.report(); strings.Count(report, "pass |") != 9 {
		t.Errorf("small runs were judged as full ones:\n%s", report)
	}
}

func TestPartsMakeOneReport(t *testing.T) {
	save := func(m method, rates map[string][]float64) string {
		r, path := newResults(m), filepath.Join(t.TempDir(), "part.json")
		for system, values := range rates {
			r.extend(pipelined1K.key(), system, values...)
		}
		if err := r.save(path); err != nil {
			t.Fatal(err)
		}
		return path
	}
	usual := method{Duration: time.Second, sizes: targetSizes}
	first := save(usual, map[string][]float64{flotilla: {30_000, 10_000}, natsDefault: {60_000}})
	r, err := readResults([]string{first, save(usual, map[string][]float64{flotilla: {40_000}, natsSync: {10_000}})})
	if err != nil || r.Method != usual {
		t.Fatalf("read %+v, %v", r, err)
	}
	report, missed := r.report()
	for _, part := range []string{
		"1 to 3 runs of 1s",
		"| pipelined publish, 1 KB | 30,000/s (10,000 to 40,000) | 60,000/s | 10,000/s | 0.5× | 3× |",
		"| pipelined publish, 1 KB | 0.5× | 1.1×, **FAIL** | 3× | 2.5×, pass |",
	} {
		if missed != 1 || !strings.Contains(report, part) {
			t.Errorf("want %q and one target missed, got %d and:\n%s", part, missed, report)
		}
	}

	svg, err := r.chart()
	var drawn struct {
		Text []string `xml:"text"`
	}
	if err := errors.Join(err, xml.Unmarshal([]byte(svg), &drawn)); err != nil || !slices.Contains(drawn.Text, "0.5×") || !slices.Contains(drawn.Text, "3×") {
		t.Errorf("the chart has %q: %v", drawn.Text, err)
	}

	if _, err := readResults([]string{first, save(method{Duration: time.Second}, map[string][]float64{flotilla: {1}})}); err == nil {
		t.Error("parts of different sizes were put together")
	}
}

func TestEveryMetricHasAKeyOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, sc := range allScenarios {
		for _, m := range sc.metrics {
			if seen[m.key()] {
				t.Errorf("%s repeats %q", sc, m.key())
			}
			seen[m.key()] = true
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
	for _, args := range []string{"-scenarios kill,nap", "-systems nats,", "-repeats 0", "-consumers 0", "-poll-wait 1500ms", "-poll-wait 21s", "kill", "-render a -save b"} {
		if _, err := parseSettings(strings.Fields(args)); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}
