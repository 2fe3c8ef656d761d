package replica

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestQuotasSumTheReplicasOfTheirKind(t *testing.T) {
	t.Parallel()
	file, memory := proto.FileQuota, proto.MemoryQuota
	mixed := []proto.ReplicaReport{{Bytes: 6}, {Bytes: 4}, {Bytes: 5, Memory: true}}
	for name, c := range map[string]struct {
		held   []proto.ReplicaReport
		quotas proto.Quotas
		want   proto.Shortage
	}{
		"no quotas":             {mixed, nil, 0},
		"exactly full":          {mixed, proto.Quotas{file: 10, memory: 5}, 0},
		"files over together":   {mixed, proto.Quotas{file: 9}, proto.OverFileQuota},
		"both over":             {mixed, proto.Quotas{file: 9, memory: 4}, proto.OverFileQuota | proto.OverMemoryQuota},
		"zero, no such stream":  {mixed[:2], proto.Quotas{memory: 0}, 0},
		"zero, an empty stream": {[]proto.ReplicaReport{{Memory: true}}, proto.Quotas{memory: 0}, proto.OverMemoryQuota},
	} {
		h := &Host{Config: Config{Quotas: c.quotas}, replicas: map[proto.StreamID]*replica{}}
		for i := range c.held {
			r := new(replica)
			r.contents.Store(&c.held[i])
			h.replicas[proto.StreamID(i)] = r
		}
		if got := h.Overdrawn(); got != c.want {
			t.Errorf("%s: overdrawn are %q, want %q", name, got.Names(), c.want.Names())
		}
	}
}

func TestOneVoterOverItsQuotaRefusesPublishesUntilAPurge(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.powerOff("c")
	c.nodes["c"].quotas = proto.Quotas{proto.FileQuota: 1000}
	c.start("c")
	awaitNews := func(s proto.Shortage) {
		for _, n := range c.nodes {
			c.await("the news", func() bool { return n.mesh.Healthy("c") && n.mesh.Shortage("c") == s })
		}
	}
	c.runShort(proto.OverMemoryQuota, "b") // which is not this stream's
	large := strings.Repeat("x", 1000)
	seq := c.publish(large)
	awaitNews(proto.OverFileQuota)
	c.wantIdentical("a", "b", "c")
	c.wantNoRoom("node c is over its max_file_store")
	if c.body(seq) != large {
		t.Error("the message cannot be read")
	}
	c.purge(0)
	awaitNews(0)
	if next := c.publish("small"); next != seq+1 {
		t.Errorf("the next message has sequence %d", next)
	}
}
