package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	// maxOutage is the seconds within which every stream must take a write after a node's kill.
	maxOutage  = 5
	retryPause = 20 * time.Millisecond
)

var afterKill = metric{label: "all streams take a write after a node's SIGKILL", unit: lab.Seconds, limit: maxOutage}

func streams(t *trial) {
	f := &fleet{trial: t, js: t.start(replicas), count: t.size}
	t.record(metric{label: "create all", unit: lab.Seconds}, f.create())
	t.record(metric{label: "write to each", unit: lab.Seconds}, f.writeToEach())
	cpu, memory := t.idle()
	t.record(idleCPU, cpu)
	t.record(idleMemory, memory)

	victim, outage := f.killMetaLeader()
	t.record(afterKill, outage)
	ready := timed(victim.Restart)
	t.record(metric{label: "the killed node is ready again", unit: lab.Seconds}, ready)
	t.record(metric{label: "all its replicas are current", unit: lab.Seconds}, ready+timed(f.awaitCurrent))
	f.wantStored(func(int) int { return f.rounds })
}

// fleet is a number of streams, each of which has its name for a subject.
type fleet struct {
	*trial
	js     jetstream.JetStream
	count  int
	rounds int // of writeToEach
}

func (f *fleet) name(i int) string { return "S" + strconv.Itoa(i) }

func (f *fleet) create() (elapsed float64) {
	return f.ForEach("create streams", f.count, creators, func(ctx context.Context, i int) error {
		return drive.ErrorOf(f.js.CreateStream(ctx, jetstream.StreamConfig{Name: f.name(i), Replicas: replicas}))
	})
}

// writeToEach stores one message in every stream. It tries again while a stream is
// unavailable, with an id that keeps the message from being stored twice.
func (f *fleet) writeToEach() (elapsed float64) {
	f.rounds++
	id, body := jetstream.WithMsgID(strconv.Itoa(f.rounds)), drive.Noise(uint64(f.rounds), messageSize)
	return f.ForEach("write to streams", f.count, requesters, func(ctx context.Context, i int) error {
		for {
			_, err := f.js.Publish(ctx, f.name(i), body, id, drive.NoRetry)
			if !drive.Unavailable(err) && !errors.Is(err, jetstream.ErrNoStreamResponse) {
				return err
			}
			time.Sleep(retryPause)
		}
	})
}

// killMetaLeader picks the node whose loss costs most. The outage lasts from just before
// the signal until every stream has acknowledged a write that was sent after it.
func (f *fleet) killMetaLeader() (victim *harness.Node, outage float64) {
	if victim = f.Cluster.Node(f.Cluster.Nodes[0].ClusterStatus().Leader); victim == nil {
		f.Fatalf("the meta group has no leader")
	}
	f.js = f.Cluster.Live(victim)[0].JetStream()
	return victim, timed(victim.Kill) + f.writeToEach()
}

// awaitCurrent waits until each stream has been seen with all its replicas level.
func (f *fleet) awaitCurrent() {
	f.inspect("wait for replicas", func(_ int, info *jetstream.StreamInfo) (again bool, err error) {
		followers := info.Cluster.Replicas
		return len(followers) < replicas-1 || slices.ContainsFunc(followers, func(p *jetstream.PeerInfo) bool { return !p.Current }), nil
	})
}

// wantStored checks the number of messages in each stream.
func (f *fleet) wantStored(want func(i int) int) {
	f.inspect("check what is stored", func(i int, info *jetstream.StreamInfo) (again bool, err error) {
		return false, lab.Holds(info, want(i), want(i))
	})
}

// inspect shows look each stream, as often as it asks.
func (f *fleet) inspect(doing string, look func(int, *jetstream.StreamInfo) (again bool, err error)) {
	f.ForEach(doing, f.count, requesters, func(ctx context.Context, i int) error {
		for ; ; time.Sleep(10 * retryPause) {
			stream, err := f.js.Stream(ctx, f.name(i))
			if err != nil {
				return fmt.Errorf("look up %s: %w", f.name(i), err)
			}
			if again, err := look(i, stream.CachedInfo()); !again {
				return err
			}
		}
	})
}
