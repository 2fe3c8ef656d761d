package relay

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxIngestBytes ends an Ingest, so that it leaves room in its entry for other writes.
	maxIngestBytes = 1 << 20
	// A relay consumer that holds messages in its origin must outlast an outage of
	// the stream that copies them. Any other is simply made again.
	holdingIdleLimit = 24 * time.Hour
	plainIdleLimit   = time.Minute
	// clockMargin is more than two nodes' clocks should ever differ.
	clockMargin = 10 * time.Second
)

// stint is a follower's copying from one positioning of its relay consumer.
type stint struct {
	*follower
	from, into Stream
	origin     *proto.Assignment
	state      proto.SourceState // as it was committed last
	// quota is the bytes at which an Ingest goes. It starts low after a problem, since
	// even a refused copy is written to the log.
	quota  int
	copier *copier
}

func (s *stint) pump(ctx context.Context) error {
	copied, behind, err := s.locate(ctx)
	if err != nil {
		return s.unreadable(err)
	}
	put, err := s.from.Execute(ctx, proto.Command{PutEphemeral: &proto.PutConsumer{Config: s.consumerAfter(copied)}})
	if err != nil {
		return s.unreadable(err)
	}
	if err := s.reportStart(ctx, put.Consumer.Pending, behind); err != nil {
		return errInterrupted
	}
	// One pull serves the whole stint. A second could follow another node's put, and
	// go on from that node's position with consumer sequences that happen to fit.
	feed := newFeed(s.held, put.Consumer.Delivered.Consumer)
	defer feed.close()
	defer s.from.Pull(proto.Pull{Consumer: s.consumer, Batch: math.MaxInt, Heartbeat: heartbeat}, feed)()
	for {
		load, ended := feed.next(ctx)
		err := s.ingestAll(ctx, load.deliveries)
		feed.release(load)
		switch now := s.lookUpOrigin(); {
		case err != nil:
			return err
		case now == nil || now.ID != s.origin.ID || now.Config.Retention != s.origin.Config.Retention:
			return errInterrupted
		case ended != nil:
			return s.unreadable(ended)
		}
	}
}

// unreadable says that an error is the origin's, if it is one for users.
func (s *stint) unreadable(err error) error {
	if refusal, ok := errors.AsType[*proto.Error](err); ok && refusal.Code != proto.CodeStreamNotFound {
		return proto.Errorf(refusal.Code, "stream %q cannot be read: %v", s.source.Stream, refusal)
	}
	return err
}

func (s *stint) replaced() bool { return s.state.Origin != 0 && s.state.Origin != s.origin.ID }

// locate returns the origin's sequence to go on after, and a problem if the origin
// has not got that far.
func (s *stint) locate(ctx context.Context) (copied uint64, behind *proto.Error, err error) {
	if copied = s.state.Seq; copied == 0 {
		return 0, nil, nil
	}
	origin, err := s.from.State(ctx)
	if err != nil {
		return 0, nil, err
	}
	own := s.streams.StreamByID(s.lead.Stream)
	switch {
	case s.replaced() && own != nil && own.Config.Mirror == nil: // a mirror cannot take a sequence twice
		inherited, err := s.inherited(ctx, origin)
		return min(copied, inherited), nil, err
	case origin.LastSeq < copied:
		behind = proto.Errorf(proto.CodeConflict, "stream %q was replaced or has lost messages: copying goes on only after its sequence %d", s.source.Stream, copied)
	}
	return copied, behind, nil
}

// inherited returns the last sequence that an origin has from the stream that it
// replaced. Only a restored one has messages that are older than itself. In doubt
// they count as new, since to copy one twice is better than to miss it.
func (s *stint) inherited(ctx context.Context, origin *proto.StreamState) (uint64, error) {
	born := s.origin.Created - int64(clockMargin)
	switch {
	case origin.Messages == 0 || origin.FirstTime >= born:
		return 0, nil
	case origin.LastTime < born:
		return origin.LastSeq, nil
	}
	first, err := s.from.Lookup(ctx, proto.Lookup{Time: born})
	switch {
	case proto.CodeOf(err) == proto.CodeMessageNotFound:
		return origin.LastSeq, nil
	case err != nil:
		return 0, err
	}
	return first.Seq - 1, nil
}

