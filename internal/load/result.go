package load

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latencies are kept to three digits, and a longer one than this counts as this.
const (
	latencyDigits  = 3
	longestLatency = time.Hour
)

// Result is what a run got done. The zero value is that of no run.
type Result struct {
	Messages int
	Elapsed  time.Duration

	byClient  []int
	latencies *hdrhistogram.Histogram // in nanoseconds
}

func newHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, int64(longestLatency), latencyDigits)
}

// Rate returns the messages a second.
func (r Result) Rate() float64 { return float64(r.Messages) / r.Elapsed.Seconds() }

// Of returns the messages of one client, by its place among the arguments of the run.
func (r Result) Of(client int) int { return r.byClient[client] }

// Latency returns the least time that so many percent of the publishes did not exceed.
func (r Result) Latency(percent float64) time.Duration {
	return time.Duration(r.latencies.ValueAtPercentile(percent))
}

// Sum returns the result of runs that came one after another, without the clients' shares.
func Sum(results ...Result) Result {
	sum := Result{latencies: newHistogram()}
	for _, r := range results {
		sum.Messages += r.Messages
		sum.Elapsed += r.Elapsed
		if r.latencies != nil {
			sum.latencies.Merge(r.latencies)
		}
	}
	return sum
}
