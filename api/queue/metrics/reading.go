package metrics

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api/metrics/names"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// surveyTimeout is well within a scraper's usual ten seconds, so that a queue
	// without a leader does not cost the rest of the reading.
	surveyTimeout     = 4 * time.Second
	concurrentSurveys = 16
)

// Reader is the session of one who scrapes.
type Reader interface {
	Client
	May(action proto.Action) bool
	Holdings() (map[string][]*proto.Assignment, error)
	QueuesOf(ctx context.Context, tenant string) ([]proto.QueueInfo, error)
	ExchangesOf(tenant string) ([]*proto.Exchange, error)
}

// Read takes one reading of the reader's tenant, or of all if it may monitor the cluster.
// Lag is left out while the cluster cannot say what it is.
func (t *Tenants) Read(ctx context.Context, reader Reader) prometheus.Gatherer {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	now := prometheus.NewRegistry()
	sources := prometheus.Gatherers{now}
	var surveying errgroup.Group
	surveying.SetLimit(concurrentSurveys)
	for tenant, m := range t.shownTo(reader) {
		if m != nil {
			sources = append(sources, m.registry)
		}
		if tenant == nobody {
			continue
		}
		surveying.Go(func() error {
			// Taken first: a name that comes later may be of a queue that is newer than the list.
			known := m.knownNames()
			if queues, err := reader.QueuesOf(ctx, tenant); err == nil {
				labelled(now, tenant).MustRegister(lagsOf(tenant, queues))
				m.forgetGone(reader, known, queues)
			}
			return nil
		})
	}
	_ = surveying.Wait() // none fails
	return sources
}

// shownTo has nil for a tenant that has had no clients here, and so has only its lag to show.
func (t *Tenants) shownTo(reader Reader) map[string]*Metrics {
	own := t.Of(reader)
	if !reader.May(rules.Monitor) {
		return map[string]*Metrics{own.tenant: own}
	}
	others, _ := reader.Holdings() // it fails only if the session has just been revoked
	shown := t.all()
	for other := range others {
		if _, counted := shown[other]; !counted {
			shown[other] = nil
		}
	}
	return shown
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
	for _, l := range lagsOf(m.tenant, queues) {
		summary[fmt.Sprintf("lag.stream.%s.%s.%d", l.queue, l.group, l.partition)] = float64(l.entries)
	}
	return summary
}

// knownNames returns those that have series. A nil *Metrics has none.
func (m *Metrics) knownNames() map[string]struct{} {
	if m == nil {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return maps.Clone(m.names)
}

// forgetGone drops the series of those names that are neither a queue's nor an exchange's.
func (m *Metrics) forgetGone(reader Reader, known map[string]struct{}, queues []proto.QueueInfo) {
	for i := range queues {
		delete(known, queues[i].Spec.Name)
	}
	if len(known) == 0 {
		return
	}
	exchanges, err := reader.ExchangesOf(m.tenant)
	if err != nil {
		return
	}
	folded := map[string]bool{}
	for _, e := range exchanges {
		folded[strings.ToLower(e.Name)] = true
	}
	for name := range known {
		if !folded[strings.ToLower(name)] {
			m.forget(name)
		}
	}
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
func lagsOf(tenant string, queues []proto.QueueInfo) (all lags) {
	for _, q := range queues {
		if q.State == nil {
			continue
		}
		for _, group := range q.State.Groups {
			if len(group.Committed) == 0 || len(all) >= boundsOf(tenant).lags {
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

// Describe names nothing, or a registry would insist that every tenant's have the same labels.
func (lags) Describe(chan<- *prometheus.Desc) {}

func (all lags) Collect(samples chan<- prometheus.Metric) {
	worst := map[[2]string]uint64{}
	for _, l := range all {
		partition := strconv.Itoa(l.partition)
		samples <- prometheus.MustNewConstMetric(names.QueueGroupLag.Desc, prometheus.GaugeValue, float64(l.entries), l.queue, strings.ToValidUTF8(l.group, "\uFFFD"), partition)
		place := [2]string{l.queue, partition}
		worst[place] = max(worst[place], l.entries)
	}
	for place, entries := range worst {
		samples <- prometheus.MustNewConstMetric(names.QueueWorstLag.Desc, prometheus.GaugeValue, float64(entries), place[:]...)
	}
}
