package remote

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
)

// Loader sends the parts of an archive through a stream's log, in order and
// several at a time. After an error, the stream may lack any of them.
type Loader struct {
	stream *Stream
	sent   []sentPart // oldest first
}

type sentPart struct {
	batch *batch
	over  <-chan struct{}
}

// Loader is for a stream that is being restored.
func (s *Stream) Loader() *Loader { return &Loader{stream: s} }

// Load keeps part. Its error may be that of an earlier one.
func (l *Loader) Load(ctx context.Context, part *proto.Part) error {
	if err := l.await(ctx, maxSentBatches-1); err != nil {
		return err
	}
	command := &proto.Command{Restore: part}
	return l.stream.forwarder.add(ctx, len(proto.Encode(command)), func(b *batch) {
		b.Command = command
		l.sent = append(l.sent, sentPart{b, b.watch()})
	}).Err()
}

// Flush returns nil once every part has been applied.
func (l *Loader) Flush(ctx context.Context) error { return l.await(ctx, 0) }

// await waits until at most so many parts are unanswered.
func (l *Loader) await(ctx context.Context, most int) error {
	for ; len(l.sent) > most; l.sent = l.sent[1:] {
		oldest := l.sent[0]
		select {
		case <-oldest.over:
		case <-ctx.Done():
			return unknownOutcome(l.stream.silent())
		}
		if oldest.batch.err != nil {
			return oldest.batch.err
		}
		if err := oldest.batch.result.Err; err != nil {
			return err
		}
	}
	return nil
}
