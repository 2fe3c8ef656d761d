// Package tracing adds a node's spans to the traces that messages carry: one for a
// publish, and one for each delivery. Both are children of the publisher's span, since
// a stored message stays as its publisher wrote it.
//
// Invariants:
//   - A message that is not traced costs no allocation.
//   - Whether one is traced depends on its traceparent alone, so nodes agree.
//   - A span holds no body, and a bounded amount of a client's text.
//   - No span is open while a message waits, and nothing here blocks.
//
// It is not for import outside Flotilla, and may change in any release.
package tracing

import (
	"context"
	"encoding/binary"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// The names are permanent, so they are not taken from a version of the semantic conventions.
const (
	keySystem        attribute.Key = "messaging.system"
	keyOperation     attribute.Key = "messaging.operation.name"
	keyOperationType attribute.Key = "messaging.operation.type"
	keyDestination   attribute.Key = "messaging.destination.name"
	keyPartition     attribute.Key = "messaging.destination.partition.id"
	keyGroup         attribute.Key = "messaging.consumer.group.name"
	keyID            attribute.Key = "messaging.message.id"
	keyBodySize      attribute.Key = "messaging.message.body.size"
	keyError         attribute.Key = "error.type"
	keyTenant        attribute.Key = "flotilla.tenant"
	keyProtocol      attribute.Key = "flotilla.protocol"
	keySubject       attribute.Key = "flotilla.subject"
	keySequence      attribute.Key = "flotilla.sequence"
	keyDuplicate     attribute.Key = "flotilla.duplicate"
	keyDeliveries    attribute.Key = "flotilla.deliveries"
)

const maxTextBytes = 256

// Tracer makes a node's spans. A nil one makes none.
type Tracer struct {
	spans trace.Tracer
	// bound is above the low 63 bits of the ids that are traced, as in OpenTelemetry's
	// TraceIDRatioBased. The SDK's own sampler is asked only after it has allocated.
	bound uint64
}

// New returns a Tracer that joins a share, from 0 to 1, of the traces that publishers have sampled.
func New(spans trace.Tracer, share float64) *Tracer {
	return &Tracer{spans: spans, bound: uint64(share * (1 << 63))}
}

// Scope traces one tenant's traffic at one door.
type Scope struct {
	tracer *Tracer
	tenant string
	door   proto.Door
}

// At returns the Scope of a tenant at a door.
func (t *Tracer) At(tenant string, door proto.Door) Scope { return Scope{t, tenant, door} }

func samples[T string | []byte](t *Tracer, traceparent T) bool {
	// The sampled flag is the lowest bit of this digit. Most messages need no more parsing than that.
	const flagDigit, oddDigits = 54, "13579bdf"
	if len(traceparent) <= flagDigit || strings.IndexByte(oddDigits, traceparent[flagDigit]) < 0 {
		return false
	}
	p, valid := proto.ParseTraceParent(traceparent)
	return valid && binary.BigEndian.Uint64(p.TraceID[8:])>>1 < t.bound
}

func (s Scope) traces(c proto.TraceContext) bool {
	return s.tracer != nil && samples(s.tracer, c.Parent)
}

func (s Scope) tracesHeader(block []byte) bool {
	return s.tracer != nil && len(block) > 0 && samples(s.tracer, natswire.TraceParent(block))
}

type operation struct {
	name, category string
	kind           trace.SpanKind
}

var (
	publish = &operation{"publish", "send", trace.SpanKindProducer}
	deliver = &operation{"deliver", "receive", trace.SpanKindConsumer}
)

// event is what a span will say. What is zero is left out.
type event struct {
	*operation
	parent proto.TraceContext
	began  time.Time // zero for now

	destination, partition, group, subject, id string
	bodySize                                   int
	sequence, deliveries                       uint64
	duplicate                                  bool
	failure                                    proto.Code
}

// record makes a span that ends now.
func (s Scope) record(e *event) {
	destination := clip(e.destination)
	attributes := append(make([]attribute.KeyValue, 0, 12),
		keySystem.String("flotilla"), keyOperation.String(e.name), keyOperationType.String(e.category), keyDestination.String(destination),
		keyBodySize.Int(e.bodySize), keyTenant.String(s.tenant), keyProtocol.String(string(s.door)),
	)
	for _, a := range [...]attribute.KeyValue{
		keyPartition.String(e.partition), keyGroup.String(clip(e.group)), keySubject.String(clip(e.subject)), keyID.String(clip(e.id)), keyError.String(string(e.failure)),
	} {
		if a.Value.AsString() != "" {
			attributes = append(attributes, a)
		}
	}
	for _, a := range [...]attribute.KeyValue{keySequence.Int64(int64(e.sequence)), keyDeliveries.Int64(int64(e.deliveries))} {
		if a.Value.AsInt64() != 0 {
			attributes = append(attributes, a)
		}
	}
	if e.duplicate {
		attributes = append(attributes, keyDuplicate.Bool(true))
	}
	_, span := s.tracer.spans.Start(within(e.parent), e.name+" "+destination,
		trace.WithSpanKind(e.kind), trace.WithTimestamp(e.began), trace.WithAttributes(attributes...))
	if e.failure != "" {
		span.SetStatus(codes.Error, string(e.failure)) // the error's message may quote a client
	}
	span.End()
}

func within(c proto.TraceContext) context.Context {
	p, _ := proto.ParseTraceParent(c.Parent)
	state, _ := trace.ParseTraceState(c.State) // empty if it is malformed
	return trace.ContextWithRemoteSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: p.TraceID, SpanID: p.SpanID, TraceFlags: trace.TraceFlags(p.Flags), TraceState: state,
	}))
}

// clip copies what it cuts, so that a waiting span does not hold on to the rest. One string
// that is not UTF-8 would fail the encoding of a whole batch, with other tenants' spans.
func clip(text string) string {
	if len(text) > maxTextBytes {
		text = strings.Clone(text[:maxTextBytes])
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
