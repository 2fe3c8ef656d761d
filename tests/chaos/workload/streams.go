package workload

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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

// Create makes the streams, with that many replicas of each, and their consumers.
func Create(t harness.T, n *harness.Node, replicas map[string]int) {
	t.Helper()
	ctx, js := context.Background(), n.JetStream()
	defer js.Conn().Close()
	for _, config := range []jetstream.StreamConfig{
		{Name: Log}, {Name: Queue, Retention: jetstream.WorkQueuePolicy}, {Name: Registers, MaxMsgsPerSubject: 1},
	} {
		config.Subjects, config.Replicas, config.Duplicates = []string{config.Name + ".>"}, replicas[config.Name], 2*MaxClockJump
		harness.Await(t, config.Name+" to be created", func() error {
			stream, err := js.CreateStream(ctx, config)
			if err == nil && config.Name != Registers {
				_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: durable, AckWait: ackWait})
			}
			return err
		})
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

// reset removes what earlier rounds left, and returns the histories to begin with.
func reset(t harness.T, n *harness.Node) []*history.Stream {
	t.Helper()
	purge := func(stream string) (base uint64) {
		if base = lastSeq(t, n, stream); base > 0 {
			// The bound makes it harmless for an attempt to land late.
			insist[any](t, n, http.MethodPost, "/v1/streams/"+stream+"/purge", map[string]uint64{"before": base + 1})
		}
		return base
	}
	purge(Registers)
	harness.Await(t, "the scratch streams to be deleted", func() error {
		for _, name := range scratchStreams(t, n, scratchPrefix) {
			if err := n.HTTP(http.MethodDelete, "/v1/streams/"+name, nil); err != nil {
				return err
			}
		}
		return nil
	})
	return []*history.Stream{{Name: Log, Base: purge(Log)}, {Name: Queue, Base: purge(Queue), WorkQueue: true}}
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
		}
		if err := n.HTTP(http.MethodGet, "/v1/streams/"+stream+"/consumers/"+durable, &left); err != nil || left.Pending+left.AckPending == 0 {
			return err
		}
		return fmt.Errorf("it has %+v", left)
	})
}
