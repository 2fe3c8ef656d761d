package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
)

const (
	bucketStream = "KV_" + streamName
	bucketKeys   = 1024
)

var (
	kvPuts    = rate("key-value put, 64 clients")
	kvGets    = rate("key-value get, 64 clients")
	kvMetrics = slices.Concat(throughput(kvPuts), costed(kvGets))
)

// keyValue has the clients overwrite the keys in turn, and then read them.
func keyValue(t *trial) []float64 {
	js := t.Cluster.Nodes[0].JetStream()
	t.Must(untilPlaced(t.Ctx, func() error {
		_, err := js.CreateKeyValue(t.Ctx, jetstream.KeyValueConfig{Bucket: streamName, Replicas: replicas})
		return err
	}), "create a bucket")
	entrance := t.entrance(t.Cluster.AwaitCurrent(bucketStream))

	keys, values := make([]string, bucketKeys), make([][]byte, bucketKeys)
	for i := range keys {
		keys[i], values[i] = fmt.Sprint("key.", i), load.Payload(messageSize)
	}
	var turn atomic.Int64
	var putters, getters []load.Publisher
	for range manyClients {
		bucket, err := entrance.JetStream().KeyValue(t.Ctx, streamName)
		t.Must(err, "look up the bucket")
		putters = append(putters, load.Calls{Do: func(ctx context.Context) error {
			i := turn.Add(1) % bucketKeys
			_, err := bucket.Put(ctx, keys[i], values[i])
			return err
		}})
		getters = append(getters, load.Calls{Do: func(ctx context.Context) error {
			i := turn.Add(1) % bucketKeys
			entry, err := bucket.Get(ctx, keys[i])
			if err == nil && !bytes.Equal(entry.Value(), values[i]) {
				err = fmt.Errorf("%s has another value", keys[i])
			}
			return err
		}})
	}

	t.drive(load.Wait, totalling(bucketKeys), putters...) // however short the run, every key is there
	puts := t.repeated(putters)
	acked := int(turn.Load())
	t.wantSequence(bucketStream, acked, bucketKeys)
	footprint := t.footprint(acked)
	return slices.Concat(puts.figures(), footprint, t.repeated(getters).figures())
}

// repeated has each client repeat its request, and returns their cost after the warm-up.
func (t *trial) repeated(clients []load.Publisher) cost {
	t.drive(load.Wait, lasting(t.WarmUp), clients...)
	return t.costOf(func() load.Result { return t.drive(load.Wait, lasting(t.Duration), clients...) })
}
