package admin

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
)

const (
	maxConnections = 4096
	// spareConnections are taken beyond the limit, to answer a probe or to say why not.
	spareConnections = 256

	// maxBufferedBytes bounds the bodies of all requests that are being served.
	maxBufferedBytes = 128 << 20
	// unmeteredBytes of each body are free, so that large publishes cannot crowd out
	// acks and operators. The limit on connections bounds their sum.
	unmeteredBytes = 4 << 10
)

// LimitConnections bounds a server's open connections. It takes over the server's
// ConnContext and ConnState, and wraps its Handler.
func LimitConnections(server *http.Server) {
	limitConnections(server, maxConnections, spareConnections)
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
			if strings.HasPrefix(r.URL.Path, operatorPrefix) {
				refuse(w, proto.Errorf(proto.CodeBusy, "this listener has its limit of %d connections; use another node, or try again", limit))
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

var errTooMuchBuffered = proto.Errorf(proto.CodeBusy, "this node holds its limit of request bodies; use another node, or try again")

// meter charges one request's body to a budget. It counts what has arrived, not what
// was announced, so a client that sends nothing holds nothing.
type meter struct {
	body    io.Reader
	room    *atomic.Int64 // shared by all requests
	read    int64
	charged int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	m.read += int64(n)
	if due := m.read - unmeteredBytes - m.charged; due > 0 {
		m.charged += due
		if m.room.Add(-due) < 0 {
			m.release() // at once, so that the other requests can finish
			return n, errTooMuchBuffered
		}
	}
	return n, err
}

func (m *meter) release() {
	m.room.Add(m.charged)
	m.charged = 0
}
