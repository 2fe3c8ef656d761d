package proto

import (
	"cmp"
	"slices"
	"time"
)

// maxWorst bounds the consumers that a Backlog names.
const maxWorst = 20

// LatencyBounds are the upper ends of the buckets of Latencies. Metrics show them.
var LatencyBounds = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// Latencies counts publishes by how long they took. The last bucket has no upper end.
type Latencies [len(LatencyBounds) + 1]uint64

// Quantile interpolates within a bucket. It reports false if nothing was counted.
func (l *Latencies) Quantile(q float64) (_ time.Duration, known bool) {
	var total uint64
	for _, count := range l {
		total += count
	}
	rank, from := q*float64(total), time.Duration(0)
	for i, to := range LatencyBounds {
		count := float64(l[i])
		if count > 0 && rank <= count {
			return from + time.Duration(rank/count*float64(to-from)), true
		}
		rank, from = rank-count, to
	}
	return from, total > 0
}

// Activity is what a tenant's clients have done at one node, since its process started.
type Activity struct {
	Traffic   Traffic
	Latencies Latencies
}

// Backlog is what consumers have yet to do.
type Backlog struct {
	Lag, Unacked uint64
	// Worst has those that are furthest behind, in that order.
	Worst []ConsumerLag
}

// Add counts one consumer in.
func (b *Backlog) Add(c ConsumerLag) {
	b.Lag, b.Unacked = b.Lag+c.Lag, b.Unacked+c.Unacked
	b.rank(c)
}

// Merge counts in the consumers of another node.
func (b *Backlog) Merge(other *Backlog) {
	b.Lag, b.Unacked = b.Lag+other.Lag, b.Unacked+other.Unacked
	for _, c := range other.Worst {
		b.rank(c)
	}
}

func (b *Backlog) rank(c ConsumerLag) {
	if place, _ := slices.BinarySearchFunc(b.Worst, c, WorstFirst); place < maxWorst {
		b.Worst = slices.Insert(b.Worst[:min(len(b.Worst), maxWorst-1)], place, c)
	}
}

// WorstFirst orders consumers by how far behind they are, and then by name.
func WorstFirst(a, b ConsumerLag) int {
	if behind := cmp.Compare(b.Lag+b.Unacked, a.Lag+a.Unacked); behind != 0 {
		return behind
	}
	return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Consumer, b.Consumer))
}

// Pulse is a tenant's state at one moment, by the nodes that answered.
type Pulse struct {
	Time    time.Time
	Nodes   map[NodeID]Activity
	Backlog Backlog
}

// Rates are what happened between two pulses. The counts are for each second.
type Rates struct {
	MessagesIn, MessagesOut, BytesIn, BytesOut float64
	Latencies                                  Latencies
}

// Since leaves out a node that either pulse lacks, or that has restarted between them.
func (p *Pulse) Since(earlier *Pulse) (r Rates) {
	seconds := p.Time.Sub(earlier.Time).Seconds()
	for node, now := range p.Nodes {
		was, known := earlier.Nodes[node]
		if !known || seconds <= 0 || !now.follows(&was) {
			continue
		}
		r.MessagesIn += float64(now.Traffic.MessagesIn-was.Traffic.MessagesIn) / seconds
		r.MessagesOut += float64(now.Traffic.MessagesOut-was.Traffic.MessagesOut) / seconds
		r.BytesIn += float64(now.Traffic.BytesIn-was.Traffic.BytesIn) / seconds
		r.BytesOut += float64(now.Traffic.BytesOut-was.Traffic.BytesOut) / seconds
		for i := range r.Latencies {
			r.Latencies[i] += now.Latencies[i] - was.Latencies[i]
		}
	}
	return r
}

// follows reports whether no count has fallen.
func (a *Activity) follows(earlier *Activity) bool {
	for i, count := range a.Latencies {
		if count < earlier.Latencies[i] {
			return false
		}
	}
	now, was := &a.Traffic, &earlier.Traffic
	return now.MessagesIn >= was.MessagesIn && now.MessagesOut >= was.MessagesOut && now.BytesIn >= was.BytesIn && now.BytesOut >= was.BytesOut
}
