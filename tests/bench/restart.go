package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	restartMessageSize = 128
	restartSubjects    = 1000
	// restartGrowth is how many times more the stream holds at the second restart.
	restartGrowth = 10
	// restartPoll is the resolution of the measurement.
	restartPoll = 2 * time.Millisecond
	// restartPatience is for servers that read all their data before they serve.
	restartPatience = 10 * time.Minute
)

// restartMetrics are the figures of one kind of node, with the small stream and the full one.
type restartMetrics struct{ smallTime, smallMemory, fullTime, fullMemory metric }

func restartMetricsOf(node string) restartMetrics {
	return restartMetrics{
		smallTime:   metric{label: node + " serves after SIGKILL, a tenth full", unit: lab.Seconds},
		smallMemory: metric{label: node + "'s peak memory then, a tenth full", unit: lab.Megabytes},
		fullTime:    metric{label: node + " serves after SIGKILL, full", unit: lab.Seconds},
		fullMemory:  metric{label: node + "'s peak memory then, full", unit: lab.Megabytes},
	}
}

func (m restartMetrics) list() []metric {
	return []metric{m.smallTime, m.smallMemory, m.fullTime, m.fullMemory}
}

var loneRestart, followerRestart = restartMetricsOf("a lone node"), restartMetricsOf("a follower")

// restart kills a node straight after loading its stream, at two sizes of the stream.
func restart(t *trial) (values []float64) {
	config := streamConfig(streamName)
	config.Subjects, config.Replicas = []string{streamName + ".*"}, len(t.Cluster.Nodes)
	t.create(config)

	stored := 0
	for _, size := range []int{t.RestartMessages / restartGrowth, t.RestartMessages} {
		last := fill(t, size-stored, size)
		victim := t.Cluster.AwaitCurrent(streamName)
		if followers := t.Cluster.Live(victim); len(followers) > 0 {
			victim = followers[0]
		}
		victim.Kill()

		began := time.Now()
		victim.Start()
		awaitService(t, victim, uint64(size), last)
		elapsed := time.Since(began)
		stored = size + 1

		t.Pause(t.Duration) // so that work which was only put off counts too
		t.WantStored(victim.JetStream(), streamName, stored, stored)
		values = append(values, elapsed.Seconds(), float64(victim.Usage().PeakResident))
	}
	return values
}

// fill publishes that many messages over all the subjects, and returns the body of the last, which has that sequence.
func fill(t *trial, messages, lastSeq int) (last []byte) {
	p := newPublisher(t.Cluster.AwaitCurrent(streamName), streamName, restartMessageSize)
	defer p.JS.Conn().Close()
	p.Subjects = subjectsUnder(streamName, restartSubjects)
	t.publish(load.Pipeline, totalling(messages-1), p)
	last = load.Payload(restartMessageSize)
	ack, err := p.JS.Publish(t.Ctx, p.Subjects[0], last)
	t.Must(err, "publish")
	if int(ack.Sequence) != lastSeq {
		t.Fatalf("the last message has the sequence %d, want %d", ack.Sequence, lastSeq)
	}
	return last
}

func subjectsUnder(stream string, count int) []string {
	subjects := make([]string, count)
	for i := range subjects {
		subjects[i] = stream + "." + strconv.Itoa(i)
	}
	return subjects
}

// awaitService returns once a client of the node has read the last message from the
// node's own replica, and published another.
func awaitService(t *trial, n *harness.Node, lastSeq uint64, last []byte) {
	for giveUp := time.Now().Add(restartPatience); ; t.Pause(restartPoll) {
		err := readAndPublish(t, n, lastSeq, last)
		if err == nil {
			break
		}
		if n.Exited() || time.Now().After(giveUp) {
			t.Fatalf("%s did not serve again: %v", n.Name, err)
		}
	}
}

// takeLead has the node lead, so that its own replica has to serve.
func takeLead(conn *nats.Conn, name string) error {
	request := fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, name)
	_, err := conn.Request("$JS.API.STREAM.LEADER.STEPDOWN."+streamName, request, time.Second)
	return err
}

func readAndPublish(t *trial, n *harness.Node, lastSeq uint64, last []byte) error {
	conn, err := nats.Connect(n.URL(), nats.NoReconnect())
	if err != nil {
		return err
	}
	defer conn.Close()
	// A server that is still starting may drop a request.
	ctx, cancel := context.WithTimeout(t.Ctx, time.Second)
	defer cancel()
	js := harness.JetStream(t, conn)
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return err
	}
	if group := stream.CachedInfo().Cluster; len(t.Cluster.Nodes) > 1 && (group == nil || group.Leader != n.Name) {
		return cmp.Or(takeLead(conn, n.Name), errors.New("it does not lead yet"))
	}
	got, err := stream.GetMsg(ctx, lastSeq)
	if err != nil {
		return err
	}
	if got.Sequence != lastSeq || !bytes.Equal(got.Data, last) {
		t.Fatalf("message %d is not the one that was published", lastSeq)
	}
	once := jetstream.WithMsgID(fmt.Sprint("after-", lastSeq))
	_, err = js.Publish(ctx, streamName+".0", last, once, jetstream.WithRetryAttempts(0))
	return err
}
