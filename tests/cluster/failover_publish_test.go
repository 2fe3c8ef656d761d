package cluster

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

const pipelineDepth = 200

// pipeline keeps a window of publishes in flight. They carry no message id and
// are never retried, so only the cluster can make them land once.
type pipeline struct {
	sent, acked atomic.Uint64
	crew        drive.Crew
}

func startPipeline(t *testing.T, js jetstream.JetStream, stream string, after uint64) *pipeline {
	p := &pipeline{}
	p.sent.Store(after)
	p.acked.Store(after)
	t.Cleanup(p.crew.Stop)
	p.crew.Go(func() {
		if err := p.run(js, stream); err != nil {
			t.Error(err)
		}
	})
	return p
}

func (p *pipeline) run(js jetstream.JetStream, stream string) error {
	var window []jetstream.PubAckFuture
	for {
		for len(window) < pipelineDepth && !p.crew.Stopping() {
			future, err := js.PublishAsync(stream, drive.Body(stream, p.sent.Add(1)), drive.NoRetry)
			if err != nil {
				return fmt.Errorf("send publish %d: %w", p.sent.Load(), err)
			}
			window = append(window, future)
		}
		if len(window) == 0 {
			return nil
		}
		if err := awaitAck(window[0], p.acked.Load()+1); err != nil {
			return err
		}
		p.acked.Add(1)
		window = window[1:]
	}
}

func awaitAck(future jetstream.PubAckFuture, seq uint64) error {
	select {
	case err := <-future.Err():
		return fmt.Errorf("publish %d: %w", seq, err)
	case ack := <-future.Ok():
		if ack.Sequence != seq || ack.Duplicate {
			return fmt.Errorf("publish %d was acknowledged with %+v", seq, *ack)
		}
		return nil
	}
}

// awaitProgress waits for the acks of publishes that have yet to be sent.
func (p *pipeline) awaitProgress(t *testing.T, when string) {
	t.Helper()
	goal := p.sent.Load() + 2*pipelineDepth
	harness.Await(t, "acks "+when, func() error {
		drive.StopIfFailed(t)
		return drive.AtLeast(p.acked.Load(), goal)
	})
}

// failOverUnderLoad appends to a stream that ends at last while its leader fails
// and returns. It returns the new last sequence.
func failOverUnderLoad(t *testing.T, c *harness.Cluster, f fault, stream string, last uint64) uint64 {
	t.Helper()
	leader := c.AwaitCurrent(stream)
	js := c.Live(leader)[0].JetStream(jetstream.WithPublishAsyncTimeout(harness.Patience))
	p := startPipeline(t, js, stream, last)
	p.awaitProgress(t, "before the fault")
	f.inflict(leader)
	p.awaitProgress(t, "without the old leader")
	f.undo(leader)
	c.AwaitReady()
	p.awaitProgress(t, "after its return")
	p.crew.Stop()
	drive.StopIfFailed(t)
	return p.sent.Load()
}

func TestPipelinedPublishesLandOnceAcrossFailover(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	// The hard case is a batch that is replicated but not yet acknowledged, and a
	// fault meets one only about half of the time.
	const rounds = 3
	for _, f := range []fault{kill, freeze, shutdown} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Options{})
			drive.CreateStream(t, c.Nodes[0].JetStream(), "ORDERS", 3)
			var last uint64
			for range rounds {
				last = failOverUnderLoad(t, c, f, "ORDERS", last)
			}
			drive.WantMessages(t, c.Nodes[0].JetStream(), "ORDERS", last)
			drive.WantIdentical(t, c, "ORDERS", 3)
		})
	}
}
