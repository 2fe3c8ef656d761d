package observe

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	metricpb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	protobuf "google.golang.org/protobuf/proto"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

const receiverKey = "the receiver's key"

// receiver takes OTLP over both protocols, with and without TLS, from those that send its key.
type receiver struct {
	t             *testing.T
	plain, secure string // URLs
	authority     *harness.Authority
	grpc          *grpc.Server

	mu      sync.Mutex
	spans   []receivedSpan
	metrics map[string]*metricpb.Metric // the latest, by node and name
}

type receivedSpan struct {
	*tracepb.Span
	// facts has its attributes, those of its resource, and the "transport" that it came by.
	facts map[string]string
}

func startReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, authority: harness.NewAuthority(t), grpc: grpc.NewServer(), metrics: map[string]*metricpb.Metric{}}
	traceservice.RegisterTraceServiceServer(r.grpc, traceService{receiver: r})
	metricservice.RegisterMetricsServiceServer(r.grpc, metricService{receiver: r})

	plain, secure := httptest.NewUnstartedServer(r), httptest.NewUnstartedServer(r)
	plain.Config.Protocols = new(http.Protocols)
	plain.Config.Protocols.SetHTTP1(true)
	plain.Config.Protocols.SetUnencryptedHTTP2(true)
	plain.Start()
	t.Cleanup(plain.Close)
	secure.EnableHTTP2, secure.TLS = true, &tls.Config{Certificates: []tls.Certificate{r.authority.Issue("receiver").Certificate}}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	r.plain, r.secure = plain.URL, secure.URL
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if key := request.Header.Get("X-Key"); key != receiverKey {
		r.t.Errorf("%s came with the key %q", request.URL, key)
	}
	if strings.HasPrefix(request.Header.Get("Content-Type"), "application/grpc") {
		r.grpc.ServeHTTP(w, request)
		return
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the node has stopped
	}
	switch path := request.URL.Path; path {
	case "/otlp/v1/traces":
		var spans traceservice.ExportTraceServiceRequest
		err = protobuf.Unmarshal(body, &spans)
		r.addSpans(&spans, "http")
	case "/otlp/v1/metrics":
		var metrics metricservice.ExportMetricsServiceRequest
		err = protobuf.Unmarshal(body, &metrics)
		r.addMetrics(&metrics)
	case "/moved/v1/metrics":
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	case "/silent/v1/traces", "/silent/v1/metrics":
		<-request.Context().Done()
	default:
		err = fmt.Errorf("a request for %s", path)
	}
	if err != nil {
		r.t.Error(err)
	}
}

type traceService struct {
	traceservice.UnimplementedTraceServiceServer
	*receiver
}

func (s traceService) Export(_ context.Context, spans *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	s.addSpans(spans, "grpc")
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricService struct {
	metricservice.UnimplementedMetricsServiceServer
	*receiver
}

func (s metricService) Export(_ context.Context, metrics *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	s.addMetrics(metrics)
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

func (r *receiver) addSpans(request *traceservice.ExportTraceServiceRequest, transport string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, node := range request.ResourceSpans {
		for _, scope := range node.ScopeSpans {
			for _, span := range scope.Spans {
				facts := factsOf(slices.Concat(node.Resource.Attributes, span.Attributes))
				facts["transport"] = transport
				if took := time.Duration(span.EndTimeUnixNano - span.StartTimeUnixNano); took < 0 || took > time.Hour {
					r.t.Errorf("a span took %v: %v", took, span)
				}
				r.spans = append(r.spans, receivedSpan{span, facts})
			}
		}
	}
}

func (r *receiver) addMetrics(request *metricservice.ExportMetricsServiceRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, node := range request.ResourceMetrics {
		for _, scope := range node.ScopeMetrics {
			for _, metric := range scope.Metrics {
				r.metrics[factsOf(node.Resource.Attributes)["service.instance.id"]+" "+metric.Name] = metric
			}
		}
	}
}

func factsOf(attributes []*common.KeyValue) map[string]string {
	facts := map[string]string{}
	for _, a := range attributes {
		if facts[a.Key] = a.Value.GetStringValue(); facts[a.Key] == "" {
			facts[a.Key] = strconv.FormatInt(a.Value.GetIntValue(), 10)
		}
	}
	return facts
}

// metric returns nil for one that has not come.
func (r *receiver) metric(n *harness.Node, name string) *metricpb.Metric {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.metrics[n.Name+" "+name]
}

// children returns the spans whose parent is that of a trace context.
func (r *receiver) children(of proto.TraceContext) []receivedSpan {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s receivedSpan) bool {
		return !strings.Contains(of.Parent, hex.EncodeToString(s.TraceId)+"-"+hex.EncodeToString(s.ParentSpanId))
	})
}

// awaitSpan waits for a child that has succeeded, with that name and these facts, each as key=value.
func (r *receiver) awaitSpan(t *testing.T, of proto.TraceContext, name string, facts ...string) {
	t.Helper()
	harness.Await(t, fmt.Sprint("the span ", name, facts), func() error {
		spans := r.children(of)
		for _, s := range spans {
			differs := func(fact string) bool { key, value, _ := strings.Cut(fact, "="); return s.facts[key] != value }
			if s.Name == name && s.TraceState == of.State && s.Status.GetCode() == tracepb.Status_STATUS_CODE_UNSET && !slices.ContainsFunc(facts, differs) {
				return nil
			}
		}
		return fmt.Errorf("the trace has %v", spans)
	})
}
