package main

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	stepDowns = 5
	// sendInterval is the resolution of the measurement.
	sendInterval = 2 * time.Millisecond
	// answerTimeout is when a publish counts as failed. It is the default of nats.go.
	answerTimeout = 5 * time.Second
)

// metronome publishes at a steady rate, and never resends. It does not wait for
// answers, so that a publish that is dropped is a failure and not also a pause.
type metronome struct {
	mu            sync.Mutex
	acked, failed int
	lastAck       time.Time
	longestGap    time.Duration
}

// run publishes until ctx ends, and returns once every outcome is known.
func (m *metronome) run(ctx context.Context, js jetstream.JetStream) {
	var publishes sync.WaitGroup
	defer publishes.Wait()
	for beat := time.Tick(sendInterval); ctx.Err() == nil; <-beat {
		publishes.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
			defer cancel()
			_, err := js.Publish(ctx, streamName, load.Payload(messageSize), jetstream.WithRetryAttempts(0))
			m.record(err)
		})
	}
}

func (m *metronome) record(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.failed++
		return
	}
	now := time.Now()
	if m.acked++; m.acked > 1 {
		m.longestGap = max(m.longestGap, now.Sub(m.lastAck))
	}
	m.lastAck = now
}

// awaitAck waits for one more acknowledgement, which closes any gap that is open.
func (m *metronome) awaitAck(t *trial) {
	since := time.Now()
	harness.Await(t, "a publish to be acknowledged", func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.lastAck.Before(since) {
			return fmt.Errorf("%d have failed", m.failed)
		}
		return nil
	})
}

// stepDown measures the longest gap between acknowledgements, and the publishes
// that fail, while the stream's leader steps down several times.
func stepDown(t *trial) []float64 {
	leader := t.createStream(streamName)
	w := newPublisher(t.entrance(leader), streamName, messageSize)
	t.publish(load.Wait, lasting(t.WarmUp), w)
	operator := leader.Connect()

	var m metronome
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Ctx)
	running.Go(func() { m.run(ctx, w.JS) })
	defer running.Wait()
	defer stop()
	m.awaitAck(t)
	for range stepDowns {
		leader = replaceLeader(t, operator, leader)
		t.Pause(t.Duration / stepDowns)
		m.awaitAck(t)
	}
	stop()
	running.Wait()
	t.WantStored(w.JS, streamName, w.acked+m.acked, w.acked+m.acked+m.failed)
	return []float64{m.longestGap.Seconds(), float64(m.failed)}
}

// replaceLeader asks for a step-down, and returns the next leader.
func replaceLeader(t *trial, operator *nats.Conn, old *harness.Node) (next *harness.Node) {
	msg, err := operator.Request("$JS.API.STREAM.LEADER.STEPDOWN."+streamName, nil, harness.Patience)
	t.Must(err, "ask for a step-down")
	var reply struct{ Success bool }
	if json.Unmarshal(msg.Data, &reply) != nil || !reply.Success {
		t.Fatalf("a step-down was answered with %s", msg.Data)
	}
	harness.Await(t, "another leader", func() error {
		if next = t.Cluster.AwaitCurrent(streamName); next == old {
			return fmt.Errorf("%s still leads", old.Name)
		}
		return nil
	})
	return next
}
