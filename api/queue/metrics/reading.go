package metrics

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// surveyTimeout is well within a scraper's usual ten seconds, so that a node
	// without a quorum still reports what it has counted.
	surveyTimeout = 4 * time.Second
	maxLags       = 20_000
)

// ServeHTTP writes every metric in Prometheus's format. Lag is left out while the
// cluster cannot say what it is.
func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	now := prometheus.NewRegistry()
	now.MustRegister(lagsOf(m.survey(r.Context())))
	promhttp.HandlerFor(prometheus.Gatherers{m.registry, now}, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}

// Summary returns the totals, and the lag in the given queues, as /stats has them.
func (m *Metrics) Summary(queues []proto.QueueInfo) map[string]float64 {
	summary := map[string]float64{
		"counter.messages_published": float64(m.publishes.count.Load()),
		"counter.messages_consumed":  float64(m.consumes.count.Load()),
		"counter.connections_opened": float64(m.opened.Load()),
		"counter.connections_closed": float64(m.closed.Load()),
		"counter.errors":             float64(m.failures.Load()),
	}
	for operation, total := range map[string]*timing{publish: &m.publishes, consume: &m.consumes} {
		count := total.count.Load()
		summary["timing."+operation+".count"] = float64(count)
		summary["timing."+operation+".avg_ms"] = milliseconds(time.Duration(total.nanoseconds.Load() / max(count, 1)))
	}
	for _, l := range lagsOf(queues) {
		summary[fmt.Sprintf("lag.stream.%s.%s.%d", l.queue, l.group, l.partition)] = float64(l.entries)
	}
	return summary
}

// survey returns the queues, and drops the series of all that is gone.
func (m *Metrics) survey(ctx context.Context) []proto.QueueInfo {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// Taken first: a name that comes later may be of a queue that is newer than the list.
	m.mu.RLock()
	gone := maps.Clone(m.names)
	m.mu.RUnlock()
	queues, err := m.tenant.QueueInfos(ctx)
	if err != nil {
		return nil
	}
	exchanges, err := m.tenant.Exchanges(ctx)
	if err != nil {
		return queues
	}
	for i := range queues {
		delete(gone, queues[i].Spec.Name)
	}
	folded := map[string]bool{}
	for _, e := range exchanges {
		folded[strings.ToLower(e.Name)] = true
	}
	for name := range gone {
		if !folded[strings.ToLower(name)] {
			m.forget(name)
		}
	}
	return queues
}

func (m *Metrics) forget(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.names, name)
	maps.DeleteFunc(m.series, func(key seriesKey, _ *series) bool { return key.name == name })
	for _, family := range []*prometheus.MetricVec{m.published.MetricVec, m.consumed.MetricVec, m.errors.MetricVec, m.durations.MetricVec, m.sizes.MetricVec} {
		family.DeletePartialMatch(prometheus.Labels{"queue": name})
	}
}

type lag struct {
	queue, group string
	partition    int
	entries      uint64
}

// lags is a prometheus.Collector.
type lags []lag

// lagsOf covers every partition of each group that has committed in any. Where it has
// not, all that the partition holds is ahead of it.
func lagsOf(queues []proto.QueueInfo) (all lags) {
	for _, q := range queues {
		if q.State == nil {
			continue
		}
		for _, group := range q.State.Groups {
			if len(group.Committed) == 0 || len(all) >= maxLags {
				continue
			}
			for i, partition := range q.State.Partitions {
				position, committed := group.Committed[i]
				if !committed {
					position = partition.First
				}
				all = append(all, lag{q.Spec.Name, group.Name, i, partition.Next - min(position, partition.Next)})
			}
		}
	}
	return all
}

func (all lags) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- groupLag
	descriptions <- worstLag
}

func (all lags) Collect(samples chan<- prometheus.Metric) {
	worst := map[[2]string]uint64{}
	for _, l := range all {
		partition := strconv.Itoa(l.partition)
		samples <- prometheus.MustNewConstMetric(groupLag, prometheus.GaugeValue, float64(l.entries), l.queue, strings.ToValidUTF8(l.group, "\uFFFD"), partition)
		place := [2]string{l.queue, partition}
		worst[place] = max(worst[place], l.entries)
	}
	for place, entries := range worst {
		samples <- prometheus.MustNewConstMetric(worstLag, prometheus.GaugeValue, float64(entries), place[:]...)
	}
}
