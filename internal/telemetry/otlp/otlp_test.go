package otlp

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/flotillamq/flotilla/internal/config"
)

var settings = &config.OTLP{
	Endpoint: &url.URL{Scheme: "http", Host: "127.0.0.1"}, Interval: time.Minute, Timeout: time.Hour,
	Headers: map[string]config.Secret{"authorization": config.Secret("Bearer 0123456789")},
}

// stalled takes no spans until it is released.
type stalled struct {
	released chan struct{}
	taken    int
}

func (s *stalled) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	select {
	case <-s.released:
		s.taken += len(spans)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*stalled) Shutdown(context.Context) error { return nil }

func flood(t *testing.T) (*spanQueue, *stalled, *bytes.Buffer) {
	log, receiver := new(bytes.Buffer), &stalled{released: make(chan struct{})}
	otel.SetErrorHandler(newComplaints(settings, zerolog.New(log)))
	q := newSpanQueue(receiver, settings)
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(q)).Tracer("")
	for range maxWaitingSpans + 100 {
		_, span := tracer.Start(t.Context(), "")
		span.End()
	}
	return q, receiver, log
}

func TestASlowReceiverLosesWhatDoesNotFitAndTheLogSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, receiver, log := flood(t)
		close(receiver.released)
		q.close(closeGrace)
		if receiver.taken != maxWaitingSpans || !strings.Contains(log.String(), "100 spans were dropped") {
			t.Errorf("%d spans arrived, and the log has %s", receiver.taken, log)
		}
	})
}

func TestASilentReceiverDelaysOnlyTheEndAndOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		q, _, _ := flood(t)
		q.close(closeGrace)
		if took := time.Since(began); took != closeGrace {
			t.Errorf("it took %v", took)
		}
	})
}

func TestComplaintsAreRareAndHoldNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		c := newComplaints(settings, zerolog.New(&log))
		for range 61 {
			c.Handle(errors.New("token 0123456789 is unknown"))
			time.Sleep(time.Second)
		}
		if text := log.String(); strings.Count(text, "token [secret] is unknown") != 2 || !strings.Contains(text, `"failures":60`) {
			t.Errorf("the log has %s", text)
		}
	})
}

func TestASeriesThatComesTwiceCostsNoOther(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "twice"}))
	twice := func(context.Context) prometheus.Gatherer { return prometheus.Gatherers{registry, registry} }
	if scopes, err := producer(twice).Produce(t.Context()); err != nil || len(scopes) != 1 || len(scopes[0].Metrics) != 1 {
		t.Errorf("got %+v, %v", scopes, err)
	}
}
