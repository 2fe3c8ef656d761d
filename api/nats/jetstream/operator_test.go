package jetstream

import (
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

type fakeCluster struct {
	Tenant
	nodes []proto.NodeInfo
}

func (f fakeCluster) Cluster() proto.ClusterInfo { return proto.ClusterInfo{Nodes: f.nodes} }

func TestSuccessorFollowsThePlacement(t *testing.T) {
	s := scope{clusterName: ClusterName, tenant: fakeCluster{nodes: []proto.NodeInfo{
		{Name: "leader", Online: true, Voter: true, Tags: []string{"ssd", "own"}},
		{Name: "down", Voter: true, Tags: []string{"ssd"}},
		{Name: "learner", Online: true, Tags: []string{"ssd"}},
		{Name: "old", Online: true, Voter: true, Tags: []string{"ssd", "old"}},
		{Name: "east", Online: true, Voter: true, Tags: []string{"ssd", "cluster:east"}},
	}}}
	const refused = "refused"
	for wish, want := range map[string]string{
		`{}`:                                  "",
		`{"cluster":"flotilla"}`:              "",
		`{"preferred":"east"}`:                "east",
		`{"preferred":"leader"}`:              refused,
		`{"preferred":"nobody"}`:              refused,
		`{"tags":["ssd"]}`:                    "old",
		`{"tags":["ssd","!old"]}`:             "east",
		`{"cluster":"east"}`:                  "east",
		`{"tags":["own"]}`:                    refused,
		`{"tags":["old"],"preferred":"east"}`: refused,
	} {
		got, err := s.successor("leader", new(decodeAs[placement](t, wish)), func(n *proto.NodeInfo) bool { return n.Voter })
		if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("%s: got %q and %v, want %q", wish, got, err, want)
		}
	}
}

func TestUpdateDropsNoPlacementByAccident(t *testing.T) {
	type kept struct{ spread, cluster string }
	for body, want := range map[string]kept{
		`{"metadata":{"k":"v"},"placement":{"cluster":"flotilla"}}`: {"az", "flotilla"},
		`{"metadata":{"flotilla.spread_by":"rack"}}`:                {"rack", ""},
		`{"metadata":{"flotilla.spread_by":""}}`:                    {},
	} {
		f := newFake(t)
		f.streams[0].Config.SpreadBy, f.streams[0].Config.Cluster = "az", ClusterName
		config := decodeAs[streamResponse](t, f.ask(apiPrefix+"STREAM.UPDATE.S", "", body).body).Config
		if got := (kept{config.Metadata[spreadByKey], config.Placement.Cluster}); got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
