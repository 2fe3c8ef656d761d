package node

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotillamq/flotilla/api/metrics"
	queuemetrics "github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/internal/release"
)

func (s *servers) startMetrics(e *engine) {
	s.queueMetrics = queuemetrics.New(e.gateway.HasAccountID)
	s.nodeMetrics = metrics.New(metrics.Config{Source: e.gateway, Version: release.Version, Syncs: e.syncs, Expiries: s.expiries})
}

// readMetrics takes one reading of all that the reader may see.
func (s *servers) readMetrics(ctx context.Context, reader queuemetrics.Reader) prometheus.Gatherer {
	return prometheus.Gatherers{s.nodeMetrics.Read(ctx, reader), s.queueMetrics.Read(ctx, reader)}
}
