package node

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/flotillamq/flotilla/api/admin"
)

// replyGrace is how long a node that stops waits for the HTTP requests that it has begun.
const replyGrace = time.Second

func (s *servers) startHTTP(ctx context.Context) {
	// The operator routes and the console are on a listener of their own, if there is one.
	beside := admin.Probes | admin.Operator | admin.Console
	if s.admin != nil {
		s.serveHTTP(ctx, s.admin, admin.MaxConnections, s.operations(beside))
		beside = admin.Probes
	}
	operations, queues := s.operations(beside), s.queueAPI()
	s.lameDucks = append(s.lameDucks, queues.LameDuck)
	s.serveHTTP(ctx, s.http, admin.MaxConnections, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if beside.Claims(r) {
			operations.ServeHTTP(w, r)
		} else {
			queues.ServeHTTP(w, r)
		}
	}))
}

// serveHTTP does nothing for a listener that is off. A TLS handshake counts as a connection, and has as long as a header.
func (s *servers) serveHTTP(ctx context.Context, listener net.Listener, maxConnections int64, handler http.Handler) {
	if listener == nil {
		return
	}
	if secure := s.tlsFor(s.doorOf(listener)); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(&serverLog{logger: s.logger}, "", 0),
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
