package natsimport

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// NATS gives one message for each request, so a walk reads several lanes at once.
	// With a reply on its way in each, they must stay well short of the 64 MiB at which
	// it drops a client as slow.
	maxLanes      = 32
	inFlightBytes = 24 << 20
	// headroom is how many times larger than the ones before it a message is expected to be, at most.
	headroom = 4
	// A lane ends early at either of these.
	laneMessages = 256
	laneBytes    = 1 << 20
	firstWidth   = 16
	// maxWindow bounds the sequences that a walk backwards holds at a time.
	maxWindow = 1 << 14
)

// original is what a walk knows of a stream before it reads it.
type original struct {
	name string
	// maxSize is its limit on one message, or zero.
	maxSize, meanSize uint64
}

// laneCount returns how many replies may be on their way, after a run of messages.
// The limits alone would allow few where they are generous, however small the messages.
func (s original) laneCount(maxPayload uint64, run []proto.Stored) int {
	usual := s.meanSize
	for i := range run {
		usual = max(usual, uint64(run[i].Message.Size()))
	}
	size := min(maxPayload, cmp.Or(s.maxSize, maxPayload), headroom*usual)
	return int(min(max(inFlightBytes/max(size, 1), 1), maxLanes))
}

// A lane is a range of sequences that is read in order.
type lane struct {
	proto.Span
	messages []proto.Stored
	bytes    int
	// next is where the lane's knowledge ends: past Last, unless it filled up.
	next uint64
}

func (l *lane) read(ctx context.Context, o *Origin, stream string, end uint64) error {
	for l.next = l.First; l.next <= l.Last && len(l.messages) < laneMessages && l.bytes < laneBytes; {
		m, err := o.next(ctx, stream, l.next)
		switch {
		case err != nil:
			return err
		case m == nil:
			l.next = end + 1
		case m.Seq > l.Last:
			l.next = m.Seq
		default:
			l.messages, l.bytes, l.next = append(l.messages, *m), l.bytes+m.Message.Size(), m.Seq+1
		}
	}
	return nil
}

// walk passes on the messages of a span, in order, a run at a time. The width of its
// lanes follows what they find, so that gaps cost little and large messages stay bounded.
func (o *Origin) walk(ctx context.Context, stream original, span proto.Span, visit func([]proto.Stored) error) error {
	maxPayload := uint64(o.conn.MaxPayload())
	count := stream.laneCount(maxPayload, nil)
	for width := uint64(firstWidth); span.First <= span.Last; {
		lanes := cut(span, width, count)
		reading, ctx := errgroup.WithContext(ctx)
		for _, l := range lanes {
			reading.Go(func() error { return l.read(ctx, o, stream.name, span.Last) })
		}
		if err := reading.Wait(); err != nil {
			return err
		}
		var run []proto.Stored
		run, span.First = join(lanes)
		width, count = nextWidth(lanes, width), stream.laneCount(maxPayload, run)
		if len(run) == 0 {
			continue
		}
		if err := visit(run); err != nil {
			return err
		}
	}
	return nil
}

// cut returns the lanes that start a span.
func cut(span proto.Span, width uint64, most int) (lanes []*lane) {
	for first := span.First; first <= span.Last && len(lanes) < most; {
		last := first + min(width-1, span.Last-first)
		lanes, first = append(lanes, &lane{Span: proto.Span{First: first, Last: last}}), last+1
	}
	return lanes
}

// join returns the messages up to the first stretch that was left unread, and its start.
func join(lanes []*lane) (run []proto.Stored, next uint64) {
	for _, l := range lanes {
		if run, next = append(run, l.messages...), l.next; next <= l.Last {
			break
		}
	}
	return run, next
}

func nextWidth(lanes []*lane, width uint64) uint64 {
	roomy := true
	for _, l := range lanes {
		if l.next <= l.Last {
			return max((l.next-l.First)/2, 1)
		}
		roomy = roomy && len(l.messages) < laneMessages/4 && l.bytes < laneBytes/4
	}
	if roomy && proto.Plausible(2*width, 0) {
		return 2 * width
	}
	return width
}

// walkBack passes on a span's messages without their bodies, the newest first, until
// visit returns false.
func (o *Origin) walkBack(ctx context.Context, stream original, span proto.Span, visit func(*proto.Stored) bool) error {
	span.First = max(span.First, 1)
	for width := uint64(laneMessages); span.First <= span.Last; {
		var found []proto.Stored
		window := proto.Span{First: span.Last - min(width-1, span.Last-span.First), Last: span.Last}
		err := o.walk(ctx, stream, window, func(run []proto.Stored) error {
			for _, m := range run {
				m.Message.Body = nil
				found = append(found, m)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for i := range slices.Backward(found) {
			if !visit(&found[i]) {
				return nil
			}
		}
		span.Last, width = window.First-1, min(2*width, maxWindow)
	}
	return nil
}

// gaps passes on the sequences that a stream lacks between its first and its last. NATS
// lists them only all at once, so where they are many, the stream is read again.
func (o *Origin) gaps(ctx context.Context, seen *snapshot, visit func([]proto.Span) error) error {
	if seen.State.NumDeleted > o.mostListed {
		return o.walkGaps(ctx, seen.original(), proto.Span{First: seen.State.FirstSeq, Last: seen.State.LastSeq}, visit)
	}
	info, err := o.streamInfo(ctx, seen.name, true)
	if err != nil {
		return err
	}
	var gaps []proto.Span
	if first := info.State.FirstSeq; first > 1 {
		gaps = append(gaps, proto.Span{First: 1, Last: first - 1})
	}
	for _, seq := range info.State.Deleted {
		if last := len(gaps) - 1; last >= 0 && gaps[last].Last+1 == seq {
			gaps[last].Last = seq
		} else {
			gaps = append(gaps, proto.Span{First: seq, Last: seq})
		}
	}
	return visit(gaps)
}

func (o *Origin) walkGaps(ctx context.Context, stream original, span proto.Span, visit func([]proto.Span) error) error {
	next := span.First
	err := o.walk(ctx, stream, span, func(run []proto.Stored) error {
		var gaps []proto.Span
		for _, m := range run {
			if m.Seq > next {
				gaps = append(gaps, proto.Span{First: next, Last: m.Seq - 1})
			}
			next = m.Seq + 1
		}
		return visit(gaps)
	})
	if err != nil || next > span.Last {
		return err
	}
	return visit([]proto.Span{{First: next, Last: span.Last}})
}
