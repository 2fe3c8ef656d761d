package main

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	coreSize = 128
	// coreBurst is how many messages go between two looks at how far the subscriber is behind.
	coreBurst = 1000
)

var (
	coreBroadcast = rate("core publish and subscribe across nodes, 128 B")
	coreRequests  = rate("core request and reply across nodes, 64 clients")
	coreMetrics   = slices.Concat(costed(coreBroadcast), costed(coreRequests), []metric{{memorySection, "core messages, both ways", lab.Megabytes}})
)

// core passes messages from one node to another. None may be lost.
func core(t *trial) []float64 {
	from, to := t.Cluster.Nodes[0], t.Cluster.Nodes[1].Connect()
	bursts, received := make(chan struct{}, load.WindowMessages/coreBurst), 0
	_, err := to.Subscribe("news", func(*nats.Msg) {
		if received++; received%coreBurst == 0 {
			bursts <- struct{}{}
		}
	})
	t.Must(err, "subscribe")
	_, err = to.Subscribe("echo", func(m *nats.Msg) { _ = m.Respond(m.Data) }) // a failure shows as a request's
	t.Must(err, "subscribe")
	askers := make([]load.Publisher, manyClients)
	for i := range askers {
		conn := from.Connect()
		askers[i] = load.Calls{Do: func(ctx context.Context) error {
			_, err := conn.RequestWithContext(ctx, "echo", load.Payload(coreSize))
			return err
		}}
	}
	sender := from.Connect()
	harness.Await(t, "the subscriptions to reach the other node", func() error {
		_, err := sender.Request("echo", nil, time.Second)
		return err
	})
	broadcast(t, sender, bursts, t.WarmUp)
	sent := t.costOf(func() load.Result { return broadcast(t, sender, bursts, t.Duration) })
	asked := t.repeated(askers)
	return slices.Concat(sent.figures(), asked.figures(), []float64{float64(t.Cluster.Usage().PeakResident)})
}

// broadcast keeps a window of bursts in flight, and times them until they have arrived.
func broadcast(t *trial, conn *nats.Conn, arrived chan struct{}, d time.Duration) load.Result {
	began, sent, late := time.Now(), 0, time.After(d+harness.Patience)
	for received := 0; ; received++ {
		for ; sent-received < cap(arrived) && time.Since(began) < d; sent++ {
			for range coreBurst {
				t.Must(conn.Publish("news", load.Payload(coreSize)), "publish")
			}
		}
		if received == sent {
			return load.Result{Messages: sent * coreBurst, Elapsed: time.Since(began)}
		}
		select {
		case <-arrived:
		case <-late:
			t.Fatalf("%d bursts of messages never arrived whole", sent-received)
		}
	}
}
