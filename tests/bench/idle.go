package main

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

const idleConsumers = 2 // for each stream

// idle measures what streams cost while nobody uses them.
func idle(t *trial) []float64 {
	js := t.Cluster.Nodes[0].JetStream()
	forEachIdleStream(t, func(ctx context.Context, name string) error { return createIdleStream(ctx, js, name) })

	t.Pause(t.IdleSettle)
	cpu, memory := t.Watch(t.IdleWindow)

	// Being cheap counts only if the streams were there, and are still able to work.
	forEachIdleStream(t, func(ctx context.Context, name string) error { return checkIdleStream(ctx, js, name) })
	return []float64{cpu, memory}
}

func forEachIdleStream(t *trial, do func(ctx context.Context, name string) error) {
	t.ForEach("idle streams", t.IdleStreams, creators, func(ctx context.Context, i int) error { return do(ctx, fmt.Sprintf("IDLE_%d", i)) })
}

func createIdleStream(ctx context.Context, js jetstream.JetStream, name string) error {
	if err := placeStream(ctx, js, streamConfig(name)); err != nil {
		return fmt.Errorf("create %s: %w", name, err)
	}
	for i := range idleConsumers {
		if _, err := js.CreateConsumer(ctx, name, jetstream.ConsumerConfig{Durable: fmt.Sprintf("worker-%d", i)}); err != nil {
			return fmt.Errorf("create a consumer of %s: %w", name, err)
		}
	}
	return nil
}

func checkIdleStream(ctx context.Context, js jetstream.JetStream, name string) error {
	if _, err := js.Publish(ctx, name, nil); err != nil {
		return fmt.Errorf("publish to %s: %w", name, err)
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("look up %s: %w", name, err)
	}
	if state := stream.CachedInfo().State; state.Msgs != 1 || state.Consumers != idleConsumers {
		return fmt.Errorf("%s has %d messages and %d consumers", name, state.Msgs, state.Consumers)
	}
	return nil
}
