package queue

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"net"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/proto"
)

// Session is the cluster, as one client may use it.
type Session interface {
	metrics.Client
	// OnRevoked runs f when the client must be dropped. Err then says why.
	OnRevoked(f func()) (stop func() bool)
	Err() error
	Close()

	DeclareQueue(ctx context.Context, spec proto.QueueSpec) (proto.QueueSpec, error)
	FindQueue(ctx context.Context, name string) (proto.QueueSpec, error)
	QueueInfo(ctx context.Context, name string) (*proto.QueueInfo, error)
	QueueLeader(name string) (node string)

	DeclareExchange(ctx context.Context, name string, kind proto.ExchangeKind, durable bool) error
	Bind(ctx context.Context, exchange string, b proto.Binding) error
	Unbind(ctx context.Context, exchange string, b proto.Binding) error

	Send(ctx context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt))
	Settle(ctx context.Context, s proto.Settlement, done func(error))
	Commit(ctx context.Context, queue, group string, partition int, offset uint64, done func(error))

	JoinQueue(ctx context.Context, queue, group string, prefetch int, sink proto.QueueSink) (proto.QueueSubscription, error)
	FollowQueue(ctx context.Context, f proto.Following, sink proto.QueueSink) (sub proto.QueueSubscription, starts []uint64, err error)
}

// Cluster is what is known without a login. Clients are told of the nodes only after one.
type Cluster interface {
	TakesGuests(door proto.Door) bool
	Self() proto.NodeInfo
	Cluster() proto.ClusterInfo
	// WatchNodes blocks until ctx ends, and calls changed when the nodes may have.
	WatchNodes(ctx context.Context, changed func())
}

// Config configures a Server. A limit of zero takes its default.
type Config struct {
	Listener net.Listener
	Login    func(context.Context, proto.Login) (Session, error)
	Cluster  Cluster
	Metrics  *metrics.Tenants
	Logger   zerolog.Logger

	// TLS, if set, is required of every client.
	TLS *tls.Config

	MaxMemory      int           // the process's budget, which scales the shared bounds; none
	MaxMessageSize int           // of a body; 1 MiB
	MaxConnections int           // 1000
	IdleTimeout    time.Duration // 30 s
}

func (c Config) withDefaults() Config {
	c.MaxMemory = cmp.Or(c.MaxMemory, math.MaxInt)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 1<<20)
	c.MaxConnections = cmp.Or(c.MaxConnections, 1000)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 30*time.Second)
	return c
}
