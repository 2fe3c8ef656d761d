package natsimport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

const (
	// partBytes is the most in a part, unless it holds one larger message.
	partBytes = 1 << 20
	// messageOverhead is more than a message's numbers and framing take.
	messageOverhead = 64
	spansPerPart    = 10_000
)

// A copier brings one stream's copy level with its original.
type copier struct {
	*Importer
	name  string
	seen  *snapshot
	state proto.ImportState
	// witness is what has shown the copy to be foreign, until the copy is replaced.
	witness proto.Witness
	// staged is the configuration that the copy was last begun with, or nil.
	staged *proto.StreamConfig
	// pruned says that the last catchUp found no new messages, so that it could tell
	// by counting whether any had gone.
	pruned bool
	// unrest is why the last look does not allow the copy to open, or empty.
	unrest string
	notes  []string
	// garbled says that the notes tell of a subject that may have been altered.
	garbled bool

	counted struct{ done, total uint64 } // its share of the progress
}

func (c *copier) look(ctx context.Context) (err error) {
	seen, err := c.origin.snapshot(ctx, c.name)
	if err != nil {
		return err
	}
	if c.options.IgnorePlacement {
		seen.config.Tags, seen.config.ExcludedTags, seen.config.Cluster = nil, nil, ""
	}
	c.seen = seen
	c.count()
	return nil
}

// count brings the progress up to date. The sums wrap to subtract.
func (c *copier) count() {
	total := c.seen.State.Messages
	done := min(c.state.Messages, total)
	c.total.Add(total - c.counted.total)
	c.done.Add(done - c.counted.done)
	c.counted.done, c.counted.total = done, total
}

// take fills in what every step has.
func (c *copier) take(ctx context.Context, step proto.Import) error {
	step.Origin, step.Config, step.Replicas = c.seen.identity(), c.seen.config, c.options.Replicas
	step.Tail.Seq = c.seen.State.LastSeq
	state, err := c.target(ctx, &step)
	if err == nil {
		c.state = *state
		c.count()
	}
	return err
}

func (c *copier) load(ctx context.Context, part proto.Part) error {
	return c.take(ctx, proto.Import{Step: proto.ImportLoad, Part: &part, After: c.state.LastSeq})
}

func (c *copier) plan(ctx context.Context) error {
	if err := c.look(ctx); err != nil || len(c.seen.problems) > 0 {
		return err
	}
	if name, err := c.origin.auditor(ctx, &c.seen.config, map[string]bool{}); err != nil {
		return err
	} else if name != "" {
		c.seen.problems = append(c.seen.problems, fmt.Sprintf(
			"it would never rest, since NATS announces the import's own requests on %s; take that subject out of stream %s there", auditSubject, name))
		return nil
	}
	err := c.take(ctx, proto.Import{Step: proto.ImportPlan, Consumers: c.seen.consumers})
	if err == nil && c.state.Stage == proto.CopyClosed {
		err = c.compare(ctx)
	}
	if refusal, ok := errors.AsType[*proto.Error](err); ok {
		c.seen.problems = append(c.seen.problems, refusal.Message)
		return nil
	}
	if c.state.Stage == proto.CopyOpen {
		c.seen.notes = []string{"it is already open here, and is left as it is"}
	}
	return err
}

// compare finds a closed copy to be foreign if the original has lost its tail, as NATS
// can in a crash. The sequences that it then uses again hide that from a count.
func (c *copier) compare(ctx context.Context) error {
	m, err := c.origin.newest(ctx, c.name, proto.Span{First: c.seen.State.FirstSeq, Last: c.state.LastSeq})
	if err != nil {
		return err
	}
	step := proto.Import{Step: proto.ImportPlan}
	if m != nil {
		step.Witness = proto.WitnessOf(m)
	}
	if err = c.take(ctx, step); c.state.Stage == proto.CopyForeign {
		c.witness = step.Witness
	}
	return err
}

