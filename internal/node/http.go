package node

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/admin"
	"github.com/flotillamq/flotilla/api/queue/web"
	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// replyGrace is how long a node that stops waits for the HTTP requests that it has begun.
const replyGrace = time.Second

func (s *servers) startHTTP(ctx context.Context) {
	// The operator routes are on a listener of their own, if there is one.
	beside := admin.Probes | admin.Operator
	if s.admin != nil {
		s.serveHTTP(ctx, s.admin, admin.MaxConnections, s.operations(beside))
		beside = admin.Probes
	}
	operations, queues := s.operations(beside), s.queueAPI()
	s.lameDucks = append(s.lameDucks, queues.LameDuck)
	s.serveHTTP(ctx, s.http, admin.MaxConnections, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isProbe(r) || strings.HasPrefix(r.URL.Path+"/", "/v1/") {
			operations.ServeHTTP(w, r)
		} else {
			queues.ServeHTTP(w, r)
		}
	}))
}

func isProbe(r *http.Request) bool { return r.URL.Path == "/livez" || r.URL.Path == "/readyz" }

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

func (s *servers) operations(routes admin.Routes) http.Handler {
	handler := admin.NewHandler(admin.Config{Service: s.gateway, Tenant: func(name string) admin.Tenant {
		if tenant := s.gateway.Tenant(name); tenant != nil {
			return tenant
		}
		return nil
	}}, routes)
	if s.config.APIKeys == nil {
		return handler
	}
	return requireAdmin(s.config.APIKeys, handler)
}

// requireAdmin lets only the probes through without an admin's key.
func requireAdmin(keys *auth.Keys, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, refusal := http.StatusUnauthorized, proto.Errorf(schema.CodeUnauthenticated, "this route needs an API key in X-Api-Key, and it is missing or wrong")
		switch role := keys.Role(r.Header.Get("X-Api-Key")); {
		case role == auth.Admin || isProbe(r):
			next.ServeHTTP(w, r)
			return
		case role != auth.None:
			status, refusal = http.StatusForbidden, proto.Errorf(schema.CodeForbidden, "this route needs an API key with the role admin")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(schema.Failure{Error: refusal}) // it fails only once the client has gone
	})
}

// serveHTTP does nothing for a listener that is off.
func (s *servers) serveHTTP(ctx context.Context, listener net.Listener, maxConnections int64, handler http.Handler) {
	if listener == nil {
		return
	}
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(s.logger.With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger(), "", 0),
	}
	admin.LimitConnections(server, maxConnections)
	s.running.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	s.spawn(func() {
		defer abandon()
		<-ctx.Done()
		grace, cancel := context.WithTimeout(requests, replyGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close() // it fails only for the listener, which is closed already
		}
	})
}
