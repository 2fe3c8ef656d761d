// Package natsimport copies streams and durable consumers from a running NATS cluster.
//
// Invariants:
//   - It only asks NATS for descriptions and for single messages. It makes no consumer
//     there, so work queues and interest streams stay as they are.
//   - It keeps nothing between runs: each goes on from what the copies hold.
//   - No copy opens until every original has stayed at rest for a while, equal to its copy.
//   - What cannot be carried is reported before anything changes.
//
// It is not for import outside Flotilla, and may change in any release.
package natsimport

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Target takes one step at the cluster that gets the copies. It rides out outages
// itself, and returns a refusal as a *proto.Error.
type Target func(context.Context, *proto.Import) (*proto.ImportState, error)

// Options say what to import, and how.
type Options struct {
	// Streams are the ones to copy. With none, it is all but Excluded.
	Streams, Excluded []string
	// Replicas is as in proto.RestoreOptions.
	Replicas int
	// IgnorePlacement drops the streams' tags and cluster names.
	IgnorePlacement bool
	// KeepClosed leaves the copies for a later run to finish.
	KeepClosed bool
	// QuietFor is how long the originals must rest before the copies open. With zero, two
	// looks in a row are enough, and a client that only waits for messages is no obstacle.
	QuietFor time.Duration
	// Unfinished names the closed copies that the target has, of whatever.
	Unfinished []string
}

// Report describes an import's streams, by name.
type Report struct {
	Streams []Stream `json:"streams"`
	// Orphans are the unfinished copies that have no original in this account.
	Orphans []string `json:"orphans,omitempty"`
}

// Stream is one original, and what has become of it.
type Stream struct {
	Name      string `json:"name"`
	Messages  uint64 `json:"messages"`
	Consumers int    `json:"consumers"` // the durable ones
	// Copy is zero for a stream that has Problems.
	Copy proto.ImportState `json:"copy,omitzero"`
	// Problems keep it from being imported. Notes say what is lost if it is.
	Problems []string `json:"problems,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// Importer is one run of an import: Plan, and then Run.
type Importer struct {
	origin  *Origin
	target  Target
	options Options
	pause   time.Duration // between rounds
	copies  []*copier
	orphans []string

	done, total atomic.Uint64
}

// New returns an Importer that has asked nothing yet.
func New(origin *Origin, target Target, options Options) *Importer {
	return &Importer{origin: origin, target: target, options: options, pause: roundPause}
}

// Progress counts messages. It is safe to call at any time.
func (im *Importer) Progress() (done, total uint64) { return im.done.Load(), im.total.Load() }

// Report describes the streams as they were last seen.
func (im *Importer) Report() Report {
	report := Report{Streams: make([]Stream, len(im.copies)), Orphans: im.orphans}
	for i, c := range im.copies {
		report.Streams[i] = Stream{
			Name: c.name, Messages: c.seen.State.Messages, Consumers: len(c.seen.consumers),
			Copy: c.state, Problems: c.seen.problems, Notes: slices.Concat(c.seen.notes, c.notes),
		}
	}
	return report
}

// Plan looks at both sides, and changes neither. The Report then has any problems.
func (im *Importer) Plan(ctx context.Context) error {
	names, err := im.choose(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		c := &copier{Importer: im, name: name}
		if err := c.plan(ctx); err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
		im.copies = append(im.copies, c)
	}
	return nil
}

func (im *Importer) choose(ctx context.Context) ([]string, error) {
	all, err := im.origin.streamNames(ctx)
	if err != nil {
		return nil, err
	}
	im.orphans = slices.DeleteFunc(slices.Clone(im.options.Unfinished), func(name string) bool { return slices.Contains(all, name) })
	for _, name := range slices.Concat(im.options.Streams, im.options.Excluded) {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("NATS has no stream %q in this account", name)
		}
	}
	return slices.DeleteFunc(all, func(name string) bool {
		return slices.Contains(im.options.Excluded, name) || len(im.options.Streams) > 0 && !slices.Contains(im.options.Streams, name)
	}), nil
}

// Run carries out a plan that has no problems. It replaces the copies that the plan
// found to be proto.CopyForeign.
func (im *Importer) Run(ctx context.Context) error {
	closed := slices.DeleteFunc(slices.Clone(im.copies), func(c *copier) bool { return c.state.Stage == proto.CopyOpen })
	if im.options.KeepClosed {
		return copyAhead(ctx, closed)
	}
	if err := im.awaitRest(ctx, closed); err != nil {
		return err
	}
	return each(ctx, closed, (*copier).finish)
}

// copyAhead brings the copies near to originals that may be in use.
func copyAhead(ctx context.Context, copies []*copier) error {
	for round := 1; ; round++ {
		if err := each(ctx, copies, (*copier).catchUp); err != nil || round == quickRounds {
			return err
		}
		if err := each(ctx, copies, (*copier).lookAgain); err != nil {
			return err
		}
	}
}

func each(ctx context.Context, copies []*copier, do func(*copier, context.Context) error) error {
	for _, c := range copies {
		if err := do(c, ctx); err != nil {
			return fmt.Errorf("stream %s: %w", c.name, err)
		}
	}
	return nil
}
