package main

import (
	"fmt"
	"time"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/lab"
)

var (
	loneMedian     = metric{label: "one waiting publisher, p50", unit: lab.Milliseconds}
	latencyMetrics = []metric{loneMedian, {label: "one waiting publisher, p99", unit: lab.Milliseconds}}
)

func latency(t *trial) []float64 {
	p := newPublisher(t.entrance(t.createStream(streamName)), streamName, messageSize)
	t.publish(load.Wait, lasting(t.WarmUp), p)
	result := t.publish(load.Wait, lasting(t.Duration), p)
	t.wantAcked(p)
	return []float64{result.Latency(50).Seconds(), result.Latency(99).Seconds()}
}

// arrival is a rate that every system can sustain. The slower one runs for longer, to have samples beyond its p99.9.
type arrival struct {
	rate    int
	stretch float64
}

var (
	arrivals    = []arrival{{rate: 1000, stretch: 2.5}, {rate: 10_000, stretch: 1}}
	percentiles = []float64{50, 99, 99.9}
)

func (a arrival) plan(d time.Duration) load.Plan {
	plan := lasting(time.Duration(a.stretch * float64(d)))
	plan.Rate = a.rate
	return plan
}

// samples returns how many messages fall due in a run.
func (a arrival) samples(d time.Duration) int {
	return int(a.plan(d).Duration.Seconds() * float64(a.rate))
}

func fixedRateMetrics() (metrics []metric) {
	for _, a := range arrivals {
		for _, p := range percentiles {
			metrics = append(metrics, metric{label: fmt.Sprintf("publish at %s/s, p%v", lab.WithCommas(a.rate), p), unit: lab.Milliseconds})
		}
	}
	return metrics
}

// fixedRate times each publish from when it was due.
func fixedRate(t *trial) (values []float64) {
	p := newPublisher(t.entrance(t.createStream(streamName)), streamName, messageSize)
	t.publish(load.Pipeline, arrivals[len(arrivals)-1].plan(t.WarmUp), p)
	for _, a := range arrivals {
		result := t.publish(load.Pipeline, a.plan(t.Duration), p)
		if due := a.samples(t.Duration); result.Messages < due {
			t.Fatalf("%d a second was not sustained: %d messages were sent, of %d", a.rate, result.Messages, due)
		}
		for _, percent := range percentiles {
			values = append(values, result.Latency(percent).Seconds())
		}
	}
	t.wantAcked(p)
	return values
}
