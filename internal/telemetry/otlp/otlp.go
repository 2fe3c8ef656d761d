// Package otlp sends a node's metrics and spans to an OpenTelemetry receiver. It is apart
// from telemetry so that the engine does not link against gRPC.
//
// Invariants:
//   - Only the settings say where data goes: no OTEL_* variable does, and no redirect.
//   - A receiver that is dead or slow costs a bounded amount of memory, a line of the
//     log in a minute, and a second at shutdown. Nothing else waits for it.
//
// It is not for import outside Flotilla, and may change in any release.
package otlp

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/rs/zerolog"
	bridge "go.opentelemetry.io/contrib/bridges/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/flotillamq/flotilla/internal/config"
)

const (
	// closeGrace is how long the last spans may take.
	closeGrace = time.Second
	// maxBatchPoints keeps a request under the 4 MiB that gRPC servers take by default.
	maxBatchPoints = 2048
)

// Exporter is a process's link to its receiver.
type Exporter struct {
	settings *config.OTLP
	node     *resource.Resource
	clients  clients
	spans    *spanQueue
}

// Start needs an endpoint, but does not wait for it. It takes over OpenTelemetry's global
// logging, and unsets its variables.
func Start(c *config.Config, version string, logger zerolog.Logger) (*Exporter, error) {
	// The SDK reads dozens of them, and has no switch against that.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	otel.SetLogger(logr.Discard())
	otel.SetErrorHandler(newComplaints(&c.OTLP, logger))

	clients, err := newClients(&c.OTLP)
	if err != nil {
		return nil, err
	}
	return &Exporter{settings: &c.OTLP, node: describe(c, version), clients: clients, spans: newSpanQueue(clients.spans, &c.OTLP)}, nil
}

func describe(c *config.Config, version string) *resource.Resource {
	attributes := []attribute.KeyValue{
		attribute.String("service.name", "flotilla"), attribute.String("service.version", version),
		attribute.String("service.instance.id", c.Name), attribute.String("flotilla.cluster", c.ClusterName),
	}
	for name, value := range c.OTLP.Attributes { // the last of a name wins
		attributes = append(attributes, attribute.String(name, value))
	}
	return resource.NewSchemaless(attributes...)
}

// Tracer returns one that exports every span that it is asked for.
func (e *Exporter) Tracer() trace.Tracer {
	return sdktrace.NewTracerProvider(
		sdktrace.WithResource(e.node), sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSpanProcessor(e.spans),
	).Tracer("flotilla")
}

// RunMetrics exports a reading at each interval, until ctx ends. As with a scrape, there is no last one.
func (e *Exporter) RunMetrics(ctx context.Context, read func(context.Context) prometheus.Gatherer) {
	reader := sdkmetric.NewPeriodicReader(e.clients.metrics,
		sdkmetric.WithProducer(producer(read)), sdkmetric.WithMaxExportBatchSize(maxBatchPoints),
		sdkmetric.WithInterval(e.settings.Interval), sdkmetric.WithTimeout(e.settings.Timeout),
	)
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithResource(e.node), sdkmetric.WithReader(reader))
	<-ctx.Done()
	_ = provider.Shutdown(ctx) // it fails, since it may not wait
}

type producer func(context.Context) prometheus.Gatherer

func (read producer) Produce(ctx context.Context) ([]metricdata.ScopeMetrics, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// As in a scrape, a bad series costs only itself. The bridge would drop the whole reading, and
	// a tenant can make two series alike: a stream queue's group may have a consumer's name.
	families, _ := read(ctx).Gather()
	return bridge.NewMetricProducer(bridge.WithGatherer(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		return families, nil
	}))).Produce(ctx)
}

// Close follows RunMetrics. It sends the spans that are waiting, if that takes no more than a moment.
func (e *Exporter) Close() error {
	e.spans.close(closeGrace)
	return e.clients.close()
}
