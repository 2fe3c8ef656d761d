package main

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// trial is one run of one scenario on one cluster.
type trial struct {
	lab.Trial
	*settings
}

// noSuitablePeers is JetStream's error code for a stream that cannot be placed.
const noSuitablePeers = 10005

// untilPlaced repeats the creation of a stream while it is refused for a lack of peers. A new
// nats-server cluster can take one for offline, even after it has placed a stream there.
func untilPlaced(ctx context.Context, create func() error) error {
	const pause = 20 * time.Millisecond
	for giveUp := time.Now().Add(harness.Patience); ; time.Sleep(pause) {
		err := create()
		if refusal, is := errors.AsType[*jetstream.APIError](err); !is || refusal.ErrorCode != noSuitablePeers || ctx.Err() != nil || time.Now().After(giveUp) {
			return err
		}
	}
}

func placeStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) error {
	return untilPlaced(ctx, func() error {
		_, err := js.CreateStream(ctx, config)
		return err
	})
}

// creators is how many streams are made at once. In nats-server each mostly waits for an election.
const creators = 16

// create creates streams, and returns their leaders once every replica is current.
func (t *trial) create(configs ...jetstream.StreamConfig) (leaders []*harness.Node) {
	js := t.Cluster.Nodes[0].JetStream()
	defer js.Conn().Close()
	t.ForEach("create streams", len(configs), creators, func(ctx context.Context, i int) error { return placeStream(ctx, js, configs[i]) })
	for _, config := range configs {
		leaders = append(leaders, t.Cluster.AwaitCurrent(config.Name))
	}
	return leaders
}

// createStreams is create for streams whose one subject is their name.
func (t *trial) createStreams(names ...string) []*harness.Node {
	configs := make([]jetstream.StreamConfig, len(names))
	for i, name := range names {
		configs[i] = streamConfig(name)
	}
	return t.create(configs...)
}

func (t *trial) createStream(name string) *harness.Node { return t.createStreams(name)[0] }

func streamConfig(name string) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage, Replicas: replicas}
}

// entrance returns the node at which clients of that leader connect.
func (t *trial) entrance(leader *harness.Node) *harness.Node {
	if t.ViaFollower {
		return t.Cluster.Live(leader)[0]
	}
	return leader
}

// wantSequence fails the run unless a stream has stored so many messages, and still holds so many.
// It also lets the followers catch up, so that what comes next does not pay for them.
func (t *trial) wantSequence(name string, stored, held int) {
	js := t.Cluster.AwaitCurrent(name).JetStream()
	defer js.Conn().Close()
	if last := int(t.WantStored(js, name, held, held).LastSeq); last != stored {
		t.Fatalf("%s stored %d messages, of %d", name, last, stored)
	}
}
