package otlp

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/flotillamq/flotilla/internal/config"
)

const (
	// maxWaitingSpans bounds bytes too, since the gateway bounds a span's.
	maxWaitingSpans = 8192
	maxSpanDelay    = time.Second
)

// spanQueue is the SDK's batching, which by itself drops spans without a word, and whose
// last export cannot be given up.
type spanQueue struct {
	sdktrace.SpanProcessor
	waiting, dropped atomic.Int64
	wanted           context.Context
	giveUp           context.CancelFunc
}

func newSpanQueue(client sdktrace.SpanExporter, o *config.OTLP) *spanQueue {
	q := new(spanQueue)
	q.wanted, q.giveUp = context.WithCancel(context.Background())
	q.SpanProcessor = sdktrace.NewBatchSpanProcessor(spanSender{client, q},
		sdktrace.WithMaxQueueSize(maxWaitingSpans), sdktrace.WithBatchTimeout(min(o.Interval, maxSpanDelay)), sdktrace.WithExportTimeout(o.Timeout))
	return q
}

func (q *spanQueue) OnEnd(span sdktrace.ReadOnlySpan) {
	if q.waiting.Add(1) > maxWaitingSpans {
		q.waiting.Add(-1)
		q.dropped.Add(1)
		return
	}
	q.SpanProcessor.OnEnd(span)
}

func (q *spanQueue) close(grace time.Duration) {
	defer q.giveUp()
	defer time.AfterFunc(grace, q.giveUp).Stop()
	_ = q.Shutdown(context.Background()) // a failed export has been reported
}

// spanSender is the far end of a spanQueue.
type spanSender struct {
	sdktrace.SpanExporter
	queue *spanQueue
}

func (s spanSender) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	q := s.queue
	defer q.waiting.Add(-int64(len(spans)))
	if err := q.wanted.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.wanted, cancel)()
	err := s.SpanExporter.ExportSpans(ctx, spans)
	if dropped := q.dropped.Swap(0); dropped > 0 && err == nil { // a failure says more
		otel.Handle(fmt.Errorf("%d spans were dropped, as they came faster than the receiver took them; lower otlp_sample_ratio", dropped))
	}
	return err
}
