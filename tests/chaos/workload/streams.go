package workload

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/harness"
)

// The streams that last as long as the cluster.
const (
	Log       = "LOG"
	Queue     = "QUEUE"
	Registers = "REGISTERS"
)

// MaxClockJump is how far a clock may be from the true time. The duplicate window
// is wider, or else forgetting an id would be no fault of the cluster's.
const MaxClockJump = time.Hour

const (
	durable = "worker"
	ackWait = time.Second
)

var plainStreams = []jetstream.StreamConfig{
	{Name: Log}, {Name: Queue, Retention: jetstream.WorkQueuePolicy}, {Name: Registers, MaxMsgsPerSubject: 1},
}

var consumers = map[string]jetstream.ConsumerConfig{
	Log:   {},
	Queue: {},
	jobs:  {MaxDeliver: jobDeliveries, Metadata: map[string]string{"flotilla.order_by": "subject", "flotilla.dead_letter": dead}},
}

// Streams returns the names of those that a load needs.
func Streams(plain bool) (names []string) {
	for _, config := range configs(plain) {
		names = append(names, config.Name)
	}
	for _, config := range queueConfigs(plain) {
		names = append(names, config.Name)
	}
	for _, config := range sqsConfigs(plain) {
		names = append(names, config.stream())
	}
	return names
}

func configs(plain bool) []jetstream.StreamConfig {
	if plain {
		return plainStreams
	}
	return slices.Concat(plainStreams, featureStreams)
}

// Create makes the streams and queues, with that many replicas of each, and their consumers.
func Create(t harness.T, n *harness.Node, plain bool, replicas map[string]int) {
	t.Helper()
	ctx, js := context.Background(), n.JetStream()
	defer js.Conn().Close()
	for _, config := range configs(plain) {
		config.Replicas = replicas[config.Name]
		if config.Mirror == nil && config.Sources == nil {
			config.Subjects, config.Duplicates = []string{config.Name + ".>"}, 2*MaxClockJump
		}
		harness.Await(t, config.Name+" to be created", func() error {
			stream, err := js.CreateStream(ctx, config)
			if consumer, ok := consumers[config.Name]; ok && err == nil {
				consumer.Durable, consumer.AckWait = durable, ackWait
				_, err = stream.CreateConsumer(ctx, consumer)
			}
			return err
		})
	}
	for _, config := range queueConfigs(plain) {
		config.Replicas = replicas[config.Name]
		insist[admin.Queue](t, n, http.MethodPost, "/v1/queues", config)
	}
	for _, config := range sqsConfigs(plain) {
		config.create(t, n, replicas[config.stream()])
	}
}

// insist repeats a request to the operations API until it succeeds.
func insist[Reply any](t harness.T, n *harness.Node, method, path string, request any) (reply Reply) {
	t.Helper()
	harness.Await(t, "an answer to "+method+" "+path, func() error { return n.Call(method, path, request, &reply) })
	return reply
}

func lastSeq(t harness.T, n *harness.Node, stream string) uint64 {
	t.Helper()
	type status struct {
		LastSeq uint64 `json:"last_seq"`
	}
	return insist[status](t, n, http.MethodGet, "/v1/streams/"+stream, nil).LastSeq
}

// empty purges a stream, and returns its last sequence.
func empty(t harness.T, n *harness.Node, stream string) (base uint64) {
	t.Helper()
	if base = lastSeq(t, n, stream); base > 0 {
		// The bound makes it harmless for an attempt to land late.
		insist[any](t, n, http.MethodPost, "/v1/streams/"+stream+"/purge", map[string]uint64{"before": base + 1})
	}
	return base
}

// reset removes what earlier rounds left, and returns the histories to begin with.
func reset(t harness.T, n *harness.Node) []*history.Stream {
	t.Helper()
	empty(t, n, Registers)
	harness.Await(t, "the scratch streams to be deleted", func() error {
		for _, name := range scratchStreams(t, n, scratchPrefix) {
			if err := n.HTTP(http.MethodDelete, "/v1/streams/"+name, nil); err != nil {
				return err
			}
		}
		return nil
	})
	return []*history.Stream{{Name: Log, Base: empty(t, n, Log)}, {Name: Queue, Base: empty(t, n, Queue), WorkQueue: true}}
}

func scratchStreams(t harness.T, n *harness.Node, prefix string) (names []string) {
	t.Helper()
	type list struct{ Streams []struct{ Name string } }
	for _, s := range insist[list](t, n, http.MethodGet, "/v1/streams", nil).Streams {
		if strings.HasPrefix(s.Name, prefix) {
			names = append(names, s.Name)
		}
	}
	return names
}

func awaitDrained(t harness.T, n *harness.Node, stream string) {
	t.Helper()
	harness.Await(t, "the consumer of "+stream+" to take everything", func() error {
		var left struct {
			Pending    int `json:"pending"`
			AckPending int `json:"ack_pending"`
			Delayed    int `json:"delayed"`
		}
		if err := n.HTTP(http.MethodGet, "/v1/streams/"+stream+"/consumers/"+durable, &left); err != nil || left.Pending+left.AckPending+left.Delayed == 0 {
			return err
		}
		return fmt.Errorf("it has %+v", left)
	})
}