// catchUp gives the copy the messages of the last look, and takes out the others.
func (c *copier) catchUp(ctx context.Context) error {
	if c.staged == nil || !c.staged.Equal(&c.seen.config) {
		if err := c.take(ctx, proto.Import{Step: proto.ImportBegin, Witness: c.witness, Replace: c.state.Stage == proto.CopyForeign}); err != nil {
			return err
		}
		c.staged, c.witness = &c.seen.config, proto.Witness{}
	}
	tail := c.seen.tail()
	if c.pruned = c.state.LastSeq >= tail.Seq; !c.pruned {
		if err := c.copyMessages(ctx); err != nil {
			return err
		}
		if err := c.load(ctx, proto.Part{Tail: &tail}); err != nil {
			return err
		}
	}
	return c.prune(ctx)
}

// copyMessages reads the next run while it loads the last.
func (c *copier) copyMessages(ctx context.Context) error {
	span := proto.Span{First: max(c.state.LastSeq+1, c.seen.State.FirstSeq), Last: c.seen.State.LastSeq}
	runs := make(chan []proto.Stored)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(runs)
		return c.origin.walk(ctx, c.seen.original(), span, func(run []proto.Stored) error {
			select {
			case runs <- run:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	both.Go(func() error {
		for run := range runs {
			if err := c.loadRun(ctx, run); err != nil {
				return err
			}
		}
		return nil
	})
	return both.Wait()
}

func (c *copier) loadRun(ctx context.Context, run []proto.Stored) error {
	config := &c.seen.config
	for len(run) > 0 {
		n := 0
		for room := partBytes; n < len(run); n++ {
			p := proto.Publish{Message: run[n].Message}
			jsrules.ReadCopy(&p, config, config.Mirror != nil)
			if room -= p.Weight() + messageOverhead; room < 0 && n > 0 {
				break
			}
			run[n].Message = p.Message
			c.checkSubject(&run[n])
		}
		if err := c.load(ctx, proto.Part{Messages: run[:n]}); err != nil {
			return err
		}
		run = run[n:]
	}
	return nil
}

// checkSubject looks for what JSON makes of bytes that are not UTF-8.
func (c *copier) checkSubject(m *proto.Stored) {
	if !c.garbled && strings.ContainsRune(m.Message.Subject, utf8.RuneError) {
		c.garbled = true
		c.notes = append(c.notes, fmt.Sprintf("the subject of message %d, and perhaps of later ones, has U+FFFD, which NATS sends in place of bytes that are not UTF-8", m.Seq))
	}
}

// prune takes out of the copy what the original has let go since it was read.
func (c *copier) prune(ctx context.Context) error {
	drop := func(gone []proto.Span) error {
		for some := range slices.Chunk(gone, spansPerPart) {
			if err := c.load(ctx, proto.Part{Gone: some}); err != nil {
				return err
			}
		}
		return nil
	}
	state := &c.seen.State
	if c.state.Messages > state.Messages && state.FirstSeq > 1 {
		if err := drop([]proto.Span{{First: 1, Last: state.FirstSeq - 1}}); err != nil {
			return err
		}
	}
	if c.state.Messages <= state.Messages {
		return nil
	}
	return c.origin.gaps(ctx, c.seen, drop)
}

func (c *copier) finish(ctx context.Context) error {
	for i := range c.seen.consumers {
		p := &c.seen.consumers[i]
		if delivered, floorless := c.seen.floorless[p.Config.Name]; floorless {
			if err := c.findStart(ctx, p, delivered); err != nil {
				return err
			}
		}
	}
	sources, err := c.sourceStates(ctx)
	if err != nil {
		return err
	}
	return c.take(ctx, proto.Import{Step: proto.ImportFinish, Tail: proto.Tail{Sources: sources}, Consumers: c.seen.consumers, Unread: c.seen.unread})
}
