// Package lab is what the programs that measure a cluster share: the steps of a trial, and
// the units of a report.
//
// Invariant: a step that fails, or is interrupted, ends its trial, so no figure rests on it.
//
// It is not for import outside Flotilla, and may change in any release.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/tests/harness"
)

// UseDisk has the harness put all later clusters under the absolute path dir.
func UseDisk(dir string) error {
	return errors.Join(os.MkdirAll(dir, 0o750), os.Setenv("TMPDIR", dir))
}

// Trial is one run of one scenario on one cluster.
type Trial struct {
	harness.T
	Ctx     context.Context // ends when the program is interrupted
	Cluster *harness.Cluster
}

// Must fails the trial if there is an error.
func (t *Trial) Must(err error, doing string) {
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

// Pause lets time pass, where that is the point.
func (t *Trial) Pause(d time.Duration) {
	if !wake.Sleep(t.Ctx, d) {
		t.Fatalf("interrupted")
	}
}

// ForEach calls do for 0 to count-1, so many at once, and returns the seconds that took.
func (t *Trial) ForEach(doing string, count, atOnce int, do func(ctx context.Context, i int) error) float64 {
	began := time.Now()
	group, ctx := errgroup.WithContext(t.Ctx)
	group.SetLimit(atOnce)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, harness.Patience)
			defer cancel()
			if err := do(ctx, i); err != nil {
				return fmt.Errorf("number %d: %w", i, err)
			}
			return nil
		})
	}
	t.Must(group.Wait(), doing)
	t.Must(t.Ctx.Err(), doing)
	return time.Since(began).Seconds()
}

// Watch lets a window pass. It returns the share of a core that the nodes took together
// meanwhile, and the bytes that they hold at its end.
func (t *Trial) Watch(window time.Duration) (cpu, memory float64) {
	before, began := t.Cluster.Usage(), time.Now()
	t.Pause(window)
	after := t.Cluster.Usage()
	return (after.CPU - before.CPU).Seconds() / time.Since(began).Seconds(), float64(after.Resident)
}

// WantStored fails the trial unless a stream holds from least to most messages, and has a
// replica on every node.
func (t *Trial) WantStored(js jetstream.JetStream, name string, least, most int) jetstream.StreamState {
	stream, err := js.Stream(t.Ctx, name)
	t.Must(err, "get stream info")
	info, nodes := stream.CachedInfo(), len(t.Cluster.Nodes)
	t.Must(Holds(info, least, most), "check what is stored")
	if info.Cluster == nil && nodes == 1 {
		return info.State
	}
	if followers := len(info.Cluster.Replicas); followers != nodes-1 {
		t.Fatalf("%s has %d followers on %d nodes", name, followers, nodes)
	}
	return info.State
}

// Holds checks that a stream has no fewer messages than were acknowledged, and no more than were sent.
func Holds(info *jetstream.StreamInfo, acknowledged, sent int) error {
	if stored := int(info.State.Msgs); stored < acknowledged || stored > sent {
		return fmt.Errorf("%s holds %d messages; %d were acknowledged and %d sent", info.Config.Name, stored, acknowledged, sent)
	}
	return nil
}
