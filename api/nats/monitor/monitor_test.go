package monitor

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// fakeCluster is seen from its first node, which does not lead.
type fakeCluster struct{}

var nodes = []proto.NodeInfo{
	{ID: "a", Name: "east-1", Online: true, Voter: true, Tags: []string{"az:a"}, Addresses: proto.Addresses{NATS: "host:1"}},
	{ID: "b", Name: "leader", Online: true, Voter: true, Addresses: proto.Addresses{NATS: "host:2"}},
	{ID: "c", Name: "down", Voter: true, Addresses: proto.Addresses{NATS: "host:3"}},
	{ID: "d", Name: "no-listener", Online: true},
}

func (fakeCluster) Self() proto.NodeInfo { return nodes[0] }

func (fakeCluster) Cluster() proto.ClusterInfo {
	return proto.ClusterInfo{Leader: "leader", Nodes: nodes}
}

func (fakeCluster) Census(context.Context, string) ([]proto.ReplicaReport, error) {
	return []proto.ReplicaReport{{Stream: 1, Leading: true, Messages: 1, Bytes: 10, Consumers: 2}, {Stream: 2, Messages: 2, Bytes: 20, Consumers: 3}}, nil
}

func newMonitor() *Monitor {
	return New(Config{
		Cluster: fakeCluster{},
		Info:    func() *natswire.Info { return &natswire.Info{ServerName: nodes[0].Name, Cluster: "flotilla"} },
		Door:    func() Door { return Door{Traffic: Counts{InMessages: 1, InBytes: 2}} },
		Streams: fakeStreams{},
		Clients: fakeClients,
		Node:    Node{Ready: func() error { return nil }},
	})
}

func TestAnswers(t *testing.T) {
	const silence = "null"
	statsz, jsz, connz := (*Monitor).statsz, (*Monitor).jsz, (*Monitor).connz
	for _, c := range []struct {
		report     report
		body, want string
	}{
		{statsz, ``, `"active_servers":2`},
		{statsz, `{`, `"code":400`},
		{statsz, `{"server_name":"east","host":"host","cluster":"flotilla","tags":["az:a"],"newer":1}`, `"statsz"`},
		{statsz, `{"server_name":"east","exact_match":true}`, silence},
		{statsz, `{"tags":["az:b"]}`, silence},
		{statsz, `{"domain":"hub"}`, silence},
		{jsz, `{}`, `"streams":2,"streams_leader":1,"consumers":5,"consumers_leader":2,"messages":3,"bytes":30`},
		{jsz, `{}`, `"leader":"leader","peer":"b"`},
		{jsz, `{}`, `{"name":"down","peer":"c","current":false,"offline":true}`},
		{jsz, `{}`, `"cluster_size":4,"quorum_needed":2`},
		{jsz, `{"leader_only":true}`, silence},
		{jsz, `{"streams":true}`, `"stream_detail":[{"name":"1"`},
		{jsz, `{"account":"other"}`, `"quorum_needed":2},"total":1}`},
		{statsz, ``, `"received":{"msgs":1,"bytes":2}`},
		{connz, `{"filter_subject":"b.*","subscriptions":true}`, `"total":1`},
		{connz, `{"state":1}`, `"reason":"Client Closed"`},
		{connz, `{"filter_subject":"a..b"}`, `"code":400`},
	} {
		got, err := json.Marshal(newMonitor().answer(t.Context(), request{report: c.report, body: []byte(c.body)}))
		if err != nil || !strings.Contains(string(got), c.want) {
			t.Errorf("%s: got %s and %v, want %s", c.body, got, err, c.want)
		}
	}
}

func TestRequestsAreBounded(t *testing.T) {
	m := newMonitor()
	message := &proto.CoreMessage{Subject: userSubject, Reply: "r", Body: make([]byte, maxRequestBytes+1)}
	if m.Handle(message) {
		t.Error("took a request that is too large")
	}
	message.Body = nil
	for i := range maxWaiting + 1 {
		if taken := m.Handle(message); taken != (i < maxWaiting) {
			t.Fatalf("request %d: taken is %v", i, taken)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte(`{"server_name":"east","tags":["az:a"],"exact_match":false}`))
	f.Add([]byte(`{"account":"$G","streams":true,"leader_only":false}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, report := range []report{(*Monitor).statsz, (*Monitor).jsz, (*Monitor).varz, (*Monitor).connz, (*Monitor).user} {
			if _, err := json.Marshal(newMonitor().answer(t.Context(), request{report: report, body: body})); err != nil {
				t.Error(err)
			}
		}
	})
}
