package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotillamq/flotilla/proto"
)

// Names and labels are permanent: dashboards and alerts rely on them.
var (
	groupLag = prometheus.NewDesc("melonmq_stream_group_partition_lag",
		"Entries of a partition after a group's committed position.", []string{"queue", "group", "partition"}, nil)
	worstLag = prometheus.NewDesc("melonmq_stream_partition_lag_max",
		"The greatest lag of any group in a partition.", []string{"queue", "partition"}, nil)
)

// labelled gives what is registered the label of a tenant. The default one has none, as in MelonMQ.
func labelled(registry prometheus.Registerer, tenant string) prometheus.Registerer {
	if tenant == proto.DefaultTenant {
		return registry
	}
	return prometheus.WrapRegistererWith(prometheus.Labels{"tenant": tenant}, registry)
}

func (m *Metrics) register(unroutable func() uint64) {
	m.published = m.counters("melonmq_messages_published_total", "Publishes that this node confirmed, by queue or exchange.", "queue", "source", "replicated")
	m.consumed = m.counters("melonmq_messages_consumed_total", "Deliveries to this node's clients.", "queue", "source", "redelivered")
	m.errors = m.counters("melonmq_errors_total", "Requests that this node answered with an error.", "operation", "error_type", "queue")
	m.replications = m.counters("melonmq_cluster_replication_total",
		"Publishes that this node gave to a queue's leader, by whether a majority confirmed them.", "operation", "target_node", "status")
	m.durations = m.histograms("melonmq_operation_duration_ms", "How long this node took over a publish or a delivery.",
		[]float64{0.25, 1, 2.5, 5, 10, 25, 50, 100, 250, 1000, 5000}, "operation", "queue", "source", "replicated", "redelivered")
	m.sizes = m.histograms("melonmq_message_size_bytes", "The bodies of confirmed publishes.",
		prometheus.ExponentialBuckets(64, 4, 8), "queue", "source", "replicated")

	tcp := prometheus.Labels{"transport": string(TCP)}
	m.total("melonmq_connections_opened_total", "Connections to the queue listener.", tcp, m.opened.Load)
	m.total("melonmq_connections_closed_total", "Connections to the queue listener that have ended.", tcp, m.closed.Load)
	m.total("flotilla_queue_unroutable_total", "Publishes to an exchange that reached no queue.", nil, unroutable)
}

func (m *Metrics) counters(name, help string, labels ...string) *prometheus.CounterVec {
	family := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	labelled(m.registry, m.tenant).MustRegister(family)
	return family
}

func (m *Metrics) histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	family := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	labelled(m.registry, m.tenant).MustRegister(family)
	return family
}

func (m *Metrics) total(name, help string, labels prometheus.Labels, read func() uint64) {
	options := prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}
	labelled(m.registry, m.tenant).MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(read()) }))
}
