package main

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/tests/harness"
)

// trial is one run of one scenario on one cluster.
type trial struct {
	harness.T
	*settings
	ctx     context.Context
	cluster *harness.Cluster
}

func (t *trial) must(err error, doing string) {
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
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
	js := t.cluster.Nodes[0].JetStream()
	defer js.Conn().Close()
	group, ctx := errgroup.WithContext(t.ctx)
	group.SetLimit(creators)
	for _, config := range configs {
		group.Go(func() error { return placeStream(ctx, js, config) })
	}
	t.must(group.Wait(), "create a stream")
	for _, config := range configs {
		leaders = append(leaders, t.cluster.AwaitCurrent(config.Name))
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
		return t.cluster.Live(leader)[0]
	}
	return leader
}

// wantStored fails the run unless a stream holds from least to most messages.
func (t *trial) wantStored(js jetstream.JetStream, name string, least, most int) {
	stream, err := js.Stream(t.ctx, name)
	t.must(err, "get stream info")
	info := stream.CachedInfo()
	if stored := int(info.State.Msgs); stored < least || stored > most {
		t.Fatalf("%s holds %d messages; %d were acknowledged and %d sent", name, stored, least, most)
	}
	if info.Cluster == nil && len(t.cluster.Nodes) == 1 {
		return
	}
	if followers := len(info.Cluster.Replicas); followers != len(t.cluster.Nodes)-1 {
		t.Fatalf("%s has %d followers on %d nodes", name, followers, len(t.cluster.Nodes))
	}
}

// wantSequence fails the run unless a stream has stored so many messages, and still holds so many.
// It also lets the followers catch up, so that what comes next does not pay for them.
func (t *trial) wantSequence(name string, stored, held int) {
	js := t.cluster.AwaitCurrent(name).JetStream()
	defer js.Conn().Close()
	t.wantStored(js, name, held, held)
	stream, err := js.Stream(t.ctx, name)
	t.must(err, "get stream info")
	if last := int(stream.CachedInfo().State.LastSeq); last != stored {
		t.Fatalf("%s stored %d messages, of %d", name, last, stored)
	}
}

// pause lets time pass, where that is the point.
func (t *trial) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.Fatalf("interrupted")
	}
}
