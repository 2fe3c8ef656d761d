package node

import (
	"context"

	"github.com/flotillamq/flotilla/api/sqs"
)

func (s *servers) startSQS(ctx context.Context) {
	if s.sqs == nil {
		return
	}
	c := s.config.SQS
	handler := sqs.NewHandler(sqs.Config{
		Cluster: s.gateway, RequireAuth: c.RequireAuth, BaseURL: c.URL, Region: c.Region, Cooldown: c.Cooldown, MaxMemory: s.memory, Logger: s.logger,
		Tenant: func(name string) sqs.Tenant {
			if tenant := s.gateway.Tenant(name); tenant != nil {
				return tenant
			}
			return nil
		},
	})
	s.lameDucks = append(s.lameDucks, handler.LameDuck)
	s.serveHTTP(ctx, s.sqs, sqs.MaxConnections, handler)
}
