package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotillamq/flotilla/api/metrics/names"
	"github.com/flotillamq/flotilla/proto"
)

// labelled gives what is registered the label of a tenant. The default one has none, as in MelonMQ.
func labelled(registry prometheus.Registerer, tenant string) prometheus.Registerer {
	if tenant == proto.DefaultTenant {
		return registry
	}
	return prometheus.WrapRegistererWith(prometheus.Labels{"tenant": tenant}, registry)
}

func (m *Metrics) register(unroutable func() uint64) {
	m.published, m.consumed = m.counters(names.QueuePublished), m.counters(names.QueueConsumed)
	m.errors, m.replications = m.counters(names.QueueErrors), m.counters(names.QueueReplications)
	m.durations = m.histograms(names.QueueDuration, []float64{0.25, 1, 2.5, 5, 10, 25, 50, 100, 250, 1000, 5000})
	m.sizes = m.histograms(names.QueueMessageSize, prometheus.ExponentialBuckets(64, 4, 8))

	tcp := prometheus.Labels{"transport": string(TCP)}
	m.total(names.QueueOpened, tcp, m.opened.Load)
	m.total(names.QueueClosed, tcp, m.closed.Load)
	m.total(names.QueueUnroutable, nil, unroutable)
}

func (m *Metrics) counters(f *names.Family) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: f.Name, Help: f.Help}, f.Labels)
	labelled(m.registry, m.tenant).MustRegister(vector)
	return vector
}

func (m *Metrics) histograms(f *names.Family, buckets []float64) *prometheus.HistogramVec {
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: f.Name, Help: f.Help, Buckets: buckets}, f.Labels)
	labelled(m.registry, m.tenant).MustRegister(vector)
	return vector
}

func (m *Metrics) total(f *names.Family, labels prometheus.Labels, read func() uint64) {
	options := prometheus.CounterOpts{Name: f.Name, Help: f.Help, ConstLabels: labels}
	labelled(m.registry, m.tenant).MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(read()) }))
}
