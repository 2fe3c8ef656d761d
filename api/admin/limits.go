package admin

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// MaxConnections is how many a listener for operators should allow.
	MaxConnections = 4096
	// spareConnections are taken beyond the limit, to answer a probe or to say why not.
	spareConnections = 256

	// maxBufferedBytes bounds the bodies of all requests that are being served.
	maxBufferedBytes = 128 << 20
)

// LimitConnections bounds a server's open connections. It takes over the server's
// ConnContext and ConnState, and wraps its Handler.
func LimitConnections(server *http.Server, limit int64) {
	limitConnections(server, limit, spareConnections)
}

// spareKey marks the context of a connection that is over the limit.
type spareKey struct{}

func limitConnections(server *http.Server, limit, spare int64) {
	var open atomic.Int64
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		n := open.Add(1)
		if n > limit+spare {
			_ = conn.Close() // the server's first read fails, and it lets go
		}
		return context.WithValue(ctx, spareKey{}, n > limit)
	}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			open.Add(-1)
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isSpare, _ := r.Context().Value(spareKey{}).(bool); isSpare {
			w.Header().Set("Connection", "close")
			if forOperators(r.URL.Path) {
				refuse(w, proto.Errorf(proto.CodeBusy, "this listener has its limit of %d connections; use another node, or try again", limit))
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
