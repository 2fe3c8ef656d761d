// Package relay moves messages between streams. The node that leads a stream ships
// its outbox of dead, redriven and forwarded letters, and copies its mirror or its sources.
//
// Invariants:
//   - It keeps nothing that must last. What has moved is recorded in the streams,
//     which take each letter and each copy once, so any step may be repeated, and two
//     nodes may both believe that they lead.
//   - A message is let go, or acknowledged, only once its target has committed it.
//   - What a target refuses is reported and tried again, and is never skipped.
//   - One target or origin that fails holds up no other.
//   - A stream that has no letters and no sources costs nothing.
//   - The messages that it holds are bounded for the whole node.
//
// It is not for import outside Flotilla, and may change in any release.
package relay

import (
	"context"
	"sync"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxPages bounds the pages of outboxes that are in memory, at about 4 MiB each.
	maxPages = 16
	// maxHeldBytes bounds the deliveries that wait to be copied.
	maxHeldBytes = 128 << 20
)

// Map is this node's map of the streams, as meta.Group keeps it.
type Map interface {
	Stream(tenant, name string) *proto.Assignment
	StreamByID(id proto.StreamID) *proto.Assignment
	Route(tenant, subject string) *proto.Assignment
	Changed() <-chan struct{}
	CatchUp(ctx context.Context) error
}

// Stream is the way to one stream's leader.
type Stream interface {
	State(ctx context.Context) (*proto.StreamState, error)
	Lookup(ctx context.Context, lookup proto.Lookup) (*proto.Stored, error)
	// Mail reads a page of the outbox, from that number on.
	Mail(ctx context.Context, from uint64) (*proto.Mail, error)
	Execute(ctx context.Context, command proto.Command) (*proto.BatchResult, error)
	Publish(ctx context.Context, p *proto.Publish, done func(proto.Receipt))
	Pull(pull proto.Pull, sink proto.PullSink) (cancel func())
	Ack(ctx context.Context, ack proto.Ack, done func(error))
	// MapSubject applies the stream's transform.
	MapSubject(p *proto.Publish) error
	// ProvideQueue returns the queue of that name in the stream's tenant, which it creates if need be.
	ProvideQueue(ctx context.Context, spec proto.QueueSpec) (*proto.Assignment, error)
}

// Relay is one node's share of the work.
type Relay struct {
	streams Map
	reach   func(*proto.Assignment) Stream
	logger  zerolog.Logger
	pages   *semaphore.Weighted
	held    *semaphore.Weighted

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	watching sync.Mutex
	terms    map[*proto.Lead]*term // those that have had work
}

// term is the work of one proto.Lead.
type term struct {
	*Relay
	lead *proto.Lead
	ctx  context.Context // ends with the lead, or with the relay
	log  zerolog.Logger

	// Only Watch uses these.
	outbox    *outbox
	followers map[string]*follower // by the key of their source
}

// New returns a relay that waits for Watch to be called.
func New(streams Map, reach func(*proto.Assignment) Stream, logger zerolog.Logger) *Relay {
	r := &Relay{
		streams: streams, reach: reach, logger: logger, terms: map[*proto.Lead]*term{},
		pages: semaphore.NewWeighted(maxPages), held: semaphore.NewWeighted(maxHeldBytes),
	}
	r.running, r.stop = context.WithCancel(context.Background())
	return r
}

// Close stops all work, and waits for it.
func (r *Relay) Close() {
	r.watching.Lock()
	r.stop()
	r.watching.Unlock()
	r.workers.Wait()
}

// Watch is a proto.LeadWatcher.
func (r *Relay) Watch(lead *proto.Lead, event *proto.Event) {
	switch event.Kind {
	case proto.LeadBegan, proto.StreamChanged:
		origins := activeOrigins(event.Config)
		r.inTerm(lead, len(origins) > 0, func(t *term) { t.follow(origins) })
	case proto.LettersWaiting:
		r.inTerm(lead, true, func(t *term) { t.outbox.wake() })
	case proto.ConsumerChanged:
		r.inTerm(lead, false, func(t *term) { wake.Poke(t.outbox.readdressed) })
	}
}

// inTerm calls do with the lead's term, which it begins only if there is new work.
func (r *Relay) inTerm(lead *proto.Lead, begin bool, do func(*term)) {
	r.watching.Lock()
	defer r.watching.Unlock()
	if r.running.Err() != nil {
		return
	}
	if r.terms[lead] == nil && begin {
		r.terms[lead] = r.newTerm(lead)
	}
	if t := r.terms[lead]; t != nil {
		do(t)
	}
}

func (r *Relay) newTerm(lead *proto.Lead) *term {
	ctx, cancel := context.WithCancel(r.running)
	t := &term{Relay: r, lead: lead, ctx: ctx, log: r.logger.With().Str("stream", lead.Name).Logger()}
	t.outbox = newOutbox(t)
	context.AfterFunc(lead.Context, func() {
		cancel()
		r.watching.Lock()
		defer r.watching.Unlock()
		delete(r.terms, lead)
	})
	return t
}

// own returns the stream that is led, once the map has it and no restore is filling it.
func (t *term) own(ctx context.Context) (Stream, error) {
	for {
		changed := t.streams.Changed()
		if a := t.streams.StreamByID(t.lead.Stream); a != nil && !a.Config.Restoring() {
			return t.reach(a), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
