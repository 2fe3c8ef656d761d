package monitor

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/api/rules"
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

// fakeObserver has stream 1 in the default tenant, and 2 in another. Stream 3 is the cluster's own.
type fakeObserver struct{ Observer }

func (fakeObserver) Holdings() (map[string][]*proto.Assignment, error) {
	return map[string][]*proto.Assignment{proto.DefaultTenant: {{ID: 1}}, "acme": {{ID: 2}}, "idle": nil}, nil
}

// fakeSession has the rights of its identity.
type fakeSession proto.Identity

func (s fakeSession) Identity() proto.Identity     { return proto.Identity(s) }
func (s fakeSession) May(action proto.Action) bool { return s.Allow(action) == nil }
func (s fakeSession) Allow(action proto.Action) error {
	return rules.Check(&s.Rights, action, false).Err()
}

var (
	watcher = fakeSession{Tenant: proto.SystemAccount, Rights: proto.Rights{Role: proto.RoleRead, Cluster: true}}
	member  = fakeSession{Tenant: "acme", AccountID: "1", Rights: proto.Rights{Role: proto.RoleAdmin}}
)

func fakeLogin(_ context.Context, login proto.Login) (Session, func(), error) {
	if session, known := map[string]fakeSession{"watcher": watcher, "member": member}[login.Token]; known {
		return session, func() {}, nil
	}
	return nil, nil, proto.Errorf(proto.CodeUnauthenticated, "who?")
}

func (fakeObserver) Census(context.Context, string) ([]proto.ReplicaReport, error) {
	return []proto.ReplicaReport{{Stream: 1, Leading: true, Messages: 1, Bytes: 10, Consumers: 2}, {Stream: 2, Messages: 2, Bytes: 20, Consumers: 3}, {Stream: 3, Bytes: 1}}, nil
}

func newMonitor() *Monitor {
	return New(Config{
		Cluster:  fakeCluster{},
		Observer: func(string) Observer { return fakeObserver{} },
		Login:    fakeLogin,
		Info:     func() *natswire.Info { return &natswire.Info{ServerName: nodes[0].Name, Cluster: "flotilla"} },
		Door:     func() Door { return Door{Traffic: Counts{InMessages: 1, InBytes: 2}} },
		Streams:  fakeStreams{},
		Clients:  fakeClients,
		Node:     Node{Ready: func() error { return nil }},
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
		{jsz, `{"account":"other"}`, `"quorum_needed":2},"total":3}`},
		{jsz, `{"account":"acme"}`, `"account_details":[{"name":"acme","id":"acme","memory":0,"storage":20,`},
		{connz, `{"auth":true,"user":"u"}`, `"authorized_user":"u","account":"acme"`},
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

func TestRequestsAreBoundedAndShared(t *testing.T) {
	m := newMonitor()
	message := &proto.CoreMessage{Subject: userSubject, Reply: "r", Body: make([]byte, maxRequestBytes+1)}
	if taken, _ := m.Handle(watcher, message); taken {
		t.Error("took a request that is too large")
	}
	message.Body = nil
	for _, c := range []struct {
		session fakeSession
		fit     int
	}{{member, maxWaiting * 3 / 4}, {fakeSession{Tenant: "other"}, maxWaiting * 3 / 16}, {watcher, maxWaiting}} {
		for i := range c.fit + 1 {
			if taken, _ := m.Handle(c.session, message); taken != (i < c.fit) {
				t.Fatalf("request %d of %s: taken is %v", i, c.session.Tenant, taken)
			}
		}
	}
}

func TestATenantSeesOnlyItsOwnConnections(t *testing.T) {
	for body, want := range map[string]int{`{}`: 1, `{"state":2}`: 1, `{"acc":"$G"}`: 0, `{"cid":1}`: 0, `{"confined":false,"from":{"Tenant":"$G"}}`: 1} {
		req := request{asker: asker{Tenant: member.Tenant, AccountID: member.AccountID}, report: (*Monitor).tenantConnz, body: []byte(body)}
		if got := newMonitor().answer(t.Context(), req).Data.(*clientPage); got.Total != want {
			t.Errorf("%s: got %+v", body, got.Clients)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte(`{"server_name":"east","tags":["az:a"],"exact_match":false}`))
	f.Add([]byte(`{"account":"$G","streams":true,"leader_only":false}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, report := range []report{(*Monitor).statsz, (*Monitor).jsz, (*Monitor).varz, (*Monitor).connz, (*Monitor).tenantConnz} {
			if _, err := json.Marshal(newMonitor().answer(t.Context(), request{report: report, body: body})); err != nil {
				t.Error(err)
			}
		}
	})
}
