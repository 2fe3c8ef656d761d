package node

import (
	"context"

	"github.com/flotillamq/flotilla/api/queue"
	"github.com/flotillamq/flotilla/api/queue/web"
	"github.com/flotillamq/flotilla/proto"
)

func (s *servers) startQueues(ctx context.Context) {
	if s.queue == nil {
		return
	}
	c := s.config
	server := queue.NewServer(queue.Config{
		Listener: s.queue, TLS: s.tlsFor(proto.DoorQueue), Cluster: s.gateway, Metrics: s.queueMetrics, Logger: s.logger,
		Login: func(ctx context.Context, login proto.Login) (queue.Session, error) {
			return s.gateway.Login(ctx, login)
		},
		MaxMemory: s.memory, MaxMessageSize: c.QueueMaxMessageSize, MaxConnections: c.QueueMaxConnections, IdleTimeout: c.QueueIdleTimeout,
	})
	s.running.Go(func() error { return server.Serve(ctx) })
	s.lameDucks = append(s.lameDucks, server.LameDuck)
}

func (s *servers) queueAPI() *web.Handler {
	c := s.config
	return web.NewHandler(web.Config{
		Node: s.gateway, Metrics: s.queueMetrics, Clustered: len(c.Join) > 0,
		Login:          func(ctx context.Context, login proto.Login) (web.Session, error) { return s.gateway.Login(ctx, login) },
		MaxMessageSize: c.QueueMaxMessageSize, MetricsPath: c.MetricsPath, ReadMetrics: s.readMetrics, AllowedOrigins: c.AllowedOrigins,
	})
}
