// Package metrics counts one node's queue traffic, under MelonMQ's names.
//
// Invariants:
//   - Recording never waits for another node, and allocates only for a new series.
//   - Clients cannot make a tenant's series grow without bound. Those of a queue, an
//     exchange or a tenant that is gone are dropped at the next reading.
//   - Nothing that one tenant does shows in the series of another.
//
// It is not for import outside Flotilla, and may change in any release.
package metrics

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotillamq/flotilla/proto"
)

// Source is the door that a message went through.
type Source string

// The sources.
const (
	TCP       Source = "tcp"
	TCPStream Source = "tcp-stream" // TCP, for a stream queue
	HTTP      Source = "http"
)

// otherName, which no queue or exchange can be called, is shared by those beyond a tenant's bound.
const otherName = "(other)"

const publish, consume = "publish", "consume"

// Metrics are one tenant's. They are safe for concurrent use.
type Metrics struct {
	tenant   string
	registry *prometheus.Registry

	published, consumed, errors, replications *prometheus.CounterVec
	durations, sizes                          *prometheus.HistogramVec

	// These are totals, which outlast the series.
	publishes, consumes      timing
	opened, closed, failures atomic.Uint64

	mu     sync.RWMutex
	names  map[string]struct{}
	series map[seriesKey]*series
}

type timing struct{ count, nanoseconds atomic.Uint64 }

type seriesKey struct {
	operation, name string
	source          Source
	redelivered     bool
}

// series spares each message the hashing of its labels. Only a publish has a size.
type series struct {
	count      prometheus.Counter
	took, size prometheus.Observer
}

// newMetrics returns them at zero. The function counts the publishes that no queue was bound for.
func newMetrics(tenant string, unroutable func() uint64) *Metrics {
	m := &Metrics{tenant: tenant, registry: prometheus.NewRegistry(), names: map[string]struct{}{}, series: map[seriesKey]*series{}}
	m.register(unroutable)
	return m
}

// Published records a publish and its outcome. The leader is that of the queue that it names, if
// it names one. Took runs from its arrival to its receipt.
func (m *Metrics) Published(source Source, message *proto.QueueMessage, leader string, receipt proto.QueueReceipt, took time.Duration) {
	name := message.Exchange
	if name == "" {
		name = message.Queue
		m.replicated(leader, receipt.Err)
	}
	if receipt.Err != nil {
		m.Failed(publish, string(receipt.Err.Code), name)
		return
	}
	s := m.seriesOf(seriesKey{operation: publish, name: name, source: source})
	s.size.Observe(float64(len(message.Body)))
	s.record(&m.publishes, took)
}

// replicated counts a publish that a queue's leader was to commit. A refusal is none.
func (m *Metrics) replicated(leader string, err *proto.Error) {
	status := "success"
	if err != nil {
		if status = "failure"; err.Code != proto.CodeUnavailable && err.Code != proto.CodeOutcomeUnknown {
			return
		}
	}
	m.replications.WithLabelValues(publish, leader, status).Inc()
}

// Consumed records a delivery. Took is the door's time over it.
func (m *Metrics) Consumed(source Source, queue string, redelivered bool, took time.Duration) {
	m.seriesOf(seriesKey{consume, queue, source, redelivered}).record(&m.consumes, took)
}

// Failed records an error reply that Published has not. The operation and the code must
// come from fixed sets. The queue may be empty, or anything that a client sent.
func (m *Metrics) Failed(operation, code, queue string) {
	m.failures.Add(1)
	m.mu.RLock()
	defer m.mu.RUnlock()
	if _, known := m.names[queue]; !known {
		queue = ""
	}
	m.errors.WithLabelValues(operation, code, queue).Inc()
}

// Connected records a TCP connection that has become the tenant's.
func (m *Metrics) Connected() { m.opened.Add(1) }

// Disconnected records the end of that.
func (m *Metrics) Disconnected() { m.closed.Add(1) }

// Connections returns how many are open.
func (m *Metrics) Connections() uint64 {
	closed := m.closed.Load() // first, so that the difference is never negative
	return m.opened.Load() - closed
}

func (s *series) record(total *timing, took time.Duration) {
	s.count.Inc()
	s.took.Observe(milliseconds(took))
	total.count.Add(1)
	total.nanoseconds.Add(uint64(max(took, 0)))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (m *Metrics) seriesOf(key seriesKey) *series {
	m.mu.RLock()
	s := m.series[key]
	m.mu.RUnlock()
	if s != nil {
		return s
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.names[key.name]; !known {
		if len(m.names) < boundsOf(m.tenant).names && proto.CheckQueueName("queue", key.name) == nil {
			m.names[key.name] = struct{}{}
		} else {
			key.name = otherName
		}
	}
	if m.series[key] == nil {
		m.series[key] = m.newSeries(key)
	}
	return m.series[key]
}

func (m *Metrics) newSeries(key seriesKey) *series {
	source := string(key.source)
	if key.operation == consume {
		redelivered := strconv.FormatBool(key.redelivered)
		return &series{
			count: m.consumed.WithLabelValues(key.name, source, redelivered),
			took:  m.durations.WithLabelValues(consume, key.name, source, "", redelivered),
		}
	}
	// A message counts once, at the node that its client reached, and never as a replica's copy.
	const replicated = "false"
	return &series{
		count: m.published.WithLabelValues(key.name, source, replicated),
		took:  m.durations.WithLabelValues(publish, key.name, source, replicated, ""),
		size:  m.sizes.WithLabelValues(key.name, source, replicated),
	}
}
