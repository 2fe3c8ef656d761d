package main

import (
	"context"
	"sync/atomic"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	// These totals are shared among the connections, whatever their number.
	requests   = 50_000
	deliveries = 100_000
	// spareFiles is what a process needs beside its clients' sockets.
	spareFiles = 1_000
)

// connections opens them all to one node, each with a subscription.
func connections(t *trial) {
	t.wantFiles(t.size + spareFiles)
	js := t.start(replicas)
	t.createStream(js, jetstream.StreamConfig{Name: "EVENTS"})
	node := t.Cluster.Nodes[0]
	before := node.Usage().Resident

	var heard atomic.Int64
	heardByAll := make(chan struct{}, 1)
	hear := func(*nats.Msg) {
		if heard.Add(1)%int64(t.size) == 0 {
			heardByAll <- struct{}{}
		}
	}
	clients := make([]jetstream.JetStream, t.size)
	elapsed := t.ForEach("connect", t.size, creators, func(ctx context.Context, i int) error {
		conn, err := node.Dial()
		if err != nil {
			return err
		}
		if _, err := conn.Subscribe("news", hear); err != nil {
			return err
		}
		if clients[i], err = jetstream.New(conn); err != nil {
			return err
		}
		return conn.FlushWithContext(ctx)
	})
	t.record(metric{label: "connect and subscribe", unit: lab.PerSecond, shape: rate}, float64(t.size)/elapsed)
	cpu, _ := t.idle()
	t.record(idleCPU, cpu)
	t.record(metric{label: "memory for each", unit: lab.Kilobytes, shape: each}, float64(node.Usage().Resident-before)/float64(t.size))

	body := drive.Noise(0, messageSize)
	elapsed = t.ForEach("publish", requests, requesters, func(ctx context.Context, i int) error {
		return drive.ErrorOf(clients[i%t.size].Publish(ctx, "EVENTS", body, drive.NoRetry))
	})
	t.record(metric{label: "publish to a stream from each in turn", unit: lab.PerSecond, shape: rate}, requests/elapsed)
	t.WantStored(js, "EVENTS", requests, requests)

	// Each broadcast is heard by all before the next, or deliveries would share writes only at the smaller size.
	broadcasts := max(deliveries/t.size, 1)
	elapsed = t.ForEach("broadcast", broadcasts, 1, func(ctx context.Context, _ int) error {
		if err := js.Conn().Publish("news", body); err != nil {
			return err
		}
		select {
		case <-heardByAll:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	t.record(metric{label: "deliveries of a core message to all", unit: lab.PerSecond, shape: rate}, float64(broadcasts*t.size)/elapsed)
}

// wantFiles checks this process's limit, which Go raises as far as it may, as the nodes do.
func (t *trial) wantFiles(count int) {
	var limit syscall.Rlimit
	t.Must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit), "read the limit on open files")
	if limit.Cur < uint64(count) {
		t.Fatalf("this needs %d open files, and the limit is %d; raise it with ulimit -Hn", count, limit.Cur)
	}
}
