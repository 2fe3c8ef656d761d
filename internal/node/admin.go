package node

import (
	"context"
	"net/http"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/admin"
	"github.com/flotillamq/flotilla/proto"
)

func (s *servers) operations(routes admin.Routes) http.Handler {
	return admin.NewHandler(admin.Config{Node: s.gateway, Login: s.logInOperator, AllowedOrigins: s.config.AllowedOrigins}, routes)
}

func (s *servers) logInOperator(ctx context.Context, login proto.Login) (admin.Session, error) {
	session, err := s.gateway.Login(ctx, login)
	if err != nil {
		return nil, err
	}
	return operatorSession{session}, nil
}

// operatorSession has Within return the door's own interface.
type operatorSession struct{ *api.Session }

func (s operatorSession) Within(ctx context.Context, tenant string) (admin.Tenant, error) {
	within, err := s.Session.Within(ctx, tenant)
	if err != nil {
		return nil, err
	}
	return within, nil
}
