package main

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	manyClients = 64
	keysEach    = 16
)

var kvMetrics = []metric{{label: "key-value put, 64 clients", unit: perSecond}, {label: "key-value get, 64 clients", unit: perSecond}}

// keyValue has each client overwrite keys of its own, and then read them.
func keyValue(t *trial) []float64 {
	_, err := t.cluster.Nodes[0].JetStream().CreateKeyValue(t.ctx, jetstream.KeyValueConfig{Bucket: streamName, Replicas: replicas})
	t.must(err, "create a bucket")
	entrance, value := t.entrance(t.cluster.AwaitCurrent("KV_"+streamName)), payload(messageSize)
	buckets := make([]jetstream.KeyValue, manyClients)
	key := func(client, turn int) string { return fmt.Sprintf("%d.%d", client, turn%keysEach) }
	for i := range buckets {
		buckets[i], err = entrance.JetStream().KeyValue(t.ctx, streamName)
		t.must(err, "look up the bucket")
	}
	puts := t.rateOf(func(ctx context.Context, client, turn int) error {
		_, err := buckets[client].Put(ctx, key(client, turn), value)
		return err
	})
	t.cluster.AwaitCurrent("KV_" + streamName)
	gets := t.rateOf(func(ctx context.Context, client, turn int) error {
		entry, err := buckets[client].Get(ctx, key(client, turn))
		if err == nil && !bytes.Equal(entry.Value(), value) {
			err = fmt.Errorf("key %s has another value", entry.Key())
		}
		return err
	})
	return []float64{puts, gets}
}

// rateOf has many clients repeat a request, each at least once for every key, and returns their rate after the warm-up.
func (t *trial) rateOf(request func(ctx context.Context, client, turn int) error) (rate float64) {
	ctx, cancel := context.WithTimeout(t.ctx, t.warmUp+t.duration+harness.Patience)
	defer cancel()
	for _, d := range []time.Duration{t.warmUp, t.duration} {
		var done atomic.Int64
		clients, ctx := errgroup.WithContext(ctx)
		began := time.Now()
		for client := range manyClients {
			clients.Go(func() (err error) {
				for turn := 0; err == nil && (turn < keysEach || time.Since(began) < d); turn++ {
					err = request(ctx, client, turn)
					done.Add(1)
				}
				return err
			})
		}
		t.must(clients.Wait(), "request")
		rate = float64(done.Load()) / time.Since(began).Seconds()
	}
	return rate
}
