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

func paused(e *Evidence) {
	consumer(proto.ConsumerInfo{Pending: 5})(e)
	e.Consumers[1][0].Config.PauseUntil = ago(-time.Hour)
}

func outbox(problem string) func(*Evidence) {
	return func(e *Evidence) {
		e.States = map[proto.StreamID]*proto.StreamState{1: {Outbox: proto.OutboxState{Letters: 9, Problem: problem}}}
	}
}

func source(problem proto.Code) func(*Evidence) {
	return func(e *Evidence) {
		origin := proto.Source{Stream: "O"}
		e.Streams[0].Config.Mirror = &origin
		e.States = map[proto.StreamID]*proto.StreamState{1: {Sources: []proto.SourceState{{Key: origin.Key(), Problem: &proto.Error{Code: problem}}}}}
	}
}

func TestFindings(t *testing.T) {
	const three, sound = "a b c", "3 a* b c"
	recent := proto.Position{Time: ago(time.Second)}
	for name, test := range map[string]struct {
		nodes, streams string
		alter          func(*Evidence)
		kinds, remedy  string // critical kinds have a !; the remedy is the last finding's
	}{
		"sound":                    {three, sound, nil, "", ""},
		"a sound move":             {"a b c d", "3 a* b d+? c-", nil, "", ""},
		"offline":                  {"a b c!", sound, nil, "node_offline", "flotilla node rm c"},
		"no quorum at all":         {"a b! c!", sound, nil, "no_quorum! no_quorum! node_offline node_offline", "flotilla node rm c"},
		"a lost only copy":         {three, "1 c!", nil, "no_quorum! replica_stopped", ""},
		"no meta leader":           {three, sound, func(e *Evidence) { e.Leader, e.Self = "", "a" }, "no_leader!", "flotilla cluster recover --survivor a"},
		"no stream leader":         {three, "3 a b c", nil, "no_leader!", "flotilla stream info S1"},
		"a new stream":             {three, "3 a b? c?", func(e *Evidence) { e.Streams[0].Created = ago(time.Second) }, "", ""},
		"a lost majority":          {"a b c d!^ e!^", "3 a5 d e", nil, "no_quorum! node_superseded node_superseded", "it lacks d, e"},
		"lost":                     {three, "3 a* b/ c", nil, "replica_lost", "flotilla stream info S1"},
		"being renewed":            {three, "3 a* b& c", nil, "replica_lost", "flotilla stream info S1"},
		"damaged":                  {three, "3 a* b% c", nil, "replica_damaged", "flotilla stream replace S1 b"},
		"a damaged only copy":      {three, "1 a*%", nil, "replica_damaged!", "flotilla backup restore FILE"},
		"a tenant's only copy":     {three, "1 a*%", func(e *Evidence) { e.Streams[0].Tenant = "acme" }, "replica_damaged!", "flotilla stream rm S1 --tenant acme, then flotilla backup restore FILE"},
		"superseded":               {"a b c!^ d", sound, nil, "node_superseded", "flotilla node info c"},
		"under the floor":          {three, sound, func(e *Evidence) { e.Nodes[1].Shortage = proto.ShortOfDisk }, "disk_full!", "flotilla node drain b"},
		"over a quota":             {three, sound, func(e *Evidence) { e.Nodes[1].Shortage = proto.OverFileQuota }, "over_quota!", "flotilla node drain b"},
		"short of memory":          {three, sound, func(e *Evidence) { e.Nodes[1].Shortage = proto.ShortOfMemory }, "memory_short!", "flotilla node drain b"},
		"strays":                   {three, sound, func(e *Evidence) { e.Strays = map[proto.NodeID][]proto.StreamID{"b": {9}} }, "stray_replicas", "data directory"},
		"mixed versions":           {three, sound, func(e *Evidence) { e.Nodes[1].Version = 2 }, "mixed_versions", "a, c with the newer build and then: flotilla cluster upgrade"},
		"a pending upgrade":        {"a", "1 a*", func(e *Evidence) { e.Nodes[0].Version = 2 }, "upgrade_pending", "flotilla cluster upgrade"},
		"stopped":                  {three, "3 a* b! c", nil, "replica_stopped", "flotilla stream replace S1 b"},
		"missing":                  {three, "3 a* b? c", nil, "replica_missing", "flotilla stream replace S1 b"},
		"short":                    {"a b", "3 a* b", nil, "replica_missing", "flotilla stream scale S1 1"},
		"silent":                   {three, sound, func(e *Evidence) { e.Nodes[1].Reports = nil }, "node_silent", "flotilla node info b"},
		"a failed disk":            {"a b# c", sound, nil, "disk_failed!", "flotilla node drain b"},
		"a full disk":              {"a b# c", sound, func(e *Evidence) { e.Nodes[1].FreeBytes = 1 }, "disk_full!", "flotilla node drain b"},
		"a low disk":               {three, sound, func(e *Evidence) { e.Nodes[1].FreeBytes = 1 << 29 }, "disk_full", "flotilla node drain b"},
		"a stuck drain":            {"a b c~", sound, nil, "drain_stuck", "flotilla node undrain c"},
		"a stuck move":             {"a b c d!", "3 a* b d+ c-", nil, "node_offline move_stuck", "flotilla stream replace S1 d"},
		"skewed":                   {three, "3 a* b c,3 a* b c,3 a* b c", nil, "leaders_skewed", "flotilla cluster rebalance"},
		"one step-down":            {three, "3 a* b c,3 a* b c,3 a b* c", nil, "", ""},
		"skewed for good":          {three, "1 a*,1 a*,1 a*", nil, "", ""},
		"a busy replica":           {three, sound, replica(proto.ReplicaInfo{Lag: 9}), "", ""},
		"an idle replica":          {three, sound, replica(proto.ReplicaInfo{Current: true, Silent: time.Hour}), "", ""},
		"lagging":                  {three, sound, replica(proto.ReplicaInfo{Lag: 5000}), "replica_lagging", "flotilla stream replace S1 b"},
		"stalled":                  {three, sound, replica(proto.ReplicaInfo{Lag: 9, Silent: time.Hour}), "replica_lagging", ""},
		"an idle consumer":         {three, sound, consumer(proto.ConsumerInfo{}), "", ""},
		"a new consumer":           {three, sound, consumer(proto.ConsumerInfo{Pending: 5, Created: ago(time.Minute)}), "", ""},
		"a busy consumer":          {three, sound, consumer(proto.ConsumerInfo{Pending: 5, AckPending: 10, AckFloor: recent}), "", ""},
		"a paused consumer":        {three, sound, paused, "", ""},
		"a full dead-letter queue": {three, sound, consumer(proto.ConsumerInfo{Pending: 5, AckPending: 10, DeadLetters: 10}), "", ""},
		"a busy outbox":            {three, sound, outbox(""), "", ""},
		"a stuck outbox":           {three, sound, outbox("full"), "outbox_stuck", "flotilla dlq ls"},
		"a stuck source":           {three, sound, source(proto.CodeMaxBytes), "source_stuck", "flotilla stream info S1"},
		"an origin's outage":       {three, sound, source(proto.CodeUnavailable), "", ""},
		"no acks":                  {three, sound, consumer(proto.ConsumerInfo{Pending: 5, AckPending: 10, Delivered: recent}), "consumer_stuck", "flotilla consumer info S1 C"},
		"no workers":               {three, sound, consumer(proto.ConsumerInfo{Pending: 5}), "consumer_stuck", "flotilla consumer rm S1 C"},
		"a name with marks":        {three, "3 a* b! c", func(e *Evidence) { e.Streams[0].Config.Name = "$it's" }, "replica_stopped", `replace '$it'\''s' b`},
	} {
		e := Evidence{Cluster: topologytest.Cluster(test.nodes, strings.Split(test.streams, ",")...), Now: now, Version: 1}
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

func TestAFindingReadsWell(t *testing.T) {
	ofQueue := func(name string) func(*Evidence) {
		return func(e *Evidence) {
			e.Streams[0].Config.Name, e.Streams[0].Config.Queue = proto.QueueStream("mail.out"), &proto.QueueConfig{}
			consumer(proto.ConsumerInfo{Pending: 1})(e)
			e.Consumers[1][0].Config.Name, _ = proto.GroupConsumer(name)
		}
	}
	for _, test := range []struct {
		nodes, stream   string
		alter           func(*Evidence)
		problem, remedy string
	}{
		{"a b c!", "1 c", func(*Evidence) {}, `stream "S1" has no quorum: of its 1 replica, it lacks c`, ""},
		{"a b c!", "3 a* b c", func(*Evidence) {}, "node c is offline, with 1 replica;", ""},
		{"a", "1 a*", consumer(proto.ConsumerInfo{Pending: 1, AckPending: 10}), `consumer "C" of stream "S1" is at its limit of 10 unacknowledged messages, and 1 more waits`, ""},
		{"a", "1 a*", ofQueue(""), `queue "mail.out" has 1 message waiting`, "start its workers: flotilla queue info mail.out"},
		{"a", "1 a*", ofQueue("eu.west"), `group "eu.west" of queue "mail.out" has`, "flotilla queue rm mail.out --group eu.west"},
	} {
		e := Evidence{Cluster: topologytest.Cluster(test.nodes, test.stream), Now: now, Version: 1}
		test.alter(&e)
		if got := Examine(e); len(got) == 0 || !strings.HasPrefix(got[0].Problem+";", test.problem) || !strings.HasSuffix(got[0].Remedy, test.remedy) {
			t.Errorf("got %+v, want %q and %q", got, test.problem, test.remedy)
		}
	}
}

func TestTheRemedyForALostQuorum(t *testing.T) {
	for name, test := range map[string]struct{ nodes, stream, remedy string }{
		"the cluster":       {"a b! c!", "1 a*", "flotilla cluster recover --survivor a"},
		"nodes are offline": {"a b c d! e!", "3 b5 d e", "flotilla stream recover S1 --survivor b"},
		"logs are lost":     {"a b c", "3 a3 b/5 c/", "flotilla stream recover S1 --survivor b"},
		"nothing is left":   {"a b c", "1 a/", "flotilla backup restore FILE"},
		"disks have failed": {"a b# c#", "3 a1 b1 c1", "nothing is lost"},
	} {
		findings := Examine(Evidence{Cluster: topologytest.Cluster(test.nodes, test.stream), Now: now, Self: "a", Version: 1})
		i := slices.IndexFunc(findings, func(f proto.Finding) bool { return f.Kind == kindNoQuorum })
		if i < 0 || !strings.HasSuffix(findings[i].Remedy, test.remedy) {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}

func TestAnOutageOfManyStreamsIsAbridged(t *testing.T) {
	findings := Examine(Evidence{Cluster: topologytest.Cluster("a b c!", slices.Repeat([]string{"1 c"}, 200)...), Now: now, Version: 1})
	if len(findings) != maxPerKind+2 || !strings.Contains(findings[maxPerKind].Problem, "more findings") {
		t.Errorf("got %d findings", len(findings))
	}
}
