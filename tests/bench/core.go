package main

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
)

// coreBurst is how many messages go between two looks at how far the subscriber is behind.
const coreBurst = 1000

var coreMetrics = []metric{
	{label: "core publish and subscribe across nodes, 128 B", unit: perSecond},
	{label: "core request and reply across nodes, 64 clients", unit: perSecond},
}

// core passes messages from one node to another. None may be lost.
func core(t *trial) []float64 {
	from, to, body := t.cluster.Nodes[0], t.cluster.Nodes[1].Connect(), payload(128)
	bursts, received := make(chan struct{}, windowMessages/coreBurst), 0
	_, err := to.Subscribe("news", func(*nats.Msg) {
		if received++; received%coreBurst == 0 {
			bursts <- struct{}{}
		}
	})
	t.must(err, "subscribe")
	_, err = to.Subscribe("echo", func(m *nats.Msg) { _ = m.Respond(m.Data) }) // a failure shows as a request's
	t.must(err, "subscribe")
	askers := make([]*nats.Conn, manyClients)
	for i := range askers {
		askers[i] = from.Connect()
	}
	harness.Await(t, "the subscriptions to reach the other node", func() error {
		_, err := askers[0].Request("echo", nil, time.Second)
		return err
	})
	broadcast(t, askers[0], body, bursts, t.warmUp)
	return []float64{broadcast(t, askers[0], body, bursts, t.duration), t.rateOf(func(ctx context.Context, client, _ int) error {
		_, err := askers[client].RequestWithContext(ctx, "echo", body)
		return err
	})}
}

// broadcast keeps a window of bursts in flight, and returns the rate at which they arrived.
func broadcast(t *trial, conn *nats.Conn, body []byte, arrived chan struct{}, d time.Duration) float64 {
	began, sent, late := time.Now(), 0, time.After(d+harness.Patience)
	for received := 0; ; received++ {
		for ; sent-received < cap(arrived) && time.Since(began) < d; sent++ {
			for range coreBurst {
				t.must(conn.Publish("news", body), "publish")
			}
		}
		if received == sent {
			return float64(sent*coreBurst) / time.Since(began).Seconds()
		}
		select {
		case <-arrived:
		case <-late:
			t.Fatalf("%d bursts of messages never arrived whole", sent-received)
		}
	}
}
