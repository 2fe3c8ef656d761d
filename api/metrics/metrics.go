// Package metrics shows the gateway's readings to Prometheus.
//
// Invariants:
//   - A reading asks no other node, and waits a second at most for a disk. So a node
//     without a quorum, or with a stalled disk, still says so.
//   - Clients cannot make the series grow without bound.
//   - One who may not monitor the cluster sees only the streams of their own tenant.
//
// It is not for import outside Flotilla, and may change in any release.
package metrics

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/flotillamq/flotilla/api/metrics/names"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/proto"
)

// Source is a node's gateway.
type Source interface {
	Vitals() proto.Vitals
	Traffic() map[proto.Door]traffic.Reading
	Led(ctx context.Context) []proto.LedStream
}

// Reader is the session of one who scrapes.
type Reader interface {
	Identity() proto.Identity
	May(action proto.Action) bool
}

// Config is what a Node reads.
type Config struct {
	Source  Source
	Version string
	// Syncs comes from NewSyncs.
	Syncs prometheus.Histogram
	// Expiries says when each listener's certificate expires.
	Expiries func() map[string]time.Time
}

// Node has the metrics of one.
type Node struct {
	config  Config
	process *prometheus.Registry
}

// NewSyncs returns the histogram for the syncs of the write-ahead log, which opens before the gateway.
func NewSyncs() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: names.FsyncDuration.Name, Help: names.FsyncDuration.Help, Buckets: latencyBounds})
}

// New adds the usual metrics of Go and of the process.
func New(config Config) *Node {
	n := &Node{config: config, process: prometheus.NewRegistry()}
	n.process.MustRegister(config.Syncs, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return n
}

// Read takes one reading of what the reader may see.
func (n *Node) Read(ctx context.Context, reader Reader) prometheus.Gatherer {
	var s samples
	now, led := prometheus.NewRegistry(), slices.Clone(n.config.Source.Led(ctx))
	sources := prometheus.Gatherers{now}
	if reader.May(rules.Monitor) {
		vitals := n.config.Source.Vitals()
		s.addNode(&vitals, n.config.Version, n.config.Expiries())
		s.addRaft(&vitals)
		s.addTraffic(n.config.Source.Traffic(), vitals.HeldBack)
		sources = append(sources, n.process)
	} else {
		own := reader.Identity().Tenant
		led = slices.DeleteFunc(led, func(stream proto.LedStream) bool { return stream.Tenant != own })
	}
	s.addStreams(led)
	s.addConsumers(led)
	now.MustRegister(s)
	return sources
}
