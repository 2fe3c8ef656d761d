package natsimport

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// quickRounds are what originals at rest need: to copy, to prune, and to compare.
	quickRounds = 3
	// maxRounds may find unrest. The later ones are a pause apart, for a source or a
	// last ack to settle.
	maxRounds  = quickRounds + 5
	roundPause = 500 * time.Millisecond
)

// ErrInUse marks a run that has copied all it could, but has opened nothing.
var ErrInUse = errors.New("the streams are still in use on NATS")

// awaitRest keeps the copies level until every look for Options.QuietFor has found all
// the originals at rest.
func (im *Importer) awaitRest(ctx context.Context, copies []*copier) error {
	var pause time.Duration
	for restless, since := 0, time.Now(); len(copies) > 0; {
		if err := each(ctx, copies, (*copier).catchUp); err != nil {
			return err
		}
		if !wake.Sleep(ctx, pause) {
			return ctx.Err()
		}
		left := im.options.QuietFor - time.Since(since) // before the first of the looks
		if err := each(ctx, copies, (*copier).lookAgain); err != nil {
			return err
		}
		unrest := unrestOf(copies)
		if unrest == "" && left <= 0 {
			break
		} else if unrest == "" {
			pause = min(im.pause, left)
			continue
		}
		if restless++; restless == maxRounds {
			return fmt.Errorf("%w: %s", ErrInUse, unrest)
		}
		if since, pause = time.Now(), 0; restless >= quickRounds-1 {
			pause = im.pause
		}
	}
	return nil
}

func unrestOf(copies []*copier) string {
	const mostNamed = 5
	var reasons []string
	for _, c := range copies {
		if c.unrest != "" && len(reasons) < mostNamed {
			reasons = append(reasons, c.name+" "+c.unrest)
		}
	}
	return strings.Join(reasons, ", ")
}

// lookAgain sets unrest. It fails if the copy can no longer become the original's equal.
func (c *copier) lookAgain(ctx context.Context) error {
	earlier := c.seen
	switch err := c.look(ctx); {
	case err != nil:
		return err
	case c.seen.identity() != earlier.identity():
		return errors.New("it was deleted and created again on NATS; run the import again")
	case len(c.seen.problems) > 0:
		return errors.New("it has changed on NATS, and can no longer be imported: " + strings.Join(c.seen.problems, "; "))
	}
	// A tail that was lost and written again ends at another sequence or time.
	if now, then := c.seen.tail(), earlier.tail(); now.Seq != then.Seq || now.Time != then.Time {
		if err := c.compare(ctx); err != nil {
			return err
		}
	}
	if c.state.Stage == proto.CopyForeign {
		return errors.New("NATS has lost messages that were already copied; run the import again")
	}
	c.unrest = c.unrestSince(earlier)
	return nil
}

func (c *copier) unrestSince(earlier *snapshot) string {
	state := &c.seen.State
	switch surplus := c.pruned && c.seen.expires() && c.state.Messages > state.Messages; {
	case state.LastSeq != c.state.LastSeq:
		return "is taking messages"
	case !c.seen.sameConsumers(earlier):
		return "has consumers at work"
	case c.seen.attended != "" && c.options.QuietFor > 0:
		return "has a client waiting at consumer " + c.seen.attended
	case !c.seen.config.Equal(&earlier.config):
		return "is being reconfigured"
	case c.state.Messages != state.Messages && !surplus: // which expires here as it has there
		return fmt.Sprintf("has %d messages, and its copy %d", state.Messages, c.state.Messages)
	}
	return ""
}
