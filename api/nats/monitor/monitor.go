// Package monitor answers the requests under $SYS.REQ with which NATS tools
// survey a cluster, and the HTTP routes that they poll. The client's node checks its
// rights, and passes the request on where no client can hear. Each node speaks for itself.
//
// Invariants:
//   - Without rules.Monitor, a client learns only of itself and its tenant's connections.
//   - No answer needs a quorum or another node, unless it is about single streams.
//   - Taking a request from the bus never blocks. Those beyond a bound are dropped.
//   - A figure that Flotilla does not keep is left out.
//
// It is not for import outside Flotilla, and may change in any release.
package monitor

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const (
	censusTimeout = 2 * time.Second
	surveyTimeout = 5 * time.Second
)

// Observer is the node's own session in one tenant.
type Observer interface {
	Identity() proto.Identity
	Subscribe(s proto.Subscription, deliver func(*proto.CoreMessage) (taken bool)) (cancel func(), err error)
	Broadcast(m *proto.CoreMessage) (matched bool)
	Census(ctx context.Context, node string) ([]proto.ReplicaReport, error)
	// Holdings has every tenant's streams, and needs no quorum.
	Holdings() (map[string][]*proto.Assignment, error)
}

// Cluster is the cluster as this node sees it.
type Cluster interface {
	Self() proto.NodeInfo
	Cluster() proto.ClusterInfo
}

// Streams asks the leaders of a tenant's streams.
type Streams interface {
	Survey(ctx context.Context, tenant string, survey jetstream.Survey) ([]jetstream.StreamDetail, error)
	Probe(ctx context.Context, tenant, stream, consumer string) error
}

// Calls counts requests to the JetStream API, and those of them that failed.
type Calls struct{ Total, Errors uint64 }

// Door is the state of a node's NATS listener.
type Door struct {
	MaxConnections, MaxSubscriptions, MaxPending, MaxPings int
	PingInterval, WriteDeadline                            time.Duration

	Connections, Subscriptions      int
	TotalConnections, SlowConsumers uint64
	Calls                           Calls
	TenantCalls                     map[string]Calls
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
	Observer func(tenant string) Observer
	// Login is for one request to the HTTP routes.
	Login   func(ctx context.Context, login proto.Login) (session Session, leave func(), err error)
	Cluster Cluster
	Streams Streams
	Node    Node
	Info    func() *natswire.Info
	Door    func() Door
	// Clients returns the connections, and the latest that have closed, in slices that it does not
	// keep. wanted chooses among them, and gets a zero identity for one that has not logged in.
	Clients func(wanted func(*proto.Identity) bool) (open, closed []Client)
}

// Monitor speaks for one node.
type Monitor struct {
	config  Config
	started time.Time
	nodes   Observer // of surveyTenant

	operators, tenants lane

	clock, cpuPermille atomic.Int64
}

// report makes an answer, or nil if this node has none to give.
type report func(*Monitor, context.Context, *query) *answer

// query is the body of a request. Tools send more fields as they grow, so those
// that are not known are let pass.
type query struct {
	from asker
	// confined leaves out other tenants than that of from.
	confined bool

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
	Auth          bool            `json:"auth"`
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
	return &Monitor{config: config, started: time.Now().UTC(), nodes: config.Observer(surveyTenant), operators: newLane(), tenants: newLane()}
}

func (m *Monitor) isMember() bool {
	self := m.config.Cluster.Self().ID
	return slices.ContainsFunc(m.config.Cluster.Cluster().Nodes, func(n proto.NodeInfo) bool { return n.ID == self })
}
