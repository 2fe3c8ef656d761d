package nats

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/internal/tcpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// Cluster is what the door may know before a client has logged in.
type Cluster interface {
	monitor.Cluster
	TakesGuests(door proto.Door) bool
	// WatchNodes blocks until ctx ends, and calls changed when the nodes may have.
	WatchNodes(ctx context.Context, changed func())
}

// Config configures a Server. A limit of zero takes its default.
type Config struct {
	Listener net.Listener
	Login    func(ctx context.Context, login proto.Login) (Session, error)
	// Observer returns the node's own session in a tenant, for monitoring.
	Observer func(tenant string) Session
	Cluster  Cluster
	Node     monitor.Node
	Logger   zerolog.Logger

	ClusterName string // as clients see it; flotilla

	// TLS, unless nil, is begun by the client after INFO.
	TLS *tls.Config
	// TLSFirst puts the handshake before INFO. With a TLSFallback, a client that is silent for so
	// long gets INFO first after all.
	TLSFirst    bool
	TLSFallback time.Duration
	TLSOptional bool          // lets clients do without
	AuthTimeout time.Duration // for the handshake and the first frame together; 10 s

	MaxMemory        int // the process's budget, which scales the shared bounds; none
	MaxPayload       int // a publish's header and body; 1 MiB
	MaxPending       int // unsent bytes at which a client is cut off; 64 MiB
	MaxPendingTotal  int // the same for all clients together; 8 times MaxPending, or 512 MiB if more, within a quarter of MaxMemory
	MaxConnections   int // 65,536
	MaxSubscriptions int // of one connection; 250,000
}

func (c Config) withDefaults() Config {
	c.ClusterName = cmp.Or(c.ClusterName, jetstream.ClusterName)
	c.AuthTimeout = cmp.Or(c.AuthTimeout, 10*time.Second)
	c.MaxMemory = cmp.Or(c.MaxMemory, math.MaxInt)
	c.MaxPayload = cmp.Or(c.MaxPayload, 1<<20)
	c.MaxPending = cmp.Or(c.MaxPending, 64<<20)
	c.MaxConnections = cmp.Or(c.MaxConnections, 1<<16)
	c.MaxSubscriptions = cmp.Or(c.MaxSubscriptions, 250_000)
	c.MaxPendingTotal = cmp.Or(c.MaxPendingTotal, min(max(8*min(c.MaxPending, math.MaxInt/8), 512<<20), c.MaxMemory/4))
	return c
}

func (c *Config) intakeBytes() int { return max(min(maxIntakeBytes, c.MaxMemory/8), 2*c.MaxPayload) }

// answerGrace is how long a lame duck that stops waits for the answers that it
// owes. With farewellTimeout, it bounds how long Serve outlasts its context.
const answerGrace = 1500 * time.Millisecond

// Server serves NATS clients on one listener.
type Server struct {
	config        Config
	acceptor      *tcpguard.Acceptor
	strangers     zerolog.Logger // for clients that have not logged in, so that they cannot flood the log
	jetStream     *jetstream.Service
	info          atomic.Pointer[natswire.Info] // immutable, and without the client's part
	monitor       *monitor.Monitor
	slowConsumers atomic.Uint64

	// What all connections share.
	backlog           *backlog
	intake            *intake
	subscriptionBytes *share.Pool

	mu        sync.Mutex
	conns     map[*conn]struct{}
	tenancies map[tenancyKey]*tenancy
	lastID    uint64
	departed  departures
}

// NewServer returns a Server that is ready to Serve.
func NewServer(config Config) *Server {
	config = config.withDefaults()
	s := &Server{
		config:            config,
		acceptor:          tcpguard.NewAcceptor(config.Listener, "NATS", config.Logger),
		strangers:         tcpguard.Sampled(config.Logger),
		backlog:           newBacklog(config.MaxPendingTotal),
		intake:            newIntake(config.intakeBytes()),
		subscriptionBytes: share.NewPool(share.Amount{Bytes: maxNodeSubscriptionBytes}),
		jetStream:         jetstream.NewService(config.ClusterName),
		conns:             make(map[*conn]struct{}),
		tenancies:         make(map[tenancyKey]*tenancy),
	}
	s.monitor = monitor.New(monitor.Config{
		Observer: func(tenant string) monitor.Observer { return config.Observer(tenant) },
		Login:    s.logInToMonitor, Cluster: config.Cluster, Streams: surveyor{s}, Node: config.Node,
		Info: func() *natswire.Info { return s.withAccess(*s.info.Load()) }, Door: s.describeDoor, Clients: s.describeClients,
	})
	return s
}

// LameDuck stops accepting clients, and tells those that are connected to turn to
// other nodes. It returns at once, and they are served until Serve's context ends.
func (s *Server) LameDuck() {
	s.acceptor.LameDuck()
	s.refreshInfo()
}

// Serve accepts clients until ctx ends, then closes the listener and every
// connection and returns nil. It fails only if someone else closes the listener.
// After LameDuck, each connection first gets the answers that it is owed.
func (s *Server) Serve(ctx context.Context) error {
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()

	s.refreshInfo()
	serveMonitor, err := s.monitor.Listen()
	if err != nil {
		return fmt.Errorf("listen for $SYS requests: %w", err)
	}
	wg.Go(func() { serveMonitor(ctx) })
	wg.Go(func() { s.config.Cluster.WatchNodes(ctx, s.refreshInfo) })

	var clients sync.WaitGroup
	err = s.acceptor.Run(ctx, func(socket net.Conn) {
		clients.Go(func() { s.serveSocket(ctx, work, socket) })
	})
	cancel()
	if s.acceptor.IsLameDuck() {
		defer time.AfterFunc(answerGrace, abandon).Stop()
	} else {
		abandon()
	}
	clients.Wait()
	return err
}

// serveSocket reads until ctx ends. What it has read is abandoned when work does.
func (s *Server) serveSocket(ctx, work context.Context, socket net.Conn) {
	s.mu.Lock()
	s.lastID++
	c := newConn(work, s, s.lastID, socket)
	admitted := len(s.conns) < s.config.MaxConnections
	if admitted {
		s.conns[c] = struct{}{}
	}
	s.mu.Unlock()

	cause := c.serve(ctx, admitted)

	s.mu.Lock()
	delete(s.conns, c)
	s.departed.add(c, cause)
	s.mu.Unlock()
}
