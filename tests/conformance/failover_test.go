package conformance

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// TestFailover puts both SDKs through the same faults at once.
func TestFailover(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{})
	// The only node that the clients are told of is the one that is killed.
	first, victim := cluster.Nodes[0], cluster.Nodes[1]
	var workloads []*workload
	for _, sdk := range sdks {
		workloads = append(workloads, startWorkloads(sdk.connect(t, "melon://"+victim.QueueAddr), sdk.name)...)
	}
	awaitAtLeaders := func(after string) {
		for _, w := range workloads {
			harness.Await(t, fmt.Sprintf("the clients of %s to be at its leader after %s", w.queue, after), func() error { return atLeader(cluster, w) })
		}
	}

	for _, next := range []*harness.Node{first, victim} {
		for _, w := range workloads {
			handOver(t, cluster, w.queue, next)
		}
		awaitAtLeaders("a step-down")
	}

	for _, w := range workloads {
		handOver(t, cluster, w.queue, victim)
	}
	victim.Kill()
	awaitAtLeaders("a kill")
	cluster.Restart()

	for _, n := range cluster.Nodes {
		for _, w := range workloads {
			cluster.AwaitCurrent(w.queue)
		}
		n.Stop()
		cluster.Restart()
	}
	awaitAtLeaders("a rolling restart")

	js := first.JetStream()
	for _, w := range workloads {
		confirmed := w.finish()
		stream, err := js.Stream(t.Context(), w.queue)
		check(t, err)
		want(t, "the number of messages ever stored in "+w.queue, stream.CachedInfo().State.LastSeq, uint64(confirmed))
	}
}

func handOver(t *testing.T, cluster *harness.Cluster, queue string, next *harness.Node) {
	t.Helper()
	if cluster.AwaitCurrent(queue) != next {
		next.MustCall(http.MethodPost, "/v1/streams/"+queue+"/stepdown", map[string]string{"to": next.Name}, nil)
	}
}

// atLeader checks, by the nodes' own counters, that a stretch of traffic passes through the leader alone.
func atLeader(cluster *harness.Cluster, w *workload) error {
	leader := cluster.AwaitLeader(w.queue)
	before := map[*harness.Node]traffic{}
	for _, n := range cluster.Live() {
		before[n] = trafficOf(n, w.queue)
	}
	w.awaitProgress()
	for n, earlier := range before {
		now := trafficOf(n, w.queue)
		if (now.published > earlier.published) != (n == leader) || (now.consumed > earlier.consumed) != (n == leader) {
			return fmt.Errorf("%s leads, and %s went from %+v to %+v", leader.Name, n.Name, earlier, now)
		}
	}
	return nil
}

type traffic struct{ published, consumed float64 }

func trafficOf(n *harness.Node, queue string) (sum traffic) {
	var page []byte
	n.MustCall(http.MethodGet, "/metrics", nil, &page)
	for line := range strings.Lines(string(page)) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), "} ")
		count, _ := strconv.ParseFloat(value, 64)
		switch {
		case !strings.Contains(series, `queue="`+queue+`"`):
		case strings.HasPrefix(series, "melonmq_messages_published_total{"):
			sum.published += count
		case strings.HasPrefix(series, "melonmq_messages_consumed_total{"):
			sum.consumed += count
		}
	}
	return sum
}
