package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// Tenant is the engine, as the clients of one tenant see it.
type Tenant interface {
	jetstream.Tenant
	Subscribe(s proto.Subscription, deliver func(*proto.CoreMessage) (taken bool)) (cancel func())
}

// Cluster tells which nodes a client can turn to, and takes operators' requests.
type Cluster interface {
	jetstream.Cluster
	monitor.Cluster
	// WatchNodes blocks until ctx ends, and calls changed when the nodes may have.
	WatchNodes(ctx context.Context, changed func())
}

// Config configures a Server. A limit of zero takes its default.
type Config struct {
	Listener net.Listener
	Tenant   Tenant
	Cluster  Cluster
	Node     monitor.Node
	Logger   zerolog.Logger

	ClusterName string // as clients see it; flotilla

	MaxMemory        int // the process's budget, which scales the shared bounds; none
	MaxPayload       int // a publish's header and body; 1 MiB
	MaxPending       int // unsent bytes at which a client is cut off; 64 MiB
	MaxPendingTotal  int // the same for all clients together; 8 times MaxPending, or 512 MiB if more, within a quarter of MaxMemory
	MaxConnections   int // 65,536
	MaxSubscriptions int // of one connection; 250,000
}

func (c Config) withDefaults() Config {
	c.MaxMemory = cmp.Or(c.MaxMemory, math.MaxInt)
	c.MaxPayload = cmp.Or(c.MaxPayload, 1<<20)
	c.MaxPending = cmp.Or(c.MaxPending, 64<<20)
	c.MaxConnections = cmp.Or(c.MaxConnections, 1<<16)
	c.MaxSubscriptions = cmp.Or(c.MaxSubscriptions, 250_000)
	c.MaxPendingTotal = cmp.Or(c.MaxPendingTotal, min(max(8*min(c.MaxPending, math.MaxInt/8), 512<<20), c.MaxMemory/4))
	return c
}

// acceptPause follows a failed accept. The usual cause, a lack of file
// descriptors, passes when other connections close.
const acceptPause = 100 * time.Millisecond

// answerGrace is how long a lame duck that stops waits for the answers that it
// owes. With farewellTimeout, it bounds how long Serve outlasts its context.
const answerGrace = 1500 * time.Millisecond

// Server serves NATS clients on one listener.
type Server struct {
	config        Config
	jetStream     *jetstream.Service
	info          atomic.Pointer[natswire.Info] // immutable, and without the client's part
	monitor       *monitor.Monitor
	slowConsumers atomic.Uint64
	lameDuck      atomic.Bool

	// What all connections share.
	backlog           *backlog
	intake            *intake
	subscriptionBytes atomic.Int64

	mu       sync.Mutex
	conns    map[*conn]struct{}
	lastID   uint64
	departed departures
}

// NewServer returns a Server that is ready to Serve.
func NewServer(config Config) *Server {
	config = config.withDefaults()
	backlog := newBacklog(config.MaxPendingTotal)
	s := &Server{
		config:    config,
		backlog:   backlog,
		intake:    newIntake(max(min(maxIntakeBytes, config.MaxMemory/8), 2*config.MaxPayload)),
		jetStream: jetstream.NewService(config.Tenant, config.Cluster, backlog.pullRoom),
		conns:     make(map[*conn]struct{}),
	}
	s.jetStream.SetClusterName(cmp.Or(config.ClusterName, jetstream.ClusterName))
	s.monitor = monitor.New(monitor.Config{
		Bus: config.Tenant, Cluster: config.Cluster, Streams: s.jetStream, Node: config.Node,
		Info: s.info.Load, Door: s.describeDoor, Clients: s.describeClients,
	})
	return s
}

// LameDuck stops accepting clients, and tells those that are connected to turn to
// other nodes. It returns at once, and they are served until Serve's context ends.
func (s *Server) LameDuck() {
	s.lameDuck.Store(true)
	_ = s.config.Listener.Close() // fails only if it is closed already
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
	serveMonitor := s.monitor.Listen()
	wg.Go(func() { serveMonitor(ctx) })
	wg.Go(func() { s.config.Cluster.WatchNodes(ctx, s.refreshInfo) })
	wg.Go(func() {
		<-ctx.Done()
		_ = s.config.Listener.Close() // only to wake Accept
	})

	var clients sync.WaitGroup
	err := s.accept(ctx, func(socket net.Conn) {
		clients.Go(func() { s.serveSocket(ctx, work, socket) })
	})
	cancel()
	if s.lameDuck.Load() {
		defer time.AfterFunc(answerGrace, abandon).Stop()
	} else {
		abandon()
	}
	clients.Wait()
	return err
}

// accept passes on new sockets, and returns nil when ctx ends.
func (s *Server) accept(ctx context.Context, accepted func(net.Conn)) error {
	for {
		socket, err := s.config.Listener.Accept()
		switch {
		case err == nil:
			accepted(socket)
		case ctx.Err() != nil:
			return nil
		case s.lameDuck.Load():
			<-ctx.Done()
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept NATS clients: %w", err)
		default:
			s.config.Logger.Warn().Err(err).Msg("cannot accept a NATS client")
			select {
			case <-time.After(acceptPause):
			case <-ctx.Done():
			}
		}
	}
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
