package node

import (
	"context"

	"github.com/flotillamq/flotilla/api/admin"
	"github.com/flotillamq/flotilla/api/nats"
	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/proto"
)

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
		Listener: s.nats, Cluster: s.gateway, MaxMemory: s.memory,
		Login:    func(ctx context.Context, login proto.Login) (nats.Session, error) { return s.gateway.Login(ctx, login) },
		Observer: func(tenant string) nats.Session { return s.gateway.Observer(tenant) },
		TLS:      s.tlsFor(proto.DoorNATS), TLSFirst: c.NATSTLSFirst, TLSFallback: c.NATSTLSFirstFallback, TLSOptional: c.NATSTLSOptional, AuthTimeout: c.NATSAuthTimeout,
		MaxPayload: c.NATSMaxPayload, MaxPending: c.NATSMaxPending, MaxPendingTotal: c.NATSMaxPendingTotal,
		MaxConnections: c.NATSMaxConnections, MaxSubscriptions: c.NATSMaxSubscriptions, ClusterName: c.ClusterName, Node: node, Logger: s.logger,
	})
	s.running.Go(func() error { return server.Serve(ctx) })
	s.lameDucks = append(s.lameDucks, server.LameDuck)
	s.serveHTTP(ctx, s.monitor, admin.MaxConnections, server.Monitoring())
}
