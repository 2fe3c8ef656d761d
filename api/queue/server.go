package queue

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/tcpguard"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

const (
	// moveGrace is how long after LameDuck the clients that were told of it are served.
	moveGrace = 3 * time.Second
	// answerGrace is how long a lame duck then waits for the answers that it owes.
	answerGrace = 1500 * time.Millisecond
)

// Server serves queue clients on one listener.
type Server struct {
	config   Config
	name     string // this node's
	maxFrame int
	log      zerolog.Logger // sampled, since clients decide how much there is to say
	acceptor *tcpguard.Acceptor

	// What all connections share.
	nodes   directory
	intake  intake
	backlog backlog

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// NewServer returns a Server that is ready to Serve.
func NewServer(config Config) *Server {
	config = config.withDefaults()
	s := &Server{
		config:   config,
		name:     config.Cluster.Self().Name,
		maxFrame: queuewire.MaxFrame(config.MaxMessageSize),
		log:      tcpguard.Sampled(config.Logger),
		conns:    make(map[*conn]struct{}),
	}
	s.acceptor = tcpguard.NewAcceptor(config.Listener, "queue", s.log)
	s.intake.init(config.MaxMemory, s.maxFrame)
	s.backlog.init(config.MaxMemory)
	return s
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// LameDuck stops accepting clients, and tells those that said HELLO to turn to other
// nodes. It returns at once, and all are served until Serve's context ends.
func (s *Server) LameDuck() {
	s.acceptor.LameDuck()
	s.refreshNodes()
}

// lifetimes are the stages of a Server's end, in order.
type lifetimes struct {
	plain    context.Context // clients without HELLO are no longer read
	extended context.Context // nor are the others
	work     context.Context // what was read is abandoned
}

// Serve accepts clients until ctx ends, then closes the listener and every connection
// and returns nil. It fails only if someone else closes the listener. After LameDuck,
// clients first get time to move, and the answers that they are owed.
func (s *Server) Serve(ctx context.Context) error {
	var helpers, clients sync.WaitGroup
	defer helpers.Wait()
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	extended, stopExtended := context.WithCancel(work)
	defer stopExtended()
	plain, stopPlain := context.WithCancel(ctx)

	s.refreshNodes()
	helpers.Go(func() { s.config.Cluster.WatchNodes(work, s.refreshNodes) })
	helpers.Go(func() { s.backlog.enforce(work, s.connections) })

	err := s.acceptor.Run(plain, func(socket net.Conn) {
		if c := s.admit(socket); c != nil {
			clients.Go(func() {
				defer s.remove(c)
				c.serve(lifetimes{plain, extended, work})
			})
		}
	})
	stopPlain()
	if s.acceptor.IsLameDuck() {
		left := max(moveGrace-s.acceptor.LameFor(), 0)
		defer time.AfterFunc(left, stopExtended).Stop()
		defer time.AfterFunc(left+answerGrace, abandon).Stop()
	} else {
		abandon()
	}
	clients.Wait()
	return err
}

// admit closes a socket that is one too many without a frame, as MelonMQ does.
func (s *Server) admit(socket net.Conn) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.config.MaxConnections {
		s.log.Warn().Stringer("addr", socket.RemoteAddr()).Int("queue_max_connections", s.config.MaxConnections).
			Msg("refused a queue client: the node is at its limit of connections")
		_ = socket.Close() // nothing was written
		return nil
	}
	c := newConn(s, socket)
	s.conns[c] = struct{}{}
	return c
}

func (s *Server) remove(c *conn) {
	s.nodes.unwatch(c.out)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}
