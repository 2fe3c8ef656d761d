package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	// overloadStreams is enough that their own bounds add up to more than a node's.
	overloadStreams = 16
	// overloadRetained is what each stream keeps, so that a fast disk does not fill.
	overloadRetained = 64 << 20
	overloadSamples  = 300

	// overloadBudget is a live node's memory. Go's collector lets a heap double.
	overloadBudget = 2 * (2*64 + // MiB of forwarded writes, in buffers that grow by doubling
		2*64 + // the leaders' copies of what the two live nodes forward
		2*64 + // the Raft lanes to two peers
		64 + // the store's cache
		64) << 20 // connections, indexes and the runtime
)

var (
	overloadMemory   = metric{label: "overload, peak memory of a node", unit: lab.Megabytes}
	overloadGrowth   = metric{label: "overload, mean memory in the last third ÷ the middle third", unit: lab.Ratio}
	overloadPressure = metric{label: "overload, offered ÷ stored", unit: lab.Ratio}
	overloadFailures = metric{label: "overload, publishes failed", unit: lab.Count}

	overloadMetrics = []metric{
		{label: "overload, what the publishers can offer", unit: lab.PerSecond},
		{label: "overload, stored", unit: lab.PerSecond},
		overloadPressure, overloadMemory, overloadGrowth, overloadFailures,
		{label: "overload, the frozen node catches up", unit: lab.Seconds},
	}
)

// overload floods streams through two nodes while the third is frozen.
func overload(t *trial) []float64 {
	ledgers := createOverloadStreams(t)
	frozen := t.Cluster.Nodes[len(t.Cluster.Nodes)-1]
	frozen.Freeze()
	var f flood
	for _, l := range ledgers {
		t.Cluster.AwaitLeader(l.stream)
		for _, n := range t.Cluster.Live() {
			f = append(f, newFlooder(t, n, l, len(f)))
		}
	}

	offered := f.unhinderedRate(t)
	began := time.Now()
	stop := f.start(t, (*flooder).publish)
	samples := sampleMemory(t)
	stop()
	f.awaitAnswers(t)
	elapsed := time.Since(began)

	began = time.Now()
	frozen.Thaw()
	for _, l := range ledgers {
		t.Cluster.AwaitCurrent(l.stream)
	}
	catchUp := time.Since(began)

	var acked, failed int
	for _, l := range ledgers {
		l.audit(t, frozen)
		acked, failed = acked+l.acked, failed+l.failed
	}
	third, stored := len(samples)/3, float64(acked)/elapsed.Seconds()
	growth := sum(samples[2*third:]) / sum(samples[third:2*third])
	// The kernel's own peak misses nothing between two samples.
	peak := float64(greatestUsage(t.Cluster.Live(frozen)).PeakResident)
	return []float64{offered, stored, offered / stored, peak, growth, float64(failed), catchUp.Seconds()}
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func createOverloadStreams(t *trial) (ledgers []*ledger) {
	for i := range overloadStreams {
		config := streamConfig(fmt.Sprintf("%s_%d", streamName, i))
		config.MaxBytes = overloadRetained
		t.create(config)
		ledgers = append(ledgers, &ledger{stream: config.Name})
	}
	return ledgers
}

// sampleMemory returns the resident memory of the largest live node, over time.
func sampleMemory(t *trial) (samples []float64) {
	for range overloadSamples {
		t.Pause(t.OverloadWindow / overloadSamples)
		samples = append(samples, float64(greatestUsage(t.Cluster.Live()).Resident))
	}
	return samples
}

// greatestUsage returns the most memory, of each kind, that any of the nodes has.
func greatestUsage(nodes []*harness.Node) (most harness.Usage) {
	for _, n := range nodes {
		u := n.Usage()
		most.Resident, most.PeakResident = max(most.Resident, u.Resident), max(most.PeakResident, u.PeakResident)
	}
	return most
}

// flood is publishers that act together.
type flood []*flooder

// start has each flooder repeat a step, as fast as its socket takes it.
func (f flood) start(t *trial, step func(*flooder) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Ctx)
	t.Cleanup(cancel)
	var group errgroup.Group
	for _, p := range f {
		group.Go(func() (err error) {
			for err == nil && ctx.Err() == nil {
				err = step(p)
			}
			return err
		})
	}
	return func() {
		cancel()
		t.Must(group.Wait(), "publish")
	}
}

// unhinderedRate is how fast the flood goes when no stream holds it back.
func (f flood) unhinderedRate(t *trial) float64 {
	began := time.Now()
	stop := f.start(t, (*flooder).publishToNobody)
	t.Pause(t.WarmUp)
	stop()
	total := 0
	for _, p := range f {
		t.Must(p.conn.FlushTimeout(harness.Patience), "flush")
		total += p.unheard
	}
	return float64(total) / time.Since(began).Seconds()
}

func (f flood) awaitAnswers(t *trial) {
	for _, p := range f {
		harness.Await(t, "an answer to every publish", func() error {
			if missing := p.sent - p.answered.Load(); missing != 0 {
				return fmt.Errorf("%d to %s have none", missing, p.ledger.stream)
			}
			return nil
		})
	}
}
