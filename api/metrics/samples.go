package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotillamq/flotilla/api/metrics/names"
)

// samples are one reading, as a prometheus.Collector.
type samples []prometheus.Metric

// Describe names nothing: which families there are depends on the reader.
func (samples) Describe(chan<- *prometheus.Desc) {}

func (s samples) Collect(into chan<- prometheus.Metric) {
	for _, sample := range s {
		into <- sample
	}
}

// add takes a counter or a gauge. Its labels may be users' text, which Prometheus wants in UTF-8.
func (s *samples) add(family *names.Family, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if family.Kind == names.Counter {
		kind = prometheus.CounterValue
	}
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD")
	}
	*s = append(*s, prometheus.MustNewConstMetric(family.Desc, kind, value, labels...))
}

// addHistogram takes one count more than bounds, for what is above them all.
func (s *samples) addHistogram(family *names.Family, bounds []float64, counts []uint64, sum float64, labels ...string) {
	upTo, total := make(map[float64]uint64, len(bounds)), uint64(0)
	for i, count := range counts {
		if total += count; i < len(bounds) {
			upTo[bounds[i]] = total
		}
	}
	*s = append(*s, prometheus.MustNewConstHistogram(family.Desc, total, sum, upTo, labels...))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
