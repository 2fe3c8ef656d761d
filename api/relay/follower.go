package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxDismissal bounds the wait for an origin to drop a relay consumer.
	maxDismissal    = 10 * time.Second
	warningInterval = time.Minute
)

// follower copies one source into the stream that is led.
type follower struct {
	*term
	source   proto.Source
	key      string
	consumer string // the name of its relay consumer, which is the same in every term
	log      zerolog.Logger
	cancel   context.CancelFunc
	retry    backoff
	reached  uint64 // the position when it was last read
	warned   time.Time
}

// activeOrigins returns the origins that a stream is now taking messages from.
func activeOrigins(config *proto.StreamConfig) []proto.Source {
	if config.Sealed || config.Restoring() {
		return nil
	}
	return config.Origins()
}

// follow starts and stops followers so that each of the sources has one.
func (t *term) follow(sources []proto.Source) {
	old := t.followers
	t.followers = make(map[string]*follower, len(sources))
	for _, source := range sources {
		key := source.Key()
		if f := old[key]; f != nil && f.source.StartSeq == source.StartSeq && f.source.StartTime == source.StartTime {
			t.followers[key] = f
			delete(old, key)
			continue
		}
		ctx, cancel := context.WithCancel(t.ctx)
		f := &follower{
			term: t, source: source, key: key, consumer: fmt.Sprintf("relay-%d-%s", t.lead.Stream, key),
			log: t.log.With().Str("source", source.Stream).Logger(), cancel: cancel,
		}
		t.followers[key] = f
		t.workers.Go(func() { f.run(ctx) })
	}
	for _, f := range old {
		f.cancel()
	}
}

func (f *follower) run(ctx context.Context) {
	defer f.dismissIfUnwanted()
	for ctx.Err() == nil {
		err := f.copy(ctx)
		if problem, ok := errors.AsType[*proto.Error](err); ok && ctx.Err() == nil {
			if f.report(ctx, problem) == nil && problem.Code == proto.CodeStreamNotFound {
				f.awaitOrigin(ctx)
			}
		}
		f.retry.wait(ctx)
	}
}

// copy goes on from the committed position until something fails. A *proto.Error is
// for users to see.
func (f *follower) copy(ctx context.Context) error {
	origin, err := f.findOrigin(ctx)
	if err != nil {
		return err
	}
	own, state, err := f.committed(ctx)
	if err != nil {
		return errInterrupted // a stream that does not answer takes no report either
	}
	s := &stint{follower: f, into: own, origin: origin, from: f.reach(origin), state: state, quota: maxIngestBytes}
	if state.Problem != nil {
		s.quota = 1
	}
	return s.pump(ctx)
}

func (f *follower) lookUpOrigin() *proto.Assignment {
	return f.streams.Stream(f.lead.Tenant, f.source.Stream)
}

func (f *follower) findOrigin(ctx context.Context) (*proto.Assignment, error) {
	if f.lookUpOrigin() == nil {
		if err := f.streams.CatchUp(ctx); err != nil {
			return nil, err
		}
	}
	switch origin := f.lookUpOrigin(); {
	case origin == nil:
		return nil, proto.StreamNotFound(f.source.Stream)
	case origin.Config.Restoring():
		return nil, origin.Config.Unfinished()
	default:
		return origin, nil
	}
}

func (f *follower) awaitOrigin(ctx context.Context) {
	for changed := f.streams.Changed(); f.lookUpOrigin() == nil; changed = f.streams.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
	f.retry = 0
}

// committed reads how far the source has been copied.
func (f *follower) committed(ctx context.Context) (own Stream, state proto.SourceState, err error) {
	if own, err = f.own(ctx); err != nil {
		return nil, state, err
	}
	contents, err := own.State(ctx)
	if err != nil {
		return nil, state, err
	}
	states := contents.Sources
	if i := slices.IndexFunc(states, func(s proto.SourceState) bool { return s.Key == f.key }); i >= 0 {
		if states[i].Seq != f.reached {
			f.reached, f.retry = states[i].Seq, 0
		}
		return own, states[i], nil
	}
	return nil, state, errInterrupted // the event that stops this follower is on its way
}

// report records a problem, unless the stream has it already.
func (f *follower) report(ctx context.Context, problem *proto.Error) error {
	own, state, err := f.committed(ctx)
	if err != nil {
		return err
	}
	if sameProblem(problem, state.Problem) {
		return nil
	}
	return f.record(ctx, own, state, state.Lag, problem)
}

// record changes what the stream says of the source, and leaves its position alone.
func (f *follower) record(ctx context.Context, own Stream, state proto.SourceState, lag uint64, problem *proto.Error) error {
	// A full stream that is being drained stops and starts all the time.
	if problem != nil && !sameProblem(problem, state.Problem) && time.Since(f.warned) > warningInterval {
		f.warned = time.Now()
		f.log.Warn().Str("problem", problem.Message).Msg("copying has stopped")
	}
	report := &proto.Ingest{Source: f.key, Origin: state.Origin, After: state.Seq, Lag: lag, Problem: problem}
	_, err := own.Execute(ctx, proto.Command{Ingest: report})
	return err
}

func sameProblem(a, b *proto.Error) bool { return a == b || a != nil && b != nil && *a == *b }

// dismissIfUnwanted removes the relay consumer if the source or its stream has gone,
// and not just this node's lead. Should it fail, the consumer's idle limit does so.
func (f *follower) dismissIfUnwanted() {
	ctx, cancel := context.WithTimeout(f.running, maxDismissal)
	defer cancel()
	if ctx.Err() != nil || f.streams.CatchUp(ctx) != nil {
		return
	}
	own, origin := f.streams.StreamByID(f.lead.Stream), f.lookUpOrigin()
	if origin == nil || own != nil && slices.ContainsFunc(activeOrigins(&own.Config), func(s proto.Source) bool { return s.Key() == f.key }) {
		return
	}
	_, _ = f.reach(origin).Execute(ctx, proto.Command{DropEphemeral: f.consumer})
}
