// Package monitor answers the requests under $SYS.REQ with which NATS tools
// survey a cluster, and the HTTP routes that they poll. Each node listens like any
// subscriber, and speaks for itself.
//
// Invariants:
//   - No answer needs a quorum or another node, unless it is about single streams.
//   - Taking a request from the bus never blocks. Those beyond a bound are dropped.
//   - A figure that Flotilla does not keep is left out.
//
// It is not for import outside Flotilla, and may change in any release.
package monitor

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const (
	serverPrefix = "$SYS.REQ.SERVER."
	userSubject  = "$SYS.REQ.USER.INFO"

	maxWaiting      = 256
	maxRequestBytes = 4 << 10
	censusTimeout   = 2 * time.Second
	surveyTimeout   = 5 * time.Second
)

// Bus carries core messages.
type Bus interface {
	Subscribe(s proto.Subscription, deliver func(*proto.CoreMessage) (taken bool)) (cancel func())
	Broadcast(m *proto.CoreMessage) (matched bool)
}

// Cluster is the cluster as this node sees it.
type Cluster interface {
	Self() proto.NodeInfo
	Cluster() proto.ClusterInfo
	Census(ctx context.Context, node string) ([]proto.ReplicaReport, error)
}

// Streams asks the streams' leaders.
type Streams interface {
	Survey(ctx context.Context, survey jetstream.Survey) ([]jetstream.StreamDetail, error)
	Probe(ctx context.Context, stream, consumer string) error
}

// Door is the state of a node's NATS listener.
type Door struct {
	MaxConnections, MaxSubscriptions, MaxPending, MaxPings int
	PingInterval, WriteDeadline                            time.Duration

	Connections, Subscriptions      int
	TotalConnections, SlowConsumers uint64
	APIRequests, APIErrors          uint64
	Traffic                         Counts
}

// Node is what the NATS listener does not know of its node.
type Node struct {
	// Ready says why clients should use another node, or returns nil. Only Handler needs it.
	Ready            func() error
	Monitor, Cluster Address // zero for a listener that is off
	Join             []string
	DataDir          string
	MaxMemory        int
	Quotas           proto.Quotas
}

// Address is a listener's.
type Address struct {
	Host string
	Port int
}

// Config configures a Monitor.
type Config struct {
	Bus     Bus
	Cluster Cluster
	Streams Streams
	Node    Node
	Info    func() *natswire.Info
	Door    func() Door
	// Clients returns the connections, and the latest that have closed, in slices that it does not keep.
	Clients func() (open, closed []Client)
}

// Monitor speaks for one node.
type Monitor struct {
	config  Config
	started time.Time
	waiting chan request

	clock, cpuPermille atomic.Int64
}

// report makes an answer, or nil if this node has none to give.
type report func(*Monitor, context.Context, *query) *answer

type request struct {
	report report
	reply  string
	body   []byte
}

// query is the body of a request. Tools send more fields as they grow, so those
// that are not known are let pass.
type query struct {
	Name    string   `json:"server_name"`
	Cluster string   `json:"cluster"`
	Host    string   `json:"host"`
	Exact   bool     `json:"exact_match"`
	Tags    []string `json:"tags"`
	Domain  string   `json:"domain"`

	Offset int `json:"offset"`
	Limit  int `json:"limit"`

	// Of JSZ.
	LeaderOnly bool   `json:"leader_only"`
	Account    string `json:"account"`
	Accounts   bool   `json:"accounts"`
	Streams    bool   `json:"streams"`
	Consumers  bool   `json:"consumer"`
	Config     bool   `json:"config"`
	RaftGroups bool   `json:"raft"`
	LedOnly    bool   `json:"stream_leader_only"`

	// Of CONNZ.
	Sort          string          `json:"sort"`
	State         connectionState `json:"state"`
	Client        uint64          `json:"cid"`
	ClientAccount string          `json:"acc"`
	User          string          `json:"user"`
	MQTTClient    string          `json:"mqtt_client"`
	Subject       string          `json:"filter_subject"`
	Subscriptions bool            `json:"subscriptions"`
	Details       bool            `json:"subscriptions_detail"`
}

