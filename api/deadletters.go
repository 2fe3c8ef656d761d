package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	// maxDeadScans bounds the reading that one request does, and so its answer too.
	maxDeadScans = 4
	// A redrive waits this long for its letters to arrive. They go on by themselves.
	maxRedriveWait = 5 * time.Second
	redrivePoll    = 20 * time.Millisecond
)

// DeadLetterRoutes lists the durable consumers that have dead letters, by stream and name.
func (t *Tenant) DeadLetterRoutes(ctx context.Context) (routes []proto.DeadLetterRoute, err error) {
	streams, err := t.Streams(ctx)
	if err != nil {
		return nil, err
	}
	known, involved := mapOf(streams), map[string]bool{}
	for _, a := range streams {
		for _, name := range slices.Sorted(maps.Keys(a.Consumers)) {
			c := &a.Consumers[name].Config
			if c.DeadLetter == "" {
				continue
			}
			route := proto.DeadLetterRoute{Stream: a.Config.Name, Consumer: name, Prefix: c.DeadLetter}
			for _, target := range known.targets(deadSubjects(&a.Config, c)...) {
				route.Targets, involved[target] = append(route.Targets, proto.DeadLetterTarget{Stream: target}), true
			}
			routes, involved[route.Stream] = append(routes, route), true
		}
	}
	states := map[string]*proto.StreamState{}
	for _, info := range t.StreamInfos(ctx, slices.DeleteFunc(streams, func(a *proto.Assignment) bool { return !involved[a.Config.Name] })) {
		if info != nil {
			states[info.Config.Name] = &info.State
		}
	}
	for i := range routes {
		t.describeRoute(ctx, &routes[i], states)
	}
	return routes, nil
}

func (t *Tenant) describeRoute(ctx context.Context, route *proto.DeadLetterRoute, states map[string]*proto.StreamState) {
	for i, target := range route.Targets {
		route.Targets[i].State = states[target.Stream]
	}
	switch state := states[route.Stream]; {
	case state == nil:
		route.Problem = "the consumer's stream does not answer"
	case state.Outbox.Letters > 0:
		if info, err := t.ConsumerInfo(ctx, route.Stream, route.Consumer); err != nil {
			route.Problem = err.Error()
			states[route.Stream] = nil // so that its other consumers do not wait in turn
		} else if route.Waiting = info.DeadLetters; route.Waiting > 0 {
			route.Problem = state.Outbox.Problem
		}
	}
	if _, madeWhenNeeded := proto.QueueAt(route.Prefix); len(route.Targets) == 0 && !madeWhenNeeded {
		route.Problem = cmp.Or(route.Problem, "no stream captures its dead letters")
	}
}

// DeadLetters reads the dead letters that a stream holds.
func (t *Tenant) DeadLetters(ctx context.Context, stream string, s proto.DeadSelection) (*proto.DeadPage, error) {
	page := &proto.DeadPage{Next: max(s.From, 1), UpTo: s.UpTo}
	if page.UpTo == 0 {
		info, err := t.StreamInfo(ctx, stream, proto.InfoOptions{})
		if err != nil {
			return nil, err
		}
		page.UpTo = info.State.LastSeq
	}
	for range maxDeadScans {
		run, err := t.Scan(ctx, stream, proto.Scan{From: page.Next, Limit: proto.MaxDeadLetters, MaxBytes: proto.MaxScanBytes})
		if err != nil {
			return nil, err
		}
		for _, m := range run.Messages {
			if m.Seq > page.UpTo {
				run.Pending = 0
				break
			}
			if len(page.Letters) == s.Limit {
				return page, nil
			}
			if page.Next = m.Seq + 1; selects(&s, &m.Message) {
				page.Letters = append(page.Letters, m)
			}
		}
		if run.Pending == 0 || page.Next > page.UpTo {
			page.Next = 0
			break
		}
	}
	return page, nil
}

func selects(s *proto.DeadSelection, m *proto.Message) bool {
	d, dead := jsrules.ReadDeath(m.Header)
	return dead && cmp.Or(s.Origin, d.Stream) == d.Stream && cmp.Or(s.Consumer, d.Consumer) == d.Consumer &&
		subject.FilterOf(s.Subject).Match(d.Subject)
}

// Redrive sends a page of the selected dead letters back to the streams that they came from.
func (t *Tenant) Redrive(ctx context.Context, stream string, s proto.DeadSelection) (*proto.Redrive, error) {
	r, err := t.newRedrive(ctx, stream)
	if err != nil {
		return nil, err
	}
	page, err := t.DeadLetters(ctx, stream, s)
	if err != nil {
		return nil, err
	}
	for i := range page.Letters {
		if err := r.add(ctx, t, &page.Letters[i]); err != nil {
			return nil, err
		}
	}
	outcome, err := r.send(ctx, t)
	if err != nil {
		return nil, err
	}
	outcome.Next, outcome.UpTo = page.Next, page.UpTo
	return outcome, nil
}