// holds reports whether the origin keeps its messages for the relay consumer.
func (s *stint) holds() bool { return s.origin.Config.Retention != proto.RetainLimits }

// consumerAfter has no ack deadline: what is lost on the way comes with the next stint.
func (s *stint) consumerAfter(copied uint64) proto.ConsumerConfig {
	c := proto.ConsumerConfig{
		Name: s.consumer, Relay: true, Filters: filterOf(&s.source),
		Start: proto.StartAll, Ack: proto.AckNone, IdleLimit: plainIdleLimit,
	}
	if s.holds() {
		c.Ack, c.IdleLimit = proto.AckAll, holdingIdleLimit
	}
	switch {
	case copied > 0:
		c.Start, c.StartSeq = proto.StartAtSeq, copied+1
	case s.source.StartSeq > 0:
		c.Start, c.StartSeq = proto.StartAtSeq, s.source.StartSeq
	case s.source.StartTime != 0:
		c.Start, c.StartTime = proto.StartAtTime, s.source.StartTime
	}
	return c
}

// reportStart records the lag and the problem if they have changed. While there is
// something to copy, an earlier problem stands until a copy is taken.
func (s *stint) reportStart(ctx context.Context, lag uint64, problem *proto.Error) error {
	if lag > 0 {
		problem = cmp.Or(problem, s.state.Problem)
	}
	if lag == s.state.Lag && sameProblem(problem, s.state.Problem) && (s.state.Contact != 0 || problem != nil) {
		return nil
	}
	return s.record(ctx, s.into, s.state, lag, problem)
}

// ingestAll stores copies of the deliveries, up to the first that cannot be made or stored.
func (s *stint) ingestAll(ctx context.Context, deliveries []proto.Delivery) error {
	if err := s.renewCopier(); err != nil {
		return err
	}
	var copies []proto.Copy
	bytes := 0
	for i := range deliveries {
		d := &deliveries[i]
		made, err := s.copier.copy(d)
		if err != nil {
			if len(copies) > 0 {
				err = cmp.Or(s.ingest(ctx, copies, &deliveries[i-1]), err)
			}
			return err
		}
		copies, bytes = append(copies, made), bytes+made.Publish.Weight()+deliveryOverhead
		if bytes >= s.quota || i == len(deliveries)-1 {
			if err := s.ingest(ctx, copies, d); err != nil {
				return err
			}
			copies, bytes, s.quota = nil, 0, min(max(s.quota, 4*bytes), maxIngestBytes)
		}
	}
	return nil
}

// renewCopier keeps up with the stream's configuration.
func (s *stint) renewCopier() (err error) {
	own := s.streams.StreamByID(s.lead.Stream)
	if own == nil {
		return errInterrupted
	}
	if s.copier == nil || s.copier.config != &own.Config {
		s.copier, err = newCopier(&own.Config, s.reach(own), &s.source, s.origin.ID)
	}
	return err
}

func (s *stint) ingest(ctx context.Context, copies []proto.Copy, last *proto.Delivery) error {
	in := &proto.Ingest{Source: s.key, Origin: s.origin.ID, Lag: last.Pending, Copies: copies}
	if !s.replaced() {
		in.After = s.state.Seq
	}
	switch _, err := s.into.Execute(ctx, proto.Command{Ingest: in}); proto.CodeOf(err) {
	case "":
	case proto.CodeConflict, proto.CodeUnavailable, proto.CodeOutcomeUnknown, proto.CodeStreamNotFound:
		return errInterrupted
	default:
		return err
	}
	s.state.Origin, s.state.Seq, s.retry = s.origin.ID, last.Seq, 0
	if s.holds() {
		// If this is lost, the next one settles it, or the next put.
		s.from.Ack(ctx, proto.Ack{Consumer: s.consumer, Seq: last.Seq, ConsumerSeq: last.ConsumerSeq}, nil)
	}
	return nil
}
