package cluster

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

var namesTheQuorum = regexp.MustCompile(`quorum|majority`)

// requestsNeedingAQuorum covers writes and reads, of a stream and of the metadata.
func requestsNeedingAQuorum(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream) map[string]func() error {
	return map[string]func() error{
		"publish":       func() error { return drive.ErrorOf(js.Publish(ctx, "LEDGER", []byte("refused"), drive.NoRetry)) },
		"stream info":   func() error { return drive.ErrorOf(js.Stream(ctx, "LEDGER")) },
		"get message":   func() error { return drive.ErrorOf(stream.GetMsg(ctx, 1)) },
		"purge":         func() error { return stream.Purge(ctx) },
		"consumer info": func() error { return drive.ErrorOf(js.Consumer(ctx, "LEDGER", "worker")) },
		"create consumer": func() error {
			return drive.ErrorOf(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "refused"}))
		},
		"create stream": func() error { return drive.ErrorOf(js.CreateStream(ctx, jetstream.StreamConfig{Name: "REFUSED"})) },
		"delete stream": func() error { return js.DeleteStream(ctx, "LEDGER") },
		// The majority may have created it, so "not found" would be a guess.
		"unknown stream": func() error { return drive.ErrorOf(js.Stream(ctx, "UNKNOWN")) },
	}
}

func TestWithoutAQuorumRequestsFailAndSayWhy(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	cases := map[string]struct {
		fault         fault
		leaderRemains bool
	}{
		"a follower outlives the others": {kill, false},
		"a leader's followers freeze":    {freeze, true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Options{})
			drive.CreateStream(t, c.Nodes[0].JetStream(), "LEDGER", 3)
			survivor := c.AwaitCurrent("LEDGER")
			if !tc.leaderRemains {
				survivor = c.Live(survivor)[0]
			}
			js := survivor.JetStream()
			stream := drive.OpenStream(t, js, "LEDGER")
			drive.CreateWorker(t, js, "LEDGER")
			drive.Publish(t, js, "LEDGER", 1, 3)

			others := c.Live(survivor)
			for _, n := range others {
				tc.fault.inflict(n)
			}
			drive.AwaitUnreadyFor(t, survivor, "quorum")
			wantRefusals(t, requestsNeedingAQuorum(t.Context(), js, stream))

			// One more node is a majority. Nothing that was refused may happen now.
			tc.fault.undo(others[0])
			c.AwaitReady()
			c.AwaitLeader("LEDGER")
			drive.Publish(t, js, "LEDGER", 4, 6)
			drive.WantMessages(t, js, "LEDGER", 6)
			// A thawed node has yet to miss the other, and could place a stream there.
			harness.Await(t, "the third node to be missed", func() error {
				if others[0].ClusterStatus().Online(others[1].Name) {
					return errors.New("it still counts as online")
				}
				return nil
			})
			drive.CreateStream(t, js, "LATER", 1)
			if _, err := js.Stream(t.Context(), "REFUSED"); !errors.Is(err, jetstream.ErrStreamNotFound) {
				t.Errorf("looking up the stream whose creation was refused gave error %v", err)
			}
		})
	}
}

func wantRefusals(t *testing.T, requests map[string]func() error) {
	var done sync.WaitGroup
	for name, request := range requests {
		done.Go(func() {
			if err := request(); !drive.Unavailable(err) || !namesTheQuorum.MatchString(err.Error()) {
				t.Errorf("%s gave error %v, want a 503 that names the missing quorum", name, err)
			}
		})
	}
	done.Wait()
}