// RedriveThese is Redrive for the given messages, each of which must be a dead letter.
func (t *Tenant) RedriveThese(ctx context.Context, stream string, seqs []uint64) (*proto.Redrive, error) {
	r, err := t.newRedrive(ctx, stream)
	if err != nil {
		return nil, err
	}
	for _, seq := range slices.Compact(slices.Sorted(slices.Values(seqs))) {
		m, err := t.GetMessage(ctx, stream, proto.Lookup{Seq: seq})
		if proto.CodeOf(err) == proto.CodeMessageNotFound {
			err = proto.Errorf(proto.CodeMessageNotFound, "stream %q has no message %d", stream, seq)
		}
		if err == nil {
			err = r.add(ctx, t, m)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.send(ctx, t)
}

// redrive is the dead letters of one stream that have somewhere to go.
type redrive struct {
	from *proto.StreamConfig
	seqs []uint64
}

// newRedrive refuses a mirror: its origin would keep the letters, to be redriven again.
func (t *Tenant) newRedrive(ctx context.Context, stream string) (*redrive, error) {
	a, err := t.find(ctx, stream)
	if err != nil {
		return nil, err
	}
	if mirror := a.Config.Mirror; mirror != nil {
		return nil, proto.Errorf(proto.CodeConflict, "stream %q is a mirror: redrive from its origin, %q", stream, mirror.Stream)
	}
	return &redrive{from: &a.Config}, nil
}

// refuseCopy refuses a letter that a source has copied from a stream that still has it.
func (r *redrive) refuseCopy(ctx context.Context, t *Tenant, m *proto.Stored, d jsrules.Death) error {
	p, copied := jsrules.ReadSourced(m.Message.Header)
	if !copied || len(r.from.Sources) == 0 || p.Stream == r.from.Name {
		return nil
	}
	original, err := t.GetMessage(ctx, p.Stream, proto.Lookup{Seq: p.Seq})
	if code := proto.CodeOf(err); code == proto.CodeStreamNotFound || code == proto.CodeMessageNotFound {
		return nil
	} else if err != nil {
		return err
	}
	if same, _ := jsrules.ReadDeath(original.Message.Header); same != d {
		return nil
	}
	return proto.Errorf(proto.CodeConflict, "message %d is a copy of message %d of stream %q: redrive it from there", m.Seq, p.Seq, p.Stream)
}

// add refuses a letter that could only get stuck in the outbox, or go back twice.
func (r *redrive) add(ctx context.Context, t *Tenant, m *proto.Stored) error {
	d, dead := jsrules.ReadDeath(m.Message.Header)
	if !dead {
		return proto.Errorf(proto.CodeBadRequest, "message %d is not a dead letter", m.Seq)
	}
	if err := r.refuseCopy(ctx, t, m, d); err != nil {
		return err
	}
	home, err := t.find(ctx, d.Stream)
	why := ""
	switch {
	case proto.CodeOf(err) == proto.CodeStreamNotFound:
		why = "no longer exists"
	case err != nil:
		return err
	case home.Config.Mirror != nil:
		why = "is a mirror"
	case home.Config.Sealed:
		why = "is sealed"
	case home.Config.Counters:
		why = "holds counters"
	default:
		r.seqs = append(r.seqs, m.Seq)
		return nil
	}
	return proto.Errorf(proto.CodeConflict, "message %d cannot go back to stream %q, which %s", m.Seq, d.Stream, why)
}

// send puts the letters in the outbox, and waits a while for that to empty.
func (r *redrive) send(ctx context.Context, t *Tenant) (*proto.Redrive, error) {
	stream, outcome := r.from.Name, new(proto.Redrive)
	if len(r.seqs) > 0 {
		result, err := t.execute(ctx, stream, proto.Command{Redrive: r.seqs})
		if err != nil {
			return nil, err
		}
		outcome.Redriven, outcome.Outbox.Letters = result.Redriven, int(result.Redriven)
	}
	ctx, cancel := context.WithTimeout(ctx, maxRedriveWait)
	defer cancel()
	for {
		if info, err := t.StreamInfo(ctx, stream, proto.InfoOptions{}); err == nil {
			outcome.Outbox = info.State.Outbox
		}
		if outcome.Outbox.Letters == 0 || outcome.Outbox.Problem != "" || !wake.Sleep(ctx, redrivePoll) {
			return outcome, nil
		}
	}
}