func (q *query) selects(s *server) bool {
	fits := func(value, wanted string) bool {
		return wanted == "" || value == wanted || !q.Exact && strings.Contains(value, wanted)
	}
	lacks := func(tag string) bool { return !proto.HasTag(s.Tags, tag) }
	return fits(s.Name, q.Name) && fits(s.Cluster, q.Cluster) && fits(s.Host, q.Host) &&
		!slices.ContainsFunc(q.Tags, lacks) && q.Domain == ""
}

// New returns a Monitor that is ready to Listen.
func New(config Config) *Monitor {
	return &Monitor{config: config, started: time.Now().UTC(), waiting: make(chan request, maxWaiting)}
}

// Listen subscribes to the requests for every node and for this one. It returns
// the function that answers them until its context ends, which must be called.
func (m *Monitor) Listen() (serve func(context.Context)) {
	reports := map[string]report{
		"": (*Monitor).statsz, ".STATSZ": (*Monitor).statsz, ".JSZ": (*Monitor).jsz, ".VARZ": (*Monitor).varz, ".CONNZ": (*Monitor).connz,
	}
	var cancels []func()
	for _, addressee := range []string{"PING", string(m.config.Cluster.Self().ID)} {
		for suffix, report := range reports {
			interest := proto.Subscription{Pattern: serverPrefix + addressee + suffix}
			cancels = append(cancels, m.config.Bus.Subscribe(interest, func(message *proto.CoreMessage) bool {
				return m.take(membersOnly(report), message)
			}))
		}
	}
	return func(ctx context.Context) {
		var pulse sync.WaitGroup
		defer pulse.Wait()
		pulse.Go(func() { m.pulse(ctx) })
		m.serve(ctx)
		for _, cancel := range cancels {
			cancel()
		}
	}
}

// membersOnly silences a node that was removed and still runs. Tools stop listening
// after as many answers as there are members, so its own could displace the leader's.
func membersOnly(inner report) report {
	return func(m *Monitor, ctx context.Context, q *query) *answer {
		if !m.isMember() {
			return nil
		}
		return inner(m, ctx, q)
	}
}

func (m *Monitor) isMember() bool {
	self := m.config.Cluster.Self().ID
	return slices.ContainsFunc(m.config.Cluster.Cluster().Nodes, func(n proto.NodeInfo) bool { return n.ID == self })
}

// Handle takes a local client's publish if it is for that client's own node
// alone, and reports whether it was.
func (m *Monitor) Handle(message *proto.CoreMessage) (served bool) {
	return message.Subject == userSubject && m.take((*Monitor).user, message)
}

func (m *Monitor) take(report report, message *proto.CoreMessage) bool {
	if message.Reply == "" || len(message.Body) > maxRequestBytes {
		return false
	}
	select {
	case m.waiting <- request{report, strings.Clone(message.Reply), bytes.Clone(message.Body)}:
		return true
	default:
		return false
	}
}

func (m *Monitor) serve(ctx context.Context) {
	for {
		select {
		case req := <-m.waiting:
			if a := m.answer(ctx, req); a != nil {
				body, _ := json.Marshal(a) // strings, numbers and present times cannot fail
				m.config.Bus.Broadcast(&proto.CoreMessage{Subject: req.reply, Body: body})
			}
		case <-ctx.Done():
			return
		}
	}
}

func (m *Monitor) answer(ctx context.Context, req request) (a *answer) {
	var q query
	self := m.describeServer()
	if err := json.Unmarshal(req.body, &q); err != nil && len(req.body) > 0 {
		a = refuse(http.StatusBadRequest, "invalid JSON: "+err.Error())
	} else if q.selects(&self) {
		a = req.report(m, ctx, &q)
	}
	if a != nil {
		a.Server = self
	}
	return a
}
