package node

import (
	"context"

	"github.com/flotillamq/flotilla/api/queue"
	"github.com/flotillamq/flotilla/api/queue/web"
)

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

func (s *servers) queueAPI() *web.Handler {
	c := s.config
	door := web.Config{
		Tenant: s.tenant, Node: s.gateway, Metrics: s.metrics, Clustered: len(c.Join) > 0, MaxMessageSize: c.QueueMaxMessageSize,
		MetricsPath: c.MetricsPath, OpenReads: c.OpenReads, OpenMetrics: c.OpenMetrics, AllowedOrigins: c.AllowedOrigins,
	}
	if c.APIKeys != nil {
		door.Authorize = c.APIKeys.Role
	}
	return web.NewHandler(door)
}
