package node

import (
	"context"

	"github.com/flotillamq/flotilla/api/sqs"
	"github.com/flotillamq/flotilla/proto"
)

func (s *servers) startSQS(ctx context.Context) {
	if s.sqs == nil {
		return
	}
	c := s.config.SQS
	handler := sqs.NewHandler(sqs.Config{
		Cluster: s.gateway, BaseURL: c.URL, Region: c.Region, Cooldown: c.Cooldown, MaxMemory: s.memory, Logger: s.logger,
		Login: func(ctx context.Context, login proto.Login) (sqs.Session, error) { return s.gateway.Login(ctx, login) },
	})
	s.lameDucks = append(s.lameDucks, handler.LameDuck)
	s.serveHTTP(ctx, s.sqs, sqs.MaxConnections, handler)
}
