package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api/topology/topologytest"
	"github.com/flotillamq/flotilla/proto"
)

var now = time.Unix(1e9, 0)

func ago(d time.Duration) int64 { return now.Add(-d).UnixNano() }

func replica(r proto.ReplicaInfo) func(*Evidence) {
	r.Node, r.Online = "b", true
	return func(e *Evidence) {
		e.Groups = map[proto.StreamID]proto.GroupInfo{1: {Replicas: []proto.ReplicaInfo{r}}}
	}
}

func consumer(c proto.ConsumerInfo) func(*Evidence) {
	c.Config = proto.ConsumerConfig{Name: "C", MaxAckPending: 10}
	return func(e *Evidence) { e.Consumers = map[proto.StreamID][]*proto.ConsumerInfo{1: {&c}} }
}

func TestFindings(t *testing.T) {
	const three, sound = "a b c", "3 a* b c"
	recent := proto.Position{Time: ago(time.Second)}
	for name, test := range map[string]struct {
		nodes, streams string
		alter          func(*Evidence)
		kinds, remedy  string // critical kinds have a !; the remedy is the last finding's
	}{
		"sound":             {three, sound, nil, "", ""},
		"a sound move":      {"a b c d", "3 a* b d+? c-", nil, "", ""},
		"offline":           {"a b c!", sound, nil, "node_offline", "flotilla node rm c"},
		"no quorum at all":  {"a b! c!", sound, nil, "no_quorum! no_quorum! node_offline node_offline", "flotilla node rm c"},
		"a lost only copy":  {three, "1 c!", nil, "no_quorum! replica_stopped", ""},
		"no meta leader":    {three, sound, func(e *Evidence) { e.Leader = "" }, "no_leader!", "flotilla cluster status"},
		"no stream leader":  {three, "3 a b c", nil, "no_leader!", "flotilla stream info S1"},
		"a new stream":      {three, "3 a b? c?", func(e *Evidence) { e.Streams[0].Created = ago(time.Second) }, "", ""},
		"stopped":           {three, "3 a* b! c", nil, "replica_stopped", "flotilla stream replace S1 b"},
		"missing":           {three, "3 a* b? c", nil, "replica_missing", "flotilla stream replace S1 b"},
		"short":             {"a b", "3 a* b", nil, "replica_missing", "flotilla stream scale S1 1"},
		"silent":            {three, sound, func(e *Evidence) { e.Nodes[1].Reports = nil }, "node_silent", "flotilla node info b"},
		"a failed disk":     {"a b# c", sound, nil, "disk_failed!", "flotilla node drain b"},
		"a full disk":       {"a b# c", sound, func(e *Evidence) { e.Nodes[1].FreeBytes = 1 }, "disk_full!", "flotilla node drain b"},
		"a low disk":        {three, sound, func(e *Evidence) { e.Nodes[1].FreeBytes = 1 << 29 }, "disk_full", "flotilla node drain b"},
		"a stuck drain":     {"a b c~", sound, nil, "drain_stuck", "flotilla node undrain c"},
		"a stuck move":      {"a b c d!", "3 a* b d+ c-", nil, "node_offline move_stuck", "flotilla stream replace S1 d"},
		"skewed":            {three, "3 a* b c,3 a* b c,3 a* b c", nil, "leaders_skewed", "flotilla cluster rebalance"},
		"one step-down":     {three, "3 a* b c,3 a* b c,3 a b* c", nil, "", ""},
		"skewed for good":   {three, "1 a*,1 a*,1 a*", nil, "", ""},
		"a busy replica":    {three, sound, replica(proto.ReplicaInfo{Lag: 9}), "", ""},
		"an idle replica":   {three, sound, replica(proto.ReplicaInfo{Current: true, Silent: time.Hour}), "", ""},
		"lagging":           {three, sound, replica(proto.ReplicaInfo{Lag: 5000}), "replica_lagging", "flotilla stream replace S1 b"},
		"stalled":           {three, sound, replica(proto.ReplicaInfo{Lag: 9, Silent: time.Hour}), "replica_lagging", ""},
		"an idle consumer":  {three, sound, consumer(proto.ConsumerInfo{}), "", ""},
		"a new consumer":    {three, sound, consumer(proto.ConsumerInfo{Pending: 5, Created: ago(time.Minute)}), "", ""},
		"a busy consumer":   {three, sound, consumer(proto.ConsumerInfo{Pending: 5, AckPending: 10, AckFloor: recent}), "", ""},
		"no acks":           {three, sound, consumer(proto.ConsumerInfo{Pending: 5, AckPending: 10, Delivered: recent}), "consumer_stuck", "flotilla consumer info S1 C"},
		"no workers":        {three, sound, consumer(proto.ConsumerInfo{Pending: 5}), "consumer_stuck", "flotilla consumer rm S1 C"},
		"a name with marks": {three, "3 a* b! c", func(e *Evidence) { e.Streams[0].Config.Name = "$it's" }, "replica_stopped", `replace '$it'\''s' b`},
	} {
		e := Evidence{Cluster: topologytest.Cluster(test.nodes, strings.Split(test.streams, ",")...), Now: now}
		if test.alter != nil {
			test.alter(&e)
		}
		var kinds []string
		var last proto.Finding
		for _, last = range Examine(e) {
			kinds = append(kinds, last.Kind+map[bool]string{true: "!"}[last.Critical])
		}
		if got := strings.Join(kinds, " "); got != test.kinds || !strings.HasSuffix(last.Remedy, test.remedy) {
			t.Errorf("%s: got %q and %+v, want %q and %q", name, got, last, test.kinds, test.remedy)
		}
	}
}

func TestAnOutageOfManyStreamsIsAbridged(t *testing.T) {
	findings := Examine(Evidence{Cluster: topologytest.Cluster("a b c!", slices.Repeat([]string{"1 c"}, 200)...), Now: now})
	if len(findings) != maxPerKind+2 || !strings.Contains(findings[maxPerKind].Problem, "more findings") {
		t.Errorf("got %d findings", len(findings))
	}
}
