package tracing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const (
	sampled    = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	notSampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"
)

func recording(share float64) (Scope, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	return New(sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)).Tracer(""), share).At("acme", proto.DoorNATS), spans
}

type drain struct{ proto.PullSink }

func (drain) Deliver(*proto.Parcel, func()) {}

// passage returns a function that publishes and delivers one stream's message, and one queue's.
func passage(s Scope, traceparent string) func() {
	trace := proto.TraceContext{Parent: traceparent}
	parcel := &proto.Parcel{Deliveries: []proto.Delivery{{Message: proto.Message{Subject: "a", Header: natswire.WithTraceContext(nil, trace)}}}}
	sink, sent, received := s.Pull("S", "c", drain{}), &proto.QueueMessage{Trace: trace}, &proto.QueueDelivery{Trace: trace}
	return func() {
		s.Publish("S", &parcel.Deliveries[0].Message, func(proto.Receipt) {})(proto.Receipt{})
		sink.Deliver(parcel, nil)
		s.Send(sent, func(proto.QueueReceipt) {})(proto.QueueReceipt{})
		s.Received("q", received)
	}
}

var untraced = []struct {
	name, traceparent string
	tracer            *Tracer // without spans, so that making one would panic
}{
	{"off", sampled, nil},
	{"no traceparent", "", New(nil, 1)},
	{"malformed", strings.ToUpper(sampled), New(nil, 1)},
	{"not sampled", notSampled, New(nil, 1)},
	{"outside the share", sampled, New(nil, 0.5)},
}

func TestAMessageThatIsNotTracedAllocatesNothing(t *testing.T) {
	for _, c := range untraced {
		if n := testing.AllocsPerRun(100, passage(c.tracer.At("acme", proto.DoorNATS), c.traceparent)); n != 0 {
			t.Errorf("%s: %v allocations", c.name, n)
		}
	}
}

// BenchmarkTwoPublishesAndDeliveries leaves out the export.
func BenchmarkTwoPublishesAndDeliveries(b *testing.B) {
	run := func(name, traceparent string, tracer *Tracer) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for pass := passage(tracer.At("acme", proto.DoorNATS), traceparent); b.Loop(); {
				pass()
			}
		})
	}
	for _, c := range untraced {
		run(c.name, c.traceparent, c.tracer)
	}
	run("traced", sampled, New(sdk.NewTracerProvider().Tracer(""), 1))
}

func TestTheShareIsThatOfOpenTelemetrysSampler(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, share := range []float64{0, 0.1, 0.5, 1} {
		for range 200 {
			traceparent := fmt.Sprintf("00-%016x%016x-b7ad6b7169203331-01", random.Uint64(), random.Uint64())
			p, _ := proto.ParseTraceParent(traceparent)
			want := sdk.TraceIDRatioBased(share).ShouldSample(sdk.SamplingParameters{ParentContext: t.Context(), TraceID: p.TraceID})
			if got := samples(New(nil, share), traceparent); got != (want.Decision == sdk.RecordAndSample) {
				t.Fatalf("a share of %v samples %s: %v", share, traceparent, got)
			}
		}
	}
}

func TestEachMessageOfARunHasItsOwnSequence(t *testing.T) {
	s, spans := recording(1)
	traced := proto.Publish{Message: proto.Message{Header: natswire.WithTraceContext(nil, proto.TraceContext{Parent: sampled})}}
	s.PublishAll("S", []proto.Publish{traced, {}, {}}, func(proto.Receipt) {})(proto.Receipt{Seq: 7})
	if ended := spans.Ended(); len(ended) != 1 || !slices.Contains(ended[0].Attributes(), keySequence.Int(5)) {
		t.Errorf("got %+v", ended)
	}
}

func TestARefusalsSpanHasItsCodeAndLittleOfTheClientsText(t *testing.T) {
	s, spans := recording(1)
	text := "\xff" + strings.Repeat("é", 5000)
	m := &proto.QueueMessage{Exchange: text, RoutingKey: text, ID: text, Trace: proto.TraceContext{Parent: sampled, State: "not a list"}}
	s.Forward(m, func(error) {})(proto.Errorf(proto.CodeBadRequest, "%s", text))

	span := spans.Ended()[0]
	if want := (sdk.Status{Code: codes.Error, Description: "bad_request"}); span.Status() != want || span.Parent().SpanID().String() != "b7ad6b7169203331" {
		t.Errorf("status %v under %v", span.Status(), span.Parent())
	}
	for _, a := range append(span.Attributes(), attribute.String("name", span.Name())) {
		if value := a.Value.AsString(); len(value) > 2*maxTextBytes || !utf8.ValidString(value) {
			t.Errorf("%s is %.40q, of %d bytes", a.Key, value, len(value))
		}
	}
}
