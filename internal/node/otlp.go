package node

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/tracing"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/release"
	"github.com/flotillamq/flotilla/internal/telemetry/otlp"
	"github.com/flotillamq/flotilla/proto"
)

// startExport returns nil if there is no endpoint.
func startExport(c *config.Config, gateway *api.Service, opened *closers, logger zerolog.Logger) (*otlp.Exporter, error) {
	if c.OTLP.Endpoint == nil {
		return nil, nil
	}
	exporter, err := otlp.Start(c, release.Version, logger)
	if err != nil {
		return nil, fmt.Errorf("otlp_endpoint: %w", err)
	}
	opened.add(exporter.Close)
	if c.OTLP.Exports(config.OTLPTraces) {
		gateway.SetTracer(tracing.New(exporter.Tracer(), c.OTLP.SampleRatio))
	}
	return exporter, nil
}

// exportMetrics sends what an administrator's scrape would get, until ctx ends.
func (s *servers) exportMetrics(ctx context.Context, exporter *otlp.Exporter) {
	if s.config.OTLP.Exports(config.OTLPMetrics) {
		exporter.RunMetrics(ctx, func(ctx context.Context) prometheus.Gatherer {
			return s.readMetrics(ctx, s.gateway.Observer(proto.DefaultTenant))
		})
	}
}
