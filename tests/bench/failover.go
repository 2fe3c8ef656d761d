package main

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
)

// retryInterval is the resolution of the measurement.
const retryInterval = 20 * time.Millisecond

// failover measures from just before the leader is signalled until the first
// acknowledgement of a publish that was sent after it had stopped.
func failover(fault func(*harness.Process)) func(*trial) []float64 {
	return func(t *trial) []float64 {
		leader := t.createStream(streamName)
		w := newPublisher(t.Cluster.Live(leader)[0], streamName, messageSize)
		t.publish(load.Wait, lasting(t.WarmUp), w)
		if now := t.Cluster.AwaitCurrent(streamName); now != leader {
			t.Fatalf("leadership moved from %s to %s before the fault", leader.Name, now.Name)
		}

		began := time.Now()
		fault(leader.Process)
		attempts := publishUntilAcked(t, w.JS.Conn(), load.Payload(messageSize))
		elapsed := time.Since(began)
		t.WantStored(w.JS, streamName, w.acked+1, w.acked+attempts)
		return []float64{elapsed.Seconds()}
	}
}

// publishUntilAcked keeps listening for earlier attempts while it makes new
// ones, so that no client timeout is part of the result.
func publishUntilAcked(t *trial, conn *nats.Conn, data []byte) (attempts int) {
	replies := make(chan *nats.Msg, harness.Patience/retryInterval)
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), replies)
	t.Must(err, "subscribe")
	attempt := func() {
		attempts++
		t.Must(conn.PublishRequest(streamName, inbox.Subject, data), "publish")
	}
	retry, giveUp := time.Tick(retryInterval), time.After(harness.Patience)
	for attempt(); ; {
		select {
		case reply := <-replies:
			var ack jetstream.PubAck
			if json.Unmarshal(reply.Data, &ack) == nil && ack.Sequence > 0 {
				return attempts
			}
		case <-retry:
			attempt()
		case <-giveUp:
			t.Fatalf("writes did not resume within %v", harness.Patience)
		case <-t.Ctx.Done():
			t.Fatalf("interrupted")
		}
	}
}
