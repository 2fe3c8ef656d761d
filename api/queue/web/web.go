// Package web is the front door for MelonMQ's HTTP API. It shows classic queues
// only, and each of their groups as a queue named _grp:<queue>:<group>.
//
// Invariants:
//   - Every error but 401 is {"error": text}, and the text names the cause.
//   - A request is authorized before its body is read, and checked in full before
//     anything changes.
//   - Bodies, waiting requests and the time that one may wait are bounded, and no tenant
//     can use up a bound for the others.
//   - A web page can neither change nor read anything, unless its origin is listed.
//
// It is not for import outside Flotilla, and may change in any release.
package web

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

// Session is the cluster, as one request may use it.
type Session interface {
	metrics.Reader
	Allow(action proto.Action) error
	Close()

	Cluster() proto.ClusterInfo
	GCTally() proto.GCTally

	QueueLeader(name string) (node string)
	DeclareQueue(ctx context.Context, spec proto.QueueSpec) (proto.QueueSpec, error)
	FindQueue(ctx context.Context, name string) (proto.QueueSpec, error)
	QueueInfos(ctx context.Context) ([]proto.QueueInfo, error)
	DeleteQueue(ctx context.Context, name, group string) error
	PurgeQueue(ctx context.Context, name, group string) (purged uint64, err error)
	CollectQueues(ctx context.Context) (removed int, err error)
	Send(ctx context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt))
	Receive(ctx context.Context, queue, group string, wait time.Duration) (*proto.QueueDelivery, error)
}

// Node is what a node knows by itself. Its methods do not block.
type Node interface {
	Self() proto.NodeInfo
	// Ready says why the node cannot serve, or returns nil.
	Ready() error
	QueuePolicy() proto.QueuePolicy
}

// Config is what a Handler serves.
type Config struct {
	Login   func(context.Context, proto.Login) (Session, error)
	Node    Node
	Metrics *metrics.Tenants

	// Clustered says that the node is set to have peers, though it may have met none.
	Clustered      bool
	MaxMessageSize int    // 1 MiB, if zero
	MetricsPath    string // empty for none
	// ReadMetrics gives what that path serves: Metrics, and the rest of the node's.
	ReadMetrics func(ctx context.Context, reader metrics.Reader) prometheus.Gatherer

	// AllowedOrigins are those whose pages may call the API, as scheme://host[:port].
	AllowedOrigins []string
}

const (
	// pollTime is how long a consume waits for a message.
	pollTime = 5 * time.Second
	// publishTime is how long a publish waits for room in its queue.
	publishTime = 30 * time.Second
	// maxWaiting bounds the consumes, and the publishes, that are under way. Together
	// they leave half of a listener's connections to other requests.
	maxWaiting = 1024
	// maxBufferedBytes bounds the bodies of all requests, unless one may be larger.
	maxBufferedBytes = 128 << 20
)

// Handler serves the API.
type Handler struct {
	config  Config
	routes  []route
	started time.Time

	bodies, consuming, publishing *httpguard.Pool

	// leaving ends with LameDuck.
	leaving context.Context
	leave   context.CancelFunc
}

// NewHandler returns a Handler that answers 404 for all but its own routes.
func NewHandler(config Config) *Handler {
	config.MaxMessageSize = cmp.Or(config.MaxMessageSize, 1<<20)
	h := &Handler{config: config, routes: routesWith(config.MetricsPath), started: time.Now()}
	h.leaving, h.leave = context.WithCancel(context.Background())
	h.bodies = httpguard.NewPool(max(maxBufferedBytes, 2*h.maxPublishBytes()), httpguard.Most)
	h.consuming, h.publishing = httpguard.NewPool(maxWaiting, httpguard.Most), httpguard.NewPool(maxWaiting, httpguard.Most)
	return h
}

// LameDuck ends the long polls, and refuses new ones, so that no message is taken for
// a client whose connection is about to be closed.
func (h *Handler) LameDuck() { h.leave() }
