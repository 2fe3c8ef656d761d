package node

import (
	"context"
	"math"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/admin"
	"github.com/flotillamq/flotilla/api/nats"
	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/api/queue"
	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/proto"
)

// servers are the front doors at work.
type servers struct {
	*doors
	config  *config.Config
	gateway *api.Service
	tenant  *api.Tenant
	memory  int
	metrics *metrics.Metrics
	logger  zerolog.Logger

	running *errgroup.Group
	// lameDucks send each door's clients to other nodes.
	lameDucks []func()
}

// serve runs until stop ends, and then for as long as it takes to leave in good order.
func (d *doors) serve(stop context.Context, c *config.Config, e *engine, logger zerolog.Logger) error {
	open, closeDoors := context.WithCancel(context.WithoutCancel(stop))
	defer closeDoors()
	defer e.giveBack()
	running, ctx := errgroup.WithContext(open)
	gateway, tenant := e.gateway, e.gateway.Tenant(proto.DefaultTenant)
	s := &servers{
		doors: d, config: c, gateway: gateway, tenant: tenant, memory: int(min(e.memory, math.MaxInt)),
		metrics: metrics.New(tenant, gateway.Unroutable), logger: logger, running: running,
	}
	s.startNATS(ctx)
	s.startQueues(ctx)
	s.startSQS(ctx)
	s.startHTTP(ctx)

	chores, stopChores := context.WithCancel(ctx)
	defer stopChores()
	s.spawn(func() { gateway.RunAutopilot(chores, api.AutopilotConfig{RebuildAfter: c.RebuildAfter}) })
	s.spawn(func() { gateway.RunQueueGC(chores) })
	s.spawn(func() {
		// Its map no longer changes. The process stays, or a supervisor would only restart it.
		if e.awaitRemoval(ctx) {
			s.warnClients()
		}
	})
	select {
	case <-ctx.Done(): // a server has failed
	case <-stop.Done():
		logger.Info().Msg("handing over")
		stopChores()
		gateway.Retire()
		s.warnClients()
		e.handOver(ctx)
		closeDoors()
	}
	return running.Wait()
}

// spawn runs what cannot fail.
func (s *servers) spawn(run func()) {
	s.running.Go(func() error {
		run()
		return nil
	})
}

func (s *servers) warnClients() {
	for _, lameDuck := range s.lameDucks {
		lameDuck()
	}
}

func (s *servers) startNATS(ctx context.Context) {
	if s.nats == nil {
		return
	}
	c := s.config
	node := monitor.Node{Ready: s.gateway.Ready, Cluster: addressOf(c.ClusterAddr), Join: c.Join, DataDir: c.DataDir, MaxMemory: s.memory, Quotas: c.Quotas()}
	if s.monitor != nil {
		node.Monitor = addressOf(s.monitor.Addr().String())
	}
	server := nats.NewServer(nats.Config{
		Listener: s.nats, Tenant: s.tenant, Cluster: s.gateway, MaxMemory: s.memory,
		MaxPayload: c.NATSMaxPayload, MaxPending: c.NATSMaxPending, MaxPendingTotal: c.NATSMaxPendingTotal,
		MaxConnections: c.NATSMaxConnections, MaxSubscriptions: c.NATSMaxSubscriptions, ClusterName: c.ClusterName, Node: node, Logger: s.logger,
	})
	s.running.Go(func() error { return server.Serve(ctx) })
	s.lameDucks = append(s.lameDucks, server.LameDuck)
	s.serveHTTP(ctx, s.monitor, admin.MaxConnections, server.Monitoring())
}

func (s *servers) startQueues(ctx context.Context) {
	if s.queue == nil {
		return
	}
	c := s.config
	door := queue.Config{
		Listener: s.queue, Tenant: s.tenant, Cluster: s.gateway, Metrics: s.metrics, Logger: s.logger, TLS: c.QueueTLS,
		MaxMemory: s.memory, MaxMessageSize: c.QueueMaxMessageSize, MaxConnections: c.QueueMaxConnections, IdleTimeout: c.QueueIdleTimeout,
	}
	if c.QueueUsers != nil {
		door.Authenticate = c.QueueUsers.Authenticate
	}
	server := queue.NewServer(door)
	s.running.Go(func() error { return server.Serve(ctx) })
	s.lameDucks = append(s.lameDucks, server.LameDuck)
}
